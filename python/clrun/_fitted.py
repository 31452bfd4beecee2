"""What a Learner has learnt: an estimator, with its labels in Python's types."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from ._errors import InputError, RunError, warn_of_column
from ._estimator import Estimator, Form
from ._inputs import input_rows
from ._labels import Labels, label_array, mixed_labels
from ._library import Predictions, c_integer
from ._settings import PathLike

_TYPES = {"classes": np.intc, "targets": np.float64}  # of clr_predictions, where they are not floats


def _annotation_of(estimator: Estimator) -> dict[str, Any]:
    """A C program may have left a text of its own there."""
    text = estimator.facts().annotation or b""
    found: dict[str, Any] = json.loads(text)["python"] if text.startswith(b'{"python": ') else {}
    return found


class Fitted:
    """Any thread may call its methods, which then take turns.

    Attributes:
        parameters: Those of the Learner that decide what it learns, as JSON; empty if no Learner made it.
        form: None until a task has been learnt.
    """

    def __init__(self, estimator: Estimator, parameters: str = "") -> None:
        self._estimator = estimator
        annotation, facts = _annotation_of(estimator), estimator.facts()
        self.parameters: str = parameters or annotation.get("parameters", "")
        self.form: Form | None = estimator.form() if facts.tasks else None
        self.tasks: int = facts.tasks
        self.objective: str = facts.objective.decode()
        self.labels = self._restore_labels(annotation.get("labels", {})) if self.tasks else Labels()
        self._places: dict[int, np.ndarray] = {}  # by task: where each of its scores goes among the classes

    def learn(self, data: Any, labels: Any, classes: Any, quiet: bool) -> None:
        array = label_array(labels)
        if np.asarray(labels).ndim == 2:
            warn_of_column()
        declared = array if classes is None else label_array(classes)
        values, distinct = array.tolist(), set(declared.tolist())
        if classes is not None and (strays := set(values) - distinct):
            raise InputError(f"y has the label {min(strays)!r}, which is not in `classes`")
        with self._estimator.lock:
            rows = input_rows(data, self.form)
            if rows.rows != len(array) or not rows.rows:
                raise InputError(
                    f"X has {rows.rows} rows and y has {len(array)}; each example needs one label"
                )
            known, before = self.labels.with_labels(distinct, declared.dtype), self.tasks
            try:
                self._estimator.learn(rows, known.rows(values), quiet)
                self._advance(known, before + 1)
            except BaseException:  # Ctrl-C may come just as the task is learnt
                if (tasks := self._estimator.facts().tasks) > before:
                    self._advance(known, tasks)
                raise
            self._estimator.take_notes()

    def predict(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        """[rows] of labels."""
        with self._estimator.lock:
            head = self._head(task)
            places = self._places_of(head)
            outputs = self._compute("classes", data, head, (), quiet)
            if -1 in outputs:
                raise RunError(f"the strategy rules out every class for row {np.argmin(outputs) + 1}")
            predicted: np.ndarray = self.labels.classes[places[outputs]]
            return predicted

    def probabilities(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        chances = self._by_class("probabilities", 0.0, data, task, quiet)
        totals = chances.sum(axis=1, keepdims=True)  # 1 to single precision, and scikit-learn asks for double
        np.divide(chances, totals, out=chances, where=totals > 0)
        return chances

    def decisions(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        scores = self._by_class("scores", -math.inf, data, task, quiet)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, data: Any, labels: Any, weights: Any, task: int | None, quiet: bool) -> float:
        predicted, labels = self.predict(data, task, quiet), label_array(labels)
        if len(labels) != len(predicted) or not len(labels):
            raise InputError(
                f"X has {len(predicted)} rows and y has {len(labels)}; each example needs one label"
            )
        if (labels.dtype.kind == "U") != (predicted.dtype.kind == "U"):
            raise mixed_labels(labels[0].item(), predicted[0].item())
        return float(np.average(predicted == labels, weights=weights))

    def _by_class(self, kind: str, absent: float, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        """[rows, classes] of `scores` or `probabilities`, with `absent` where a class cannot be predicted."""
        with self._estimator.lock:
            head = self._head(task)
            places = self._places_of(head)
            values = self._compute(kind, data, head, (len(places),), quiet)
            spread = np.full((len(values), len(self.labels.classes)), absent)
            spread[:, places] = values
            return spread

    def features(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        with self._estimator.lock:
            assert self.form
            return self._compute("features", data, self._head(task), (self.form.features,), quiet)

    def settings(self) -> tuple[dict[str, Any], int]:
        """With every default spelt out; and the seed."""
        with self._estimator.lock:
            facts = self._estimator.facts()
            return json.loads(facts.settings.decode(errors="surrogateescape")), facts.seed

    def save(self, path: PathLike) -> None:
        with self._estimator.lock:
            self._annotate()
            self._estimator.save(path)

    def to_bytes(self) -> bytes:
        with self._estimator.lock:
            self._annotate()
            return self._estimator.to_bytes()

    def _restore_labels(self, saved: dict[str, Any]) -> Labels:
        heads = range(1, self.tasks + 1) if self._estimator.facts().needs_task else [0]
        return Labels.restored((text for task in heads for text in self._estimator.classes(task)), saved)

    def _advance(self, labels: Labels, tasks: int) -> None:
        self.labels, self.tasks, self._places = labels, tasks, {}
        self.form = self.form or self._estimator.form()

    def _annotate(self) -> None:
        annotation = {"parameters": self.parameters, "labels": self.labels.to_save()}
        self._estimator.annotate(json.dumps({"python": annotation}))

    @staticmethod
    def _head(task: int | None) -> int:
        return 0 if task is None else c_integer("task", task)

    def _places_of(self, head: int) -> np.ndarray:
        if head not in self._places:
            self._places[head] = self.labels.places(self._estimator.classes(head))
        return self._places[head]

    def _compute(self, kind: str, data: Any, head: int, shape: tuple[int, ...], quiet: bool) -> np.ndarray:
        """`kind` is a member of clr_predictions, and `shape` is one row's."""
        rows = input_rows(data, self.form)
        values = np.empty((rows.rows, *shape), _TYPES.get(kind, np.float32))
        if rows.rows:
            self._estimator.predict(head, rows, Predictions(**{kind: values.ctypes.data}), quiet)
            self._estimator.take_notes()
        return values

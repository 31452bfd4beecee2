"""What a Learner of the objective regression or multi_label has learnt."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ._errors import InputError
from ._estimator import Estimator
from ._fitted import Fitted
from ._inputs import as_frame, input_rows, is_sparse
from ._labels import Labels, composed
from ._library import TargetRows, c_texts

_MADE_UP_NAME = re.compile(r"y[0-9]*")


def target_names(targets: Any) -> list[str]:
    """Empty unless they have names."""
    table = as_frame(targets)
    names: list[Any] = [getattr(targets, "name", None)] if table is None else table.columns.tolist()
    return names if all(isinstance(name, str) for name in names) else []


def target_array(targets: Any) -> np.ndarray:
    """[rows, targets], in which a gap is NaN."""
    if targets is None:
        raise InputError("Learner requires y to be passed, but the target y is None")
    try:
        if is_sparse(targets):
            targets = targets.toarray()
        elif hasattr(targets, "iloc"):
            targets = targets.to_numpy(na_value=np.nan, dtype=np.float64)
        if np.asarray(targets).dtype.kind == "c":
            raise InputError("Complex data not supported")
        array = np.asarray(targets, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y is not an array of numbers, with a column for each target: {error}") from None
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"y should have the shape [rows] or [rows, targets], not {array.shape}")
    return array[:, None] if array.ndim == 1 else array


class FittedTargets(Fitted):
    """It has targets in place of classes.

    Attributes:
        names: The targets', in the order of the predictions.
    """

    def __init__(self, estimator: Estimator, parameters: str = "") -> None:
        super().__init__(estimator, parameters)
        self.names = estimator.classes(1) if self.tasks else []

    def learn(self, data: Any, labels: Any, classes: Any, quiet: bool) -> None:
        if classes is not None:
            raise InputError(f"`classes` has no meaning for the objective {self.objective}")
        with self._estimator.lock:
            rows, names = input_rows(data, self.form), target_names(labels)
            values = self._aligned(labels, rows.rows)
            targets = TargetRows(values.ctypes.data, values.shape[1], c_texts(names) if names else None)
            try:
                self._estimator.learn_targets(rows, targets, quiet)
            finally:  # Ctrl-C may come just as the task is learnt
                if (tasks := self._estimator.facts().tasks) > self.tasks:
                    self._advance(Labels(), tasks)
                    self.names = self.names or self._estimator.classes(1)
            self._estimator.take_notes()

    def predict(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        """[rows] with one target, and otherwise [rows, targets]."""
        values = self._by_target("targets", data, task, quiet)
        values = values if self.objective == "regression" else (values > 0.5).astype(int)
        return values[:, 0] if len(self.names) == 1 else values

    def probabilities(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        self._require_labels("predict_proba")
        return self._by_target("targets", data, task, quiet)

    def decisions(self, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        self._require_labels("decision_function")
        return self._by_target("scores", data, task, quiet).astype(np.float64)

    def score(self, data: Any, labels: Any, weights: Any, task: int | None, quiet: bool) -> float:
        predicted = self.predict(data, task, quiet).reshape(-1, len(self.names))
        truths = self._aligned(labels, len(predicted))
        known = ~np.isnan(truths)
        weights = known * (1.0 if weights is None else np.asarray(weights, dtype=np.float64)[:, None])
        if self.objective != "regression":
            return float(
                np.average(((predicted == truths) | ~known).all(axis=1), weights=weights.max(axis=1))
            )
        scores = [
            _r2(truths[rows, k], predicted[rows, k], weights[rows, k]) for k, rows in enumerate(known.T)
        ]
        return float(np.nanmean(scores))

    def _restore_labels(self, saved: dict[str, Any]) -> Labels:
        return Labels()

    def _require_labels(self, method: str) -> None:
        if self.objective == "regression":
            raise InputError(f"a regression has no {method}; use predict")

    def _aligned(self, targets: Any, rows: int) -> np.ndarray:
        """Named columns are put in the learner's order."""
        values, names = target_array(targets), list(map(composed, target_names(targets)))
        if len(values) != rows or not rows:
            raise InputError(f"X has {rows} rows and y has {len(values)}; each example needs its targets")
        if len(names) > 1 and not all(map(_MADE_UP_NAME.fullmatch, self.names)):
            if sorted(names) != sorted(self.names):
                raise InputError(f"y has the targets {names}, and the learner {self.names}")
            values = values[:, [names.index(name) for name in self.names]]
        if self.names and values.shape[1] != len(self.names):
            raise InputError(f"y has {values.shape[1]} targets, and the learner {len(self.names)}")
        return np.ascontiguousarray(values)

    def _by_target(self, kind: str, data: Any, task: int | None, quiet: bool) -> np.ndarray:
        with self._estimator.lock:
            return self._compute(kind, data, self._head(task), (len(self.names),), quiet)


def _r2(truths: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """NaN if the truths do not vary."""
    if not len(truths) or truths.min() == truths.max():
        return np.nan
    spread = (truths - np.average(truths, weights=weights)) ** 2
    return float(1 - weights @ (truths - predicted) ** 2 / (weights @ spread))


def fitted_for(estimator: Estimator, parameters: str = "") -> Fitted:
    return (Fitted if estimator.facts().objective == b"class" else FittedTargets)(estimator, parameters)

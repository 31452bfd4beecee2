"""`clrun.Learner`."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, Union

import numpy as np

from ._conventions import Conventional, unless_regression
from ._errors import InputError, not_fitted
from ._estimator import Estimator, Form
from ._fitted import Fitted
from ._settings import PathLike, Paths, path_list, to_text
from ._targets import FittedTargets, fitted_for

Component = Union[str, Mapping[str, Any]]
Self = TypeVar("Self", bound="Learner")

# The parameters that decide what is learnt. They are saved with it.
_DECISIVE = (
    "strategy",
    "model",
    "optimizer",
    "train",
    "objective",
    "setting",
    "standardize",
    "settings",
    "seed",
)
# An experiment's single epoch of SGD suits a benchmark's large tasks, and learns little from a small one.
_TRAINING: dict[str, dict[str, Any]] = {"optimizer": {"name": "adam"}, "train": {"epochs": 50}}
# A regression goes on to fit the noise in its targets, which costs far more than it does a classifier.
_REGRESSION: dict[str, dict[str, Any]] = {**_TRAINING, "train": {"epochs": 50, "patience": 10}}


class Learner(Conventional):
    """A model that learns one task at a time, by scikit-learn's conventions.

    A later task may bring new classes. Of earlier tasks it holds only the examples in its strategy's buffers.

    `X` is an array or a list of rows, a DataFrame, or images as [rows, height, width] with channels first,
    last or not at all. A DataFrame may have text, dates and gaps, and its columns are matched by name.

    Args:
        strategy: A name, a dict such as `{"name": "replay", "buffer": {"size": 500}}`, or a list of those.
            It and the next three mean what they do in an experiment file.
        model: A name or a dict.
        optimizer: It is `"adam"` unless you name another.
        train: Unless you give `epochs` or `steps`, it has 50 epochs, and in a regression `"patience": 10`.
            For a model with `weights`, this and `optimizer` have an experiment's defaults instead, which the
            strategies for pre-trained networks set.
        objective: `class`; `regression`, in which `y` has a column of numbers for each target; or
            `multi_label`, in which it has a column of 0 and 1 for each label. There NaN is not known.
        setting: With `class` or `domain` there is one head. With `task` each task has its own, and a
            prediction must name the task.
        standardize: Whether inputs get the first task's mean and deviation. By default they do, unless
            they are 8-bit pixels or images that the model prepares itself.
        settings: Further sections of an experiment file: `evaluate`, `cuda` and `device_memory`.
        seed: The same seed and tasks give the same bits.
        modules: `.c` or `.so` files with strategies or models of your own.
        device: `cpu` or `cuda`.
        threads: By default one for each core, up to 8. Results do not depend on it.
        quiet: Show no progress. Only long calls in a terminal or a notebook do.
    """

    __module__ = "clrun"
    _fitted: Fitted | None = None

    def __init__(
        self,
        strategy: Component | Sequence[Component] = "replay",
        model: Component = "mlp",
        *,
        optimizer: Component | None = None,
        train: Mapping[str, Any] | None = None,
        objective: str = "class",
        setting: str = "class",
        standardize: bool | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        modules: Paths = None,
        device: str = "cpu",
        threads: int | None = None,
        quiet: bool = False,
    ) -> None:
        self.strategy = strategy
        self.model = model
        self.optimizer = optimizer
        self.train = train
        self.objective = objective
        self.setting = setting
        self.standardize = standardize
        self.settings = settings
        self.seed = seed
        self.modules = modules
        self.device = device
        self.threads = threads
        self.quiet = quiet

    def fit(self: Self, X: Any, y: Any) -> Self:
        """Forgets all, and learns `X` as the first task. If that fails, the learner is as it was."""
        self._fitted = self._first_task(X, y, None)
        return self

    def partial_fit(self: Self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learns one more task. If that fails or is interrupted, the learner is as it was.

        Args:
            X: The examples.
            y: Their labels, which are whole numbers or strings; or their targets.
            classes: Never needed. These labels are in `classes_` from now on, and until one is taught its
                probability is 0.
        """
        fitted = self._fitted
        if not fitted:
            first = self._first_task(X, y, classes)
            fitted = vars(self).setdefault("_fitted", first)
            if fitted is first:  # or another thread was quicker, and this is the second task
                return self
        if self._decisive() != fitted.parameters:
            self._refuse_changes(fitted)
        fitted.learn(X, y, classes, self.quiet)
        return self

    def predict(self, X: Any, task: int | None = None) -> np.ndarray:
        """A label for each row, or its targets. `task`, from 1, is needed in the task setting."""
        return self._require_fitted().predict(X, task, self.quiet)

    @unless_regression
    def predict_proba(self, X: Any, task: int | None = None) -> np.ndarray:
        """[rows, classes] of probabilities, in the order of `classes_`. They are not calibrated."""
        return self._require_fitted().probabilities(X, task, self.quiet)

    @unless_regression
    def decision_function(self, X: Any, task: int | None = None) -> np.ndarray:
        """[rows, classes] of scores, of which the highest wins: logits, or the strategy's own.

        With two classes it is [rows], the second's score less the first's.
        """
        return self._require_fitted().decisions(X, task, self.quiet)

    def score(self, X: Any, y: Any, sample_weight: Any = None, task: int | None = None) -> float:
        """The share of the rows that are predicted wholly right or, in a regression, the targets' mean R2."""
        return self._require_fitted().score(X, y, sample_weight, task, self.quiet)

    def transform(self, X: Any, task: int | None = None) -> Any:
        """[rows, features]: what the network's head is given. It is an array, but for `set_output`."""
        features = self._require_fitted().features(X, task, self.quiet)
        return self._as_output(features, self.get_feature_names_out, X)

    def fit_transform(self, X: Any, y: Any) -> Any:
        """`fit`, and then `transform`."""
        return self.fit(X, y).transform(X, 1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of `transform`: `learner0`, `learner1` and so on."""
        return np.array([f"learner{i}" for i in range(self._form().features)], dtype=object)

    @property
    def classes_(self) -> np.ndarray:
        """The labels of all tasks so far, sorted. For `multi_label`, the numbers of the columns of `y`."""
        fitted = self._require_fitted()
        if fitted.objective == "regression":
            raise AttributeError("classes_: a regression has none")
        return (
            np.arange(len(fitted.names))
            if isinstance(fitted, FittedTargets)
            else fitted.labels.classes.copy()
        )

    @property
    def target_names_(self) -> np.ndarray:
        """The targets of `regression` or `multi_label`, in the order of the predictions' columns."""
        fitted = self._require_fitted()
        if not isinstance(fitted, FittedTargets):
            raise AttributeError("target_names_: this Learner has classes")
        return np.array(fitted.names, dtype=object)

    @property
    def n_tasks_(self) -> int:
        """How many tasks it has learnt."""
        return self._require_fitted().tasks

    @property
    def n_features_in_(self) -> int:
        """How many of a table's columns it uses, or else how many values an example has."""
        return len(self._form().columns) or math.prod(self._form().shape)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that it uses, if the first task had names."""
        if not self._form().columns:
            raise AttributeError("feature_names_in_: this Learner's first task had no names for its columns")
        return np.array(self._form().columns, dtype=object)

    def save(self, path: PathLike) -> None:
        """Writes a learner file, for `load` or for the command. It holds the buffers' examples."""
        self._require_fitted().save(path)

    @classmethod
    def load(
        cls: type[Self],
        path: PathLike,
        *,
        modules: Paths = None,
        device: str = "cpu",
        threads: int | None = None,
        quiet: bool = False,
    ) -> Self:
        """Reads a learner file. That holds no code, so any `modules` that it uses must be named again."""
        fitted = fitted_for(Estimator.load(path, modules, device, threads))
        parameters = (
            json.loads(fitted.parameters) if fitted.parameters else _parameters_for(*fitted.settings())
        )
        learner = cls(**parameters, modules=modules, device=device, threads=threads, quiet=quiet)
        fitted.parameters = learner._decisive()
        if fitted.tasks:
            learner._fitted = fitted
        return learner

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_fitted": self._fitted.to_bytes()} if self._fitted else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state.get("_fitted"):
            self._fitted = fitted_for(
                Estimator.load(state["_fitted"], self.modules, self.device, self.threads)
            )

    def _require_fitted(self) -> Fitted:
        if not self._fitted:
            raise not_fitted()
        return self._fitted

    def _form(self) -> Form:
        form = self._require_fitted().form
        assert form
        return form

    def _decisive(self) -> str:
        return to_text({name: getattr(self, name) for name in _DECISIVE})

    def _refuse_changes(self, fitted: Fitted) -> None:
        before, now = json.loads(fitted.parameters), json.loads(self._decisive())
        changed = [name for name in _DECISIVE if before[name] != now[name]]
        if changed:
            raise InputError(
                f"{changed[0]} has changed since the first task, and partial_fit keeps that task's settings. "
                f"Set it back to {before[changed[0]]!r}, or start afresh with fit"
            )

    def _in_effect(self, name: str, keys: Sequence[str] = ()) -> Any:
        value = getattr(self, name)
        is_pretrained = isinstance(self.model, Mapping) and self.model.get("weights")
        if is_pretrained or name not in _TRAINING or not isinstance(value, (Mapping, type(None))):
            return value
        default = (_REGRESSION if self.objective == "regression" else _TRAINING)[name]
        given = dict(value or {})
        sets_length = not {"epochs", "steps"}.isdisjoint([*given, *keys[:1]])
        return given if sets_length else {**default, **given}

    def _first_task(self, X: Any, y: Any, classes: Any) -> Fitted:
        further = dict(self.settings or {})
        dataset = {"objective": self.objective, **further.pop("dataset", {})}
        if self.standardize is not None:
            dataset["standardize"] = self.standardize
        settings = {
            **{name: self._in_effect(name) for name in ("strategy", "model", "optimizer", "train")},
            "scenario": {"setting": self.setting},
            "dataset": dataset,
            "modules": path_list(self.modules) or None,
            **further,
        }
        text = to_text({name: value for name, value in settings.items() if value is not None})
        fitted = fitted_for(Estimator.new(text, self.seed, self.device, self.threads), self._decisive())
        fitted.learn(X, y, classes, self.quiet)
        return fitted


def _parameters_for(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    """A Learner's, for an estimator's settings."""
    parameters = {name: settings.pop(name) for name in ("strategy", "model", "optimizer", "train")}
    setting = settings.pop("scenario", {}).get("setting", "class")
    dataset = settings.pop("dataset", {})
    standardize, parameters["objective"] = (
        bool(dataset.pop("standardize", False)),
        dataset.pop("objective", "class"),
    )
    settings.update({"dataset": dataset} if dataset else {})
    return {**parameters, "setting": setting, "standardize": standardize, "settings": settings, "seed": seed}

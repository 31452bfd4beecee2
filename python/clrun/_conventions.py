"""What scikit-learn expects of an estimator, without needing that library."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeVar, cast

from ._errors import InputError

Self = TypeVar("Self", bound="Conventional")
Method = TypeVar("Method", bound=Callable[..., Any])


def _defaults_of(kind: type) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}


def _nested(path: str, value: Any) -> dict[str, Any]:
    found = {path: value}
    for key, inner in value.items() if isinstance(value, Mapping) else ():
        found.update(_nested(f"{path}__{key}", inner))
    return found


def _with_setting(value: Any, keys: list[str], setting: Any) -> Any:
    """A copy. A bare name becomes a dict, and the members of a stack go by their names."""
    if not keys:
        return setting
    if isinstance(value, (list, tuple)):
        names = [member.get("name") if isinstance(member, Mapping) else member for member in value]
        if keys[0] not in names:
            raise InputError(f"Invalid parameter {keys[0]!r}: the list has {names}")
        place = names.index(keys[0])
        return [_with_setting(m, keys[1:], setting) if i == place else m for i, m in enumerate(value)]
    options = {"name": value} if isinstance(value, str) else dict(value or {})
    options[keys[0]] = _with_setting(options.get(keys[0]), keys[1:], setting)
    return options


class _ClassifierMethod:
    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, owner: Conventional | None, kind: type | None = None) -> Any:
        if owner is not None and owner.objective == "regression":
            raise AttributeError(f"a regression has no {self._method.__name__}; use predict")
        return self._method.__get__(owner, kind)


def unless_regression(method: Method) -> Method:
    """scikit-learn's tools call whichever of these methods `hasattr` finds."""
    return cast(Method, _ClassifierMethod(method))


class Conventional:
    """Its parameters are its constructor's arguments, which are stored as they are given."""

    objective: str

    @property
    def _estimator_type(self) -> str:
        return "regressor" if self.objective == "regression" else "classifier"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. With `deep`, also what their dicts hold, as `strategy__buffer__size`."""
        parameters = {name: getattr(self, name) for name in _defaults_of(type(self))}
        for name, value in list(parameters.items()) if deep else ():
            parameters.update(_nested(name, value))
        return parameters

    def set_params(self: Self, **parameters: Any) -> Self:
        """Sets parameters for the next `fit`. A name such as `optimizer__lr` reaches into one."""
        known = _defaults_of(type(self))
        for path in sorted(parameters, key=lambda path: path.count("__")):
            name, *keys = path.split("__")
            if name not in known:
                raise InputError(
                    f"Invalid parameter {name!r}; a {type(self).__name__} has {', '.join(known)}"
                )
            start = self._in_effect(name, keys) if keys else None
            setattr(self, name, _with_setting(start, keys, parameters[path]))
        return self

    def _in_effect(self, name: str, keys: list[str]) -> Any:
        """What the parameter stands for, into which the setting at `keys` is to go."""
        return getattr(self, name)

    def set_output(self: Self, *, transform: str | None = None) -> Self:
        """With `pandas` or `polars`, `transform` gives their DataFrame, and with `default` an array."""
        if transform not in (None, "default", "pandas", "polars"):
            raise InputError(f"transform is 'default', 'pandas' or 'polars', not {transform!r}")
        if transform:
            self._sklearn_output_config = {"transform": transform}  # `clone` copies this
        return self

    def _as_output(self, values: Any, names: Callable[[], Any], X: Any) -> Any:
        """What `transform` has made of `X`, in the form that `set_output` asked for."""
        library = vars(self).get("_sklearn_output_config", {}).get("transform", "default")
        if library == "default":
            return values
        table = import_module(library).DataFrame(dict(zip(names(), values.T)))
        return table.set_axis(X.index) if library == "pandas" and hasattr(X, "iloc") else table

    def __repr__(self) -> str:
        defaults = _defaults_of(type(self))
        given = [f"{k}={v!r}" for k, v in self.get_params(False).items() if repr(v) != repr(defaults[k])]
        return f"{type(self).__name__}({', '.join(given)})"

    def _more_tags(self) -> dict[str, Any]:
        """For scikit-learn before 1.6."""
        return {"requires_y": True, "allow_nan": True, "preserves_dtype": []}

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        is_regression = self.objective == "regression"
        return utils.Tags(
            estimator_type=self._estimator_type,
            target_tags=utils.TargetTags(required=True, multi_output=self.objective != "class"),
            transformer_tags=utils.TransformerTags(preserves_dtype=["float32"]),
            classifier_tags=None
            if is_regression
            else utils.ClassifierTags(multi_label=self.objective != "class"),
            regressor_tags=utils.RegressorTags() if is_regression else None,
            input_tags=utils.InputTags(three_d_array=True, allow_nan=True),
        )

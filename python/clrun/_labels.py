"""Labels of any Python type, which the C side knows as texts."""

from __future__ import annotations

import re
import unicodedata
from array import array as c_array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ._errors import InputError
from ._library import LabelRows, c_texts

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_TRUTHS = {"False": False, "True": True}


def label_array(labels: Any) -> np.ndarray:
    """One label for each row, as numbers, truth values or strings."""
    if labels is None:
        raise InputError("Learner requires y to be passed, but the target y is None")
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"y should be a 1d array with one label for each row, not {array.shape}")
    # NumPy turns a list's numbers and gaps into strings if there is one string among them.
    if array.dtype.kind in "OT" or (array.dtype.kind == "U" and isinstance(labels, (list, tuple))):
        items = np.asarray(labels, dtype=object).reshape(-1).tolist()
        plain = str if items and isinstance(items[0], str) else (int, float, np.number, np.bool_)
        for row, item in enumerate(items):
            if not isinstance(item, plain):
                raise InputError(
                    f"Unknown label type: row {row + 1} of y is {item!r}; give all strings or all numbers"
                )
        array = np.array(items)
    if array.dtype.kind == "S":
        array = np.char.decode(array)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if array.dtype.kind not in "biufU":
        raise InputError(f"Unknown label type: y holds {array.dtype}; labels are whole numbers or strings")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"y has NaN or infinity in row {np.argmin(np.isfinite(array)) + 1}")
    return array


def mixed_labels(given: Any, known: Any) -> InputError:
    return InputError(
        f"Mix of label input types (string and number): y has {given!r}, and the learner {known!r}"
    )


def _type_of(texts: Iterable[str]) -> str:
    """What the labels of a file are, as pandas would read them."""
    texts = list(texts)
    for name, fits in (("int64", _WHOLE.fullmatch), ("bool", _TRUTHS.__contains__)):
        if all(map(fits, texts)):
            return name
    are_decimal = all(_DECIMAL.fullmatch(text) and len(text) < 16 for text in texts)
    return "float64" if are_decimal else "str"


def _value_of(text: str, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "b":
        return _TRUTHS[text]
    value = text if dtype.kind == "U" else float(text) if dtype.kind == "f" else int(text)
    if dtype.kind in "iu" and not (
        np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max and str(value) == text
    ):
        raise ValueError(text)
    return value


@dataclass(frozen=True)
class Labels:
    """The classes that a learner has learnt or been told of. It never changes."""

    dtype: str | None = None  # NumPy's name; None if they came from a file, and the type is a guess
    texts: dict[Any, str] = field(default_factory=dict)  # by the label

    @classmethod
    def restored(cls, learnt: Iterable[str], saved: dict[str, Any]) -> Labels:
        """From the C side's classes and what `to_save` gave. The command may have added classes since."""
        given = {text: label for label, text in saved.get("classes", ())}
        texts = list(dict.fromkeys([*learnt, *given]))
        dtype = saved.get("dtype")
        try:
            kind = np.dtype(dtype or _type_of(texts))
            labels = {given[text] if text in given else _value_of(text, kind): text for text in texts}
        except (KeyError, ValueError):
            labels = {}
        return cls(dtype, labels) if len(labels) == len(texts) else cls("str", {text: text for text in texts})

    def to_save(self) -> dict[str, Any]:
        return {"dtype": self.dtype, "classes": list(self.texts.items())} if self.dtype else {}

    @cached_property
    def classes(self) -> np.ndarray:
        """Sorted."""
        return np.array(sorted(self.texts), dtype=self.dtype)

    def places(self, texts: list[str]) -> np.ndarray:
        """Of each text's label in `classes`."""
        place = {self.texts[label]: i for i, label in enumerate(sorted(self.texts))}
        return np.array([place[text] for text in texts], dtype=np.intp)

    def with_labels(self, labels: set[Any], dtype: np.dtype[Any]) -> Labels:
        """These and the `labels`, which come from an array of that type."""
        if not labels or (self.dtype and labels <= self.texts.keys()):
            return self
        values, are_strings, texts = sorted(labels), dtype.kind == "U", dict(self.texts)
        if are_strings and not self.dtype:
            texts = {text: text for text in texts.values()}
        elif texts and are_strings != (self.classes.dtype.kind == "U"):
            raise mixed_labels(values[0], next(iter(texts)))
        elif texts and not are_strings:
            dtype = np.result_type(dtype, self.classes.dtype)
        owners = {text: label for label, text in texts.items()}
        for value in values:
            if value not in texts:
                text = texts[value] = _text_of(value)
                if owners.setdefault(text, value) != value:
                    raise InputError(
                        f"the labels {ascii(owners[text])} and {ascii(value)} would be one class"
                    )
        return Labels("str" if are_strings else dtype.name, texts)

    def rows(self, labels: list[Any]) -> LabelRows:
        """They are all known."""
        indices = c_array("i", map(self._indices.__getitem__, labels))
        rows = LabelRows(self._c_texts, len(self.texts), indices.buffer_info()[0])
        rows.owner = indices
        return rows

    @cached_property
    def _indices(self) -> dict[Any, int]:
        return {label: i for i, label in enumerate(self.texts)}

    @cached_property
    def _c_texts(self) -> Any:
        return c_texts(self.texts.values())


def composed(text: str) -> str:
    """As the C side keeps a label or a column's name."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _text_of(label: Any) -> str:
    if isinstance(label, str):
        return composed(label)
    if isinstance(label, float) and not label.is_integer():
        raise InputError(
            f"Unknown label type: continuous, as y has {label}; labels are whole numbers or strings"
        )
    return str(int(label) if isinstance(label, float) else label)

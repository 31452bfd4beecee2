"""Examples as the C side takes them: an array of a type that it reads, or a table as CSV text."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _library
from ._errors import InputError
from ._library import InputRows, c_integer, c_texts

if TYPE_CHECKING:
    import pandas as pd

    from ._estimator import Form

_MOST_CHANNELS = 4


def is_sparse(data: Any) -> bool:
    return type(data).__module__.startswith("scipy.sparse")


def as_frame(data: Any) -> pd.DataFrame | None:
    """A DataFrame as it is, a list of dicts or another library's table as one, and None for the rest."""
    if type(data) is np.ndarray:
        return None
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return data
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        import pandas as pd

        return pd.DataFrame(data)
    return data.to_pandas() if hasattr(data, "to_pandas") and hasattr(data, "columns") else None


def csv_text(table: pd.DataFrame) -> bytes:
    """A gap is spelt out, as a row of nothing else would be skipped."""
    if table.columns.nlevels > 1:
        raise InputError("the DataFrame's columns have several levels; give each column one name")
    text: str = table.to_csv(index=False, na_rep="NA")
    return text.encode()


def category_columns(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, dtype in table.dtypes.items() if dtype.name == "category"]


def _kinds(table: pd.DataFrame) -> set[str]:
    return {dtype.kind for dtype in table.dtypes}


def as_numbers(data: Any) -> np.ndarray:
    """An array of real numbers or truth values, in which a gap is NaN."""
    if is_sparse(data):
        raise InputError("X is a sparse matrix, and clrun takes dense data; use X.toarray()")
    try:
        table = as_frame(data)
        if table is not None and not all(isinstance(dtype, np.dtype) for dtype in table.dtypes):
            data = table.astype(np.float64)  # pandas's own gaps become NaN
        array = np.asarray(data)
        if array.dtype.kind in "OUST":
            array = array.astype(np.float64)
    except ValueError as error:
        raise InputError(
            f"X is not an array of numbers: {error}. Text needs a DataFrame, from the first task on"
        ) from None
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if array.dtype.kind not in "biuf":
        raise InputError(f"X holds {array.dtype}; dates need a DataFrame")
    return array


def _typed(array: np.ndarray, form: Form | None) -> tuple[np.ndarray, int]:
    """Bytes are pixels in images, and for a learner that knows pixels. Elsewhere they are numbers."""
    if form and form.are_pixels and array.dtype.kind in "iu" and array.dtype != np.uint8:
        if array.size and (array.min() < 0 or array.max() > 255):
            raise InputError("this learner takes 8-bit pixels, and X has whole numbers outside 0 to 255")
        array = array.astype(np.uint8)
    if array.dtype == np.uint8 and (array.ndim > 2 or (form and form.are_pixels)):
        return array, _library.PIXELS
    if array.dtype.itemsize < 4 or array.dtype == np.float32:
        return array.astype(np.float32, copy=False), _library.FLOATS
    return array.astype(np.float64, copy=False), _library.DOUBLES


def _array_rows(array: np.ndarray, form: Form | None) -> InputRows:
    if not 2 <= array.ndim <= 5:
        raise InputError(
            f"X has the shape {array.shape}, and should have a row or an image for each example. "
            "Reshape your data: X[None] is one example, and X[:, None] is one feature"
        )
    if not all(array.shape[1:]):
        raise InputError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    is_known = form is not None and array.shape[1:] == form.shape
    if not is_known and array.ndim > 3 and array.shape[1] <= _MOST_CHANNELS < array.shape[-1]:
        array = np.moveaxis(array, 1, -1)
    if form and form.takes_arrays and array.ndim == 2 and len(form.shape) == 1 and not is_known:
        raise InputError(
            f"X has {array.shape[1]} features, but Learner is expecting {form.shape[0]} features as input"
        )
    array, kind = _typed(array, form)
    array = np.ascontiguousarray(array) if array.flags.aligned else array.copy()
    c_integer("the longest axis of X", max(array.shape))
    rows = InputRows(kind, len(array), array.ctypes.data, 0, array.ndim - 1, array.shape[1:])
    rows.owner = array
    return rows


def _csv_rows(table: pd.DataFrame, is_first: bool) -> InputRows:
    text = csv_text(table)
    rows = InputRows(_library.CSV, len(table), np.frombuffer(text, np.uint8).ctypes.data, len(text))
    rows.owner = text
    if is_first:
        rows.categories = c_texts(category_columns(table))
    return rows


def _first_table_rows(table: pd.DataFrame) -> InputRows:
    has_names, kinds = any(isinstance(name, str) for name in table.columns), _kinds(table)
    # Whole numbers may be identifiers, which the reader of tables leaves out.
    if not kinds <= set("f" if has_names else "biuf"):
        return _csv_rows(table, True)
    rows = _array_rows(as_numbers(table), None)
    if has_names:
        rows.columns = c_texts(map(str, table.columns))
    return rows


def _later_table_rows(table: pd.DataFrame, form: Form) -> InputRows:
    if not form.columns:
        return _array_rows(as_numbers(table), form)
    if form.takes_arrays and table.columns.tolist() == form.columns:  # then numbers need not become text
        array = table.to_numpy()  # which is much quicker than asking for the columns' types
        if array.dtype.kind in "biuf":
            return _array_rows(array, form)
        if _kinds(table) <= set("biuf"):
            return _array_rows(as_numbers(table), form)
    return _csv_rows(table, False)


def input_rows(data: Any, form: Form | None) -> InputRows:
    """`form` is None for the first task."""
    table = as_frame(data)
    if table is None:
        if isinstance(data, Mapping) and not is_sparse(data):
            raise InputError("X is a dict; give [X] for one row, or pandas.DataFrame(X) for columns")
        if form and not form.takes_arrays:
            raise InputError(
                "this learner has columns of text or dates, so X must be a DataFrame or a list of dicts; "
                "table.iloc[[0]] is one row"
            )
        return _array_rows(as_numbers(data), form)
    return _later_table_rows(table, form) if form else _first_table_rows(table)

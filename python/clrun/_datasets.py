"""Hands an experiment's arrays and DataFrames to the program, as files that are named by their content."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError
from ._inputs import as_frame, as_numbers, csv_text, is_sparse
from ._targets import target_array, target_names

if TYPE_CHECKING:
    import pandas as pd

# What a dataset's dict may call the inputs, labels and tasks of each part.
_PARTS = {
    "train": {
        "x": ("x", "x_train", "data", "train", "path"),
        "y": ("y", "y_train"),
        "task": ("task", "task_train"),
    },
    "validation": {
        "x": ("x_validation", "validation", "validation_path"),
        "y": ("y_validation",),
        "task": ("task_validation",),
    },
    "test": {"x": ("x_test", "test", "test_path"), "y": ("y_test",), "task": ("task_test",)},
}
_OPTIONS_THAT_NAME_COLUMNS = ("label", "targets", "task", "time", "inputs", "ignore", "categories")
_NUMBER = re.compile(r"[-+]?[0-9.]+")

Parts = dict[str, dict[str, Any]]  # by part, and then by role


def _is_data(value: Any) -> bool:
    return hasattr(value, "__array__") or isinstance(value, (list, tuple, range)) or is_sparse(value)


@contextlib.contextmanager
def _scratch_folder(parent: Path) -> Iterator[str]:
    """Writers take turns, so any other such folder is what a killed one left."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # with no lock, nothing is removed
            lock = held.enter_context((parent / ".lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            held.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # a forked child would keep it
            for left in parent.glob(".draft-*"):
                shutil.rmtree(left)
        yield held.enter_context(tempfile.TemporaryDirectory(prefix=".draft-", dir=parent))


def _keep(path: Path, write: Callable[[Path], object]) -> str:
    """Writes a file or a folder whole, unless it is there. A run may be reading that one."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_folder(path.parent) as scratch:
            write(Path(scratch, path.name))
            try:
                os.rename(Path(scratch, path.name), path)
            except OSError:
                if not path.exists():  # or another process was quicker
                    raise
    return str(path)


def _as_labels(key: str, values: Any) -> np.ndarray:
    labels = np.asarray(values)
    if labels.dtype.kind not in "OT":
        return labels
    import pandas as pd

    if pd.isna(labels).any():
        raise InputError(f"dataset.{key}: row {np.argwhere(pd.isna(labels))[0, 0] + 1} has no value")
    return np.array(labels.tolist())


def _keep_arrays(parts: Parts, folder: Path) -> dict[str, Any]:
    arrays, digest = {}, hashlib.sha256()
    for part, roles in parts.items():
        for role, values in roles.items():
            key = f"{role}_{part}"
            array = np.ascontiguousarray(as_numbers(values) if role == "x" else _as_labels(key, values))
            digest.update(f"{key} {array.dtype.str} {array.shape}".encode())
            digest.update(array.reshape(-1).view(np.uint8).data)
            arrays[key] = array

    def write(path: Path) -> None:
        path.mkdir()
        for key, array in arrays.items():
            np.save(path / f"{key}.npy", array, allow_pickle=False)

    return {"name": "npz", "path": _keep(folder / digest.hexdigest()[:32], write)}


def _has_targets(options: dict[str, Any]) -> bool:
    return str(options.get("objective", "class")).lower() != "class"


def _add_targets(part: str, table: pd.DataFrame, targets: Any, options: dict[str, Any]) -> None:
    values, names = target_array(targets), target_names(targets)
    wanted = options.setdefault("targets", names or [f"y{k}" for k in range(values.shape[1])])
    if values.shape != (len(table), len(wanted)):
        raise InputError(
            f"dataset: the {part} data needs y of the shape {len(table), len(wanted)}, not {values.shape}"
        )
    table[names if sorted(names) == sorted(map(str, wanted)) else wanted] = values


def _align_targets(parts: Parts, options: dict[str, Any]) -> None:
    """Makes arrays of them, with named columns in the training part's order."""
    names = target_names(parts["train"].get("y"))
    if names:
        options.setdefault("class_names", names)
    for roles in (roles for roles in parts.values() if "y" in roles):
        is_named_alike = len(names) > 1 and sorted(target_names(roles["y"])) == sorted(names)
        roles["y"] = target_array(roles["y"][names] if is_named_alike else roles["y"])


def _whole_table(part: str, roles: dict[str, Any], options: dict[str, Any]) -> Any:
    """The part's DataFrame with all its columns. `options` gains the names of those that are added."""
    table = as_frame(roles.get("x"))
    if table is None:
        raise InputError(f"dataset: the training data is a DataFrame, so the {part} data must be one too")
    named = [options.get(option) for option in ("label", "task", "time")]
    levels = [name for name in table.index.names if name and name in named and name not in table.columns]
    table = table.reset_index(levels) if levels else table.copy(deep=False)
    if "y" in roles and _has_targets(options):
        roles = {**roles}
        _add_targets(part, table, roles.pop("y"), options)
    for role, option in (("y", "label"), ("task", "task")):
        if role in roles:
            values = np.asarray(roles[role])
            if values.shape not in ((len(table),), (len(table), 1)):
                raise InputError(
                    f"dataset: the {part} data has {len(table)} rows, and {role} is {values.shape}"
                )
            name = options.setdefault(option, option + "_" * (option in table.columns))
            table[name] = values.reshape(-1)
    return table


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _coded_inputs(table: pd.DataFrame, options: dict[str, Any]) -> list[int]:
    """The positions of the inputs that are of the type `category`, and would be read as numbers."""

    def positions(*keys: str) -> set[int]:
        given = {str(item).lower() for key in keys for item in _listed(options.get(key))}
        width = len(table.columns)
        return {
            i + 1 for i, name in enumerate(table) if given & {str(name).lower(), str(i + 1), str(i - width)}
        }

    # A column with one of these names has that role unless an option says otherwise.
    options = {"label": ["label", "class", "target", "y"], "task": ["task", "task_id"], **options}
    inputs = positions("inputs") if "inputs" in options else set(range(1, len(table.columns) + 1))
    inputs -= positions("label", "targets", "task", "time", "ignore", "categories")
    kinds = {i + 1: dtype.categories for i, dtype in enumerate(table.dtypes) if dtype.name == "category"}
    return [i for i in sorted(inputs & set(kinds)) if any(_NUMBER.fullmatch(str(each)) for each in kinds[i])]


def _keep_tables(parts: Parts, options: dict[str, Any], folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {"name": "csv", "header": True, "separator": "comma", "decimal": "point"}
    tables = {part: _whole_table(part, roles, options) for part, roles in parts.items()}
    for part, table in tables.items():
        text = csv_text(table)
        path = folder / f"{hashlib.sha256(text).hexdigest()[:32]}.csv"
        settings["path" if part == "train" else f"{part}_path"] = _keep(
            path, partial(Path.write_bytes, data=text)
        )

    columns = list(tables["train"].columns)

    def place(name: Any) -> Any:
        """The program takes a number for a position, counted from 1."""
        if isinstance(name, (list, tuple)) or np.ndim(name):
            return [place(item) for item in name]
        return columns.index(name) + 1 if not isinstance(name, str) and name in columns else name

    options.update({key: place(options[key]) for key in _OPTIONS_THAT_NAME_COLUMNS if key in options})
    if coded := _coded_inputs(tables["train"], options):
        options["categories"] = [*_listed(options.get("categories")), *coded]
    return settings


def _dataset(given: Any, folder: Path) -> Any:
    if isinstance(given, tuple) and len(given) == 2 and all(map(_is_data, given)):
        given = {"x": given[0], "y": given[1]}
    elif as_frame(given) is not None:
        given = {"data": given}
    elif isinstance(given, (list, tuple)) and not any(isinstance(item, np.ndarray) for item in given):
        return [_dataset(item, folder) for item in given]  # a grid's
    elif _is_data(given):
        raise InputError("dataset: give arrays by name, as {'x': x, 'y': y, 'x_test': ..., 'y_test': ...}")
    if not isinstance(given, Mapping):
        return given
    # The program matches keys in any letter case.
    options = {str(key).lower(): value for key, value in given.items()}
    parts: Parts = {}
    for part, roles in _PARTS.items():
        for role, keys in roles.items():
            found = [key for key in keys if _is_data(options.get(key))]
            if len(found) > 1:
                raise InputError(f"dataset: {' and '.join(found)} mean the same; give one")
            if found:
                parts.setdefault(part, {})[role] = options.pop(found[0])
    for key, value in options.items():
        if getattr(value, "ndim", 0) > 1:
            raise InputError(f"dataset.{key}: data goes under x, y, x_test and y_test, or data and test")
    if not parts:
        return given
    if "x" not in parts.get("train", {}):
        raise InputError("dataset: the training data is missing; give it as x, or a DataFrame as data")
    is_table = as_frame(parts["train"]["x"]) is not None and options.get("name") != "npz"
    if _has_targets(options) and not is_table:
        _align_targets(parts, options)
    settings = _keep_tables(parts, options, folder) if is_table else _keep_arrays(parts, folder)
    return {**settings, **options}


def with_files(settings: Any, folder: Path, key: object = None) -> Any:
    """The settings under `key`, with files in `folder` in place of the data of every dataset among them."""
    if str(key).lower() == "dataset":
        return _dataset(settings, folder)
    if isinstance(settings, Mapping):
        return {name: with_files(value, folder, name) for name, value in settings.items()}
    return settings

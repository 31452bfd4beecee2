"""The package's exceptions and its warning."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Results


class Error(Exception):
    """Any failure that clrun reports."""

    __module__ = "clrun"


class InputError(Error, ValueError):
    """The settings, the data, an argument or a file cannot be used."""

    __module__ = "clrun"


class NotFittedError(Error, ValueError, AttributeError):
    """The learner has learnt no task yet."""

    __module__ = "clrun"

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted, ()


class RunError(Error, RuntimeError):
    """Training failed. After `clrun.run`, `results` has what was stored all the same."""

    __module__ = "clrun"
    results: Results | None = None


class DivergedError(RunError):
    """A loss, a weight or a score is no longer a finite number."""

    __module__ = "clrun"


class ClrunWarning(UserWarning):
    """Something that deserves a look, such as a run that learnt nothing."""

    __module__ = "clrun"


def not_fitted() -> NotFittedError:
    """In a program that uses scikit-learn, it is that library's exception of the same name too."""
    theirs = sys.modules.get("sklearn.exceptions")
    message = "this Learner is not fitted yet; call fit or partial_fit first"
    if not theirs:
        return NotFittedError(message)
    both = type("NotFittedError", (NotFittedError, theirs.NotFittedError), {"__module__": "clrun"})
    error: NotFittedError = both(message)
    return error


def warn(message: str, kind: type[Warning] = ClrunWarning) -> None:
    """The warning points at the user's line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


def warn_of_column() -> None:
    """Only in a program that uses scikit-learn, which expects this of a classifier, in these words."""
    if theirs := sys.modules.get("sklearn.exceptions"):
        message = (
            "A column-vector y was passed when a 1d array was expected. Its rows are taken as the labels"
        )
        warn(message, theirs.DataConversionWarning)

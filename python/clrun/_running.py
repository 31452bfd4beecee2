"""`clrun.run`."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _program
from ._datasets import with_files
from ._errors import DivergedError, RunError, warn
from ._results import Results
from ._settings import PathLike, Paths, path_list, to_text

# A dict is run as if it were this file of the working folder, which gives its name and what paths start from.
_DICT_AS_FILE = "experiment.dict"


def _override_words(overrides: Mapping[str, Any] | Iterable[str] | None, folder: Path) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={to_text(value)}" for key, value in with_files(overrides, folder).items()]
    return [overrides] if isinstance(overrides, str) else list(overrides or ())


def _conclude(outcome: _program.Outcome, results: Results) -> Results:
    for texts in outcome.events.values():
        texts[:] = [re.sub(rf"{re.escape(_DICT_AS_FILE)}(:1)?: ", "", text) for text in texts]
    outcome.issue_warnings()
    error, diverged = outcome.error(), outcome.events["diverged"]
    if not error and outcome.status != 0 and not results._finished_runs():
        error = DivergedError("\n".join(diverged) or "no run finished, as every trial diverged")
    if isinstance(error, RunError):
        error.results = results
    if error:
        raise error
    for text in diverged:
        warn(text)
    return results


def run(
    experiment: PathLike | Mapping[str, Any],
    db: PathLike = "results.db",
    *,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    only: str | Iterable[str] | None = None,
    modules: Paths = None,
    device: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Results:
    """Runs an experiment as the command `clrun FILE.yaml` does, and returns its results.

    Finished runs are skipped. After Ctrl-C, the same call goes on from where it stopped.

    Args:
        experiment: An experiment file, or a dict with the same keys. In a dict, a dataset may be arrays, as
            `{"x": x, "y": y}`, or a DataFrame, as `{"data": table, "label": "kind"}`. Such data is kept
            in the folder `DB-data`.
        db: The results database.
        overrides: Settings that win over the experiment's, as `{"optimizer.lr": 0.05}` or
            `["optimizer.lr=0.05"]`.
        only: The methods of `compare` to run; by default all.
        modules: `.c` or `.so` files with strategies or models of your own.
        device: `cpu`, `cuda`, `cuda:0,1` or `auto`.
        jobs: Runs at a time. By default the runs share out the cores.
        threads: Threads for each run.
        force: Do finished runs again.
        quiet: Show no progress and no notes.

    Raises:
        InputError: The settings or the data cannot be used, and nothing ran.
        RunError: A run failed, or all diverged. If only some diverged, that is a warning.
    """
    database, module_paths = Path(db).absolute(), path_list(modules)
    folder = Path(f"{database}-data")
    words = _program.flags(
        db=db,
        only=_program.joined(only),
        module=module_paths,
        device=device,
        jobs=jobs,
        threads=threads,
        force=bool(force),
        matrices=True,
    )
    with tempfile.NamedTemporaryFile(prefix="clrun-") as copy:
        if isinstance(experiment, Mapping):
            copy.write(os.fsencode(to_text(with_files(experiment, folder))))
            copy.flush()
            words += [f"--copy={copy.name}", "--", _DICT_AS_FILE]
            module_paths += path_list(experiment.get("modules"))
        else:
            path = os.fspath(experiment)
            words += ["--", path if "." in path else os.path.join(".", path)]  # a bare word may be a command
        outcome = _program.start(words + _override_words(overrides, folder), quiet)
    module_paths = [os.path.abspath(path) for path in module_paths]
    return _conclude(outcome, Results(database, outcome.events["run"], module_paths, outcome.output))

"""A database's results as DataFrames."""

from __future__ import annotations

import html
import io
import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union, overload

from . import _database, _program
from ._errors import InputError
from ._learner import Learner
from ._settings import PathLike, Paths, path_list

if TYPE_CHECKING:
    import pandas as pd

Names = Union[str, Iterable[str], None]

_OURS = "(SELECT id FROM runs WHERE key IN (SELECT value FROM json_each(?)))"
_TEXTS_OF_SUMMARY = ["experiment", "method", "variant", "status", "tuned", "recipe", "objective"]
_MAIN_MEASURES = {"class": "accuracy", "multi_label": "macro_f1", "regression": "rmse"}


class Results:
    """Some runs of a results database. `clrun.run` and `clrun.open` make one.

    Each DataFrame is read when it is first used. Tasks count from 1, and accuracies are fractions.

    Attributes:
        db: The database's path.
        output: What the program printed for the experiment, with its accuracy matrices.
    """

    __module__ = "clrun"

    def __init__(self, db: Path, keys: Sequence[str], modules: Sequence[str] = (), output: str = "") -> None:
        self.db, self.output = db, output
        self._keys, self._modules = json.dumps(keys), modules

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each run, with its measures and costs."""
        rows = self.query(f"SELECT * FROM summary WHERE run_id IN {_OURS} ORDER BY run_id", [self._keys])
        empty = [name for name in rows if name not in _TEXTS_OF_SUMMARY and rows[name].isna().all()]
        return rows.astype(dict.fromkeys(empty, float))

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """A row for each run, `after_task` and tested `task`. `after_task` 0 is the untrained model."""
        return self._rows_of("accuracy", "after_task, task")

    @cached_property
    def measures(self) -> pd.DataFrame:
        """The same rows for the objectives regression and multi_label, with RMSE and R2 or F1 and AUC."""
        rows = self._rows_of("measures", "after_task, task")
        return rows.astype(dict.fromkeys(("score", "accuracy", "macro_f1", "auc", "rmse", "r2"), float))

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """A row for each run and task, with its steps, seconds and bytes."""
        return self._rows_of("tasks", "task")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each logged value, such as the loss."""
        return self._rows_of("metrics", "t.rowid")

    def query(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> pd.DataFrame:
        """The rows of one statement, which sees the whole database and may only read."""
        import pandas as pd

        columns, rows = self._fetch(sql, parameters)
        return pd.DataFrame(rows, columns=columns)

    @overload
    def table(
        self,
        metric: Names = ...,
        *,
        baseline: str | None = ...,
        only: Names = ...,
        latest: bool = ...,
        format: None = ...,
    ) -> pd.DataFrame: ...

    @overload
    def table(
        self,
        metric: Names = ...,
        *,
        baseline: str | None = ...,
        only: Names = ...,
        latest: bool = ...,
        format: str,
    ) -> str: ...

    def table(
        self,
        metric: Names = None,
        *,
        baseline: str | None = None,
        only: Names = None,
        latest: bool = False,
        format: str | None = None,
    ) -> pd.DataFrame | str:
        """Means and deviations over seeds, as `clrun table` gives them for these runs' experiments.

        A method that was run with other settings before has a row for each version.

        Args:
            metric: Measures or costs of `summary`, or logged metrics; by default the runs' main measure.
            baseline: A method, or a grid's value as `alpha=0`. Differences from it are added, paired by seed.
            only: The methods to show, in this order; by default all.
            latest: Show only the newest version of each method.
            format: `text`, `markdown`, `latex` or `csv` for a text instead of a DataFrame.
        """
        _, rows = self._fetch(f"SELECT DISTINCT experiment FROM runs WHERE id IN {_OURS}", [self._keys])
        experiments = ",".join(name for (name,) in rows) or None
        words = _program.flags(
            db=self.db,
            experiment=experiments,
            metric=_program.joined(metric),
            baseline=baseline,
            only=_program.joined(only),
            latest=bool(latest),
            format=format or "csv",
        )
        text = _program.output_of("table", *words)
        if format:
            return text
        import pandas as pd

        as_text = dict.fromkeys(["experiment", "method", "variant", "version", "metric", "baseline"], str)
        return pd.read_csv(io.StringIO(text), converters=as_text)

    def learner(
        self,
        run: int | str | None = None,
        *,
        seed: int | None = None,
        modules: Paths = None,
        device: str = "cpu",
        threads: int | None = None,
        quiet: bool = False,
    ) -> Learner:
        """What a finished run learnt, as `clrun export` gives it. That may train the run again.

        Args:
            run: A `run_id`, or a method's label. It may be left out if there is only one run.
            seed: Chooses among a method's runs.
            modules: Those that the run used. Any that were named to `clrun.run` are known already.
            device: Where the learner computes.
            threads: As for `Learner`.
            quiet: Show no progress.
        """
        paths = path_list(modules or self._modules)
        with tempfile.TemporaryDirectory(prefix="clrun-") as folder:
            file = Path(folder, "run.learner")
            words = _program.flags(db=self.db, output=file, module=paths)
            _program.output_of("export", str(self._run_id(run, seed)), *words, quiet=quiet)
            return Learner.load(file, modules=paths or None, device=device, threads=threads, quiet=quiet)

    def __repr__(self) -> str:
        return f"{self._title()}\n{self._overview().to_string(index=False, max_rows=60)}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._title())}</p>{self._overview().to_html(index=False, max_rows=60)}"

    def _title(self) -> str:
        count = len(self.summary)
        units = "" if "regression" in set(self.summary["objective"]) else "in percent "
        return f"{count} run{'' if count == 1 else 's'} in {self.db.name}, {units}over seeds"

    def _overview(self) -> pd.DataFrame:
        import pandas as pd

        def figure(values: pd.Series, objective: str) -> str:
            numbers = (values.mean(), values.std())[: values.count()]
            return (
                " ± ".join(f"{x:.6g}" if objective == "regression" else f"{100 * x:.2f}" for x in numbers)
                or "-"
            )

        rows = [
            {
                **runs.iloc[0][["experiment", "method", "variant", "tuned"]],
                **{name: figure(runs[name], objective) for name in (_MAIN_MEASURES[objective], "forgetting")},
                "runs": ", ".join(f"{n} {status}" for status, n in runs["status"].value_counts().items()),
            }
            for (_, objective), runs in self.summary.groupby(["recipe", "objective"], sort=False)
        ]
        overview = pd.DataFrame(rows).fillna("-")
        return overview[[name for name in overview if any(overview[name])]]

    @cached_property
    def _format(self) -> int:
        return _database.checked_format(self.db)

    def _fetch(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any]) -> tuple[list[str], list[Any]]:
        with _database.reading(self.db, self._format) as connection:
            cursor = connection.execute(sql, parameters)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()

    def _rows_of(self, table: str, order: str) -> pd.DataFrame:
        return self.query(
            f"SELECT experiment, method, variant, seed, t.* FROM runs JOIN {table} t ON run_id = id"
            f" WHERE id IN {_OURS} ORDER BY run_id, {order}",
            [self._keys],
        )

    def _finished_runs(self) -> list[tuple[int, str, str, int]]:
        sql = f"SELECT id, method, variant, seed FROM runs WHERE id IN {_OURS} AND status = 'finished'"
        return self._fetch(sql, [self._keys])[1]

    def _run_id(self, run: int | str | None, seed: int | None) -> int:
        finished = self._finished_runs()
        found = [row for row in finished if run in (None, *row[:2]) and seed in (None, row[3])]
        if len(found) == 1:
            return found[0][0]
        choices = [f"{i} ({', '.join(filter(None, names))}, seed {s})" for i, *names, s in found or finished]
        raise InputError(
            f"{len(found)} finished runs match; choose a run_id among: {', '.join(choices[:20]) or 'none'}"
            + (", ..." if len(choices) > 20 else "")
        )


def open(db: PathLike = "results.db", experiment: str | Iterable[str] | None = None) -> Results:
    """The runs that a database has now, but for tuning's trials. It creates and changes no file.

    Runs of a method with other settings or data are all there, and differ in `summary.recipe`.

    Args:
        db: The results database.
        experiment: The names of the experiments that are wanted; by default all.
    """
    path = Path(db).absolute()
    _, runs = Results(path, [])._fetch("SELECT key, experiment FROM runs WHERE role = 'final'", ())
    present = {name for _, name in runs}
    wanted = (
        present if experiment is None else {experiment} if isinstance(experiment, str) else set(experiment)
    )
    if wanted - present:
        raise InputError(f"{db}: has no experiment {min(wanted - present)!r}; it has {sorted(present)}")
    return Results(path, [key for key, name in runs if name in wanted])

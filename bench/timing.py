"""Runs whole processes, and measures them."""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

BENCH = Path(__file__).resolve().parent


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of its largest process
    output: str


def measure(command: Sequence[Any], folder: Path) -> Cost:
    """GNU time finds the peak, as a child of this process would start from ours."""
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *map(str, command)], cwd=folder, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Cost(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout)


class Clrun:
    """Runs experiments in a scratch folder, each on a new database."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder = build.resolve(), folder

    def run_file(self, path: Path, *words: Any) -> Cost:
        (self.folder / "results.db").unlink(missing_ok=True)
        return measure([self.build / "clrun", path, "--quiet", *words], self.folder)

    def run(self, settings: dict[str, Any], *words: Any) -> Cost:
        (self.folder / "experiment.yaml").write_text(json.dumps(settings))
        return self.run_file(self.folder / "experiment.yaml", *words)

    def value(self, sql: str) -> float:
        with closing(sqlite3.connect(self.folder / "results.db")) as database:
            return float(database.execute(sql).fetchone()[0])


def medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    return [median(column) for column in zip(*rounds)]


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def cores() -> int:
    return len(os.sched_getaffinity(0))

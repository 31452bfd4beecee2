"""Runs every strategy's checks, and prints them as one table. It goes on from where it was stopped.

A check is a cell of a paper, or a comparison of step_by_step.py. The exit status is 1 if a strategy has no
check that a CPU can run or passes none, if a run fails, or if a comparison does not agree.
"""

import argparse
import json
import math
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

BENCH = Path(__file__).resolve().parent
STEP_BY_STEP = BENCH / "step_by_step.py"
PASSED, MISSED, FAILED, NOT_RUN, NEEDS_GPU = "passes", "**misses**", "**fails**", "not run", "needs a GPU"

# These cells learn from so few digits that the built-in sample can stand in for MNIST. Their overrides are
# by file and label. GDumb starts afresh at each task, so one task of all the classes serves.
QUICK = {
    ("gdumb_split_mnist", "gdumb"): ["seeds=1", "scenario.tasks=1"],
    ("mir_mnist", "mir (split)"): ["seeds=3"],
}
SAMPLE_TEST_DIGITS = 1000


@dataclass
class Check:
    strategy: str
    name: str
    expected: str = ""
    ours: str = ""
    seeds: str = ""
    result: str = NOT_RUN


@dataclass
class Cell:
    path: Path
    label: str
    check: Check


def strategy_of(label: str, method: dict[str, Any], experiment: dict[str, Any]) -> str:
    """The first of a stack."""
    for layer in (method, experiment):
        strategy = layer.get("strategy")
        first = strategy[0] if isinstance(strategy, list) else strategy
        name = first.get("name") if isinstance(first, dict) else first
        if name:
            return str(name)
    return label


def cells_of(path: Path) -> list[Cell]:
    """The methods that have a published figure. A file's comment says if it needs a GPU."""
    text = path.read_text()
    experiment, cells = yaml.safe_load(text), []
    for label, method in experiment.get("compare", {}).items():
        published = (method or {}).get("published", {})
        if "accuracy" not in published:
            continue
        strategy = strategy_of(label, method, experiment)
        figures = (f"{published[key]:.2f}" for key in ("accuracy", "deviation") if key in published)
        name = path.stem if label == strategy else f"{path.stem}: {label}"
        result = NEEDS_GPU if NEEDS_GPU in text else NOT_RUN
        cells.append(Cell(path, label, Check(strategy, name, " ± ".join(figures), result=result)))
    return cells


def comparisons() -> list[Check]:
    """From the script's text, as importing it takes PyTorch."""
    (listed,) = re.findall(r"(?ms)^COMPARISONS = \[(.*?)^\]", STEP_BY_STEP.read_text())
    return [Check(name, "step by step") for name in re.findall(r"\bcompare_(\w+)", listed)]


def output_of(*command: Any) -> str:
    """An error, such as missing data, fails only the checks that the output lacks. A signal stops all."""
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode not in (0, 1, 2):
        sys.exit(f"Stopped in: {' '.join(done.args)}")
    return done.stdout


def run_cells(clrun: Path, cells: Sequence[Cell], words: Sequence[Any], unjudged: str = FAILED) -> None:
    """Cells of one file. The figures and the verdicts are those of clrun's last table."""
    output = output_of(clrun, cells[0].path, "--only", ",".join(cell.label for cell in cells), *words)
    rows = {row[0]: row for row in (re.split(r" {2,}", line) for line in output.splitlines())}
    for cell in cells:
        check = cell.check
        check.result = FAILED
        if cell.label in rows:
            _, check.ours, *_, check.seeds, _, verdict = rows[cell.label]
            if check.seeds.isdigit():  # and not "4 of 5"
                check.result = {"yes": PASSED, "no": MISSED}.get(verdict, unjudged)


def run_on_sample(clrun: Path, cell: Cell, words: Sequence[Any]) -> None:
    """clrun gives no verdict on other data. Ours widens its 1.5 points by two standard errors of the test."""
    check, overrides = cell.check, QUICK[cell.path.stem, cell.label]
    run_cells(clrun, [cell], ["dataset.name=mnist_sample", *overrides, *words], unjudged=MISSED)
    check.name += ", on the sample"
    if check.result != FAILED:
        ours, published = (float(figure.split()[0]) for figure in (check.ours, check.expected))
        tolerance = 1.5 + 2 * math.sqrt(published * (100 - published) / SAMPLE_TEST_DIGITS)
        check.result = PASSED if abs(ours - published) <= tolerance else MISSED


def run_comparisons(build: Path, checks: Sequence[Check]) -> None:
    names = [check.strategy for check in checks]
    output = output_of(sys.executable, "-B", STEP_BY_STEP, build, "--json", "--only", *names)
    found = {line["strategy"]: line for line in map(json.loads, output.splitlines())}
    for check in checks:
        line = found.get(check.strategy, {})
        check.result = PASSED if line.get("verdict") == "agrees" else FAILED
        check.ours = "" if line.get("largest") is None else f"{line['largest']:.0e}"


def print_table(checks: Sequence[Check]) -> None:
    rows = [("Strategy", "Check", "Seeds", "Ours", "Published", "Result")]
    rows += [(c.strategy, c.name, c.seeds, c.ours, c.expected, c.result) for c in checks]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")


def faults_of(strategy: str, checks: Sequence[Check]) -> list[str]:
    results = {check.result for check in checks if check.strategy == strategy} - {NEEDS_GPU}
    if not results:
        return [f"{strategy} has no check that a CPU can run"]
    if FAILED in results:
        return [f"{strategy} fails a check"]
    return [f"{strategy} passes no check"] if MISSED in results and PASSED not in results else []


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options, such as --jobs, go to clrun.", allow_abbrev=False
    )
    parser.add_argument("build", type=Path, help="the folder that holds clrun")
    parser.add_argument("--quick", action="store_true", help="run only what the built-in digits can")
    parser.add_argument("--only", nargs="+", metavar="STRATEGY", help="check only these")
    parser.add_argument("--papers", type=Path, default=BENCH.parent / "experiments/papers", help="the files")
    parser.add_argument("--db", type=Path, help="the results; by default reproduce.db in the build folder")
    return parser.parse_known_args()


def main() -> int:
    arguments, words = parse_arguments()
    clrun = arguments.build.resolve() / "clrun"
    words += ["--db", str(arguments.db or arguments.build / "reproduce.db")]
    listing = subprocess.check_output([clrun, "list", "strategies"], encoding="utf-8")
    strategies = arguments.only or [line.split()[0] for line in listing.splitlines()]
    cells = [cell for path in sorted(arguments.papers.glob("*.yaml")) for cell in cells_of(path)]
    cells = [cell for cell in cells if cell.check.strategy in strategies]
    compared = [check for check in comparisons() if check.strategy in strategies]

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches clrun too, which needs time to save
    if arguments.quick:
        for cell in cells:
            if (cell.path.stem, cell.label) in QUICK:
                run_on_sample(clrun, cell, words)
    else:
        if compared:
            run_comparisons(arguments.build, compared)
        for path in sorted({cell.path for cell in cells if cell.check.result != NEEDS_GPU}):
            run_cells(clrun, [cell for cell in cells if cell.path == path], words)

    checks = [cell.check for cell in cells] + compared
    unchecked = set(strategies) - {check.strategy for check in checks}
    rows = checks + [Check(strategy, "none", result=FAILED) for strategy in unchecked]
    print_table(sorted(rows, key=lambda check: check.strategy))
    faults = [fault for strategy in strategies for fault in faults_of(strategy, checks)]
    for fault in faults:
        print(f"Error: {fault}.", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())

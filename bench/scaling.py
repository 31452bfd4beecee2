"""Shows how cost grows with layers, heads, tasks and buffers. Use an idle machine."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from timing import Clrun, measure, medians, print_header, print_row

ROUNDS = 5
STEP = "SELECT 1e6 * sum(train_seconds) / sum(steps) FROM tasks WHERE task > 1"


def synthetic(width: int, train: int, classes: int = 10, test: int = 100) -> dict[str, Any]:
    return {"name": "synthetic", "shape": [width], "classes": classes, "train": train, "test": test}


def in_turn(clrun: Clrun, experiments: list[dict[str, Any]], *queries: str) -> list[list[float]]:
    """Each experiment's median seconds, megabytes and answers to the queries."""
    rounds = [[[*clrun.run(e)[:2], *map(clrun.value, queries)] for e in experiments] for _ in range(ROUNDS)]
    return [medians(figures) for figures in zip(*rounds)]


def layers(clrun: Clrun) -> None:
    print_header("Dense layer, 10 steps of 32", "Weights", "Whole run", "Peak memory")
    sizes = [(200, 800), (100, 4800), (800, 3200), (1600, 6400), (3200, 12800)]
    experiments = [
        {
            "dataset": synthetic(inputs, 320),
            "scenario": {"tasks": 1},
            "model": {"hidden": [width]},
            "train": {"batch": 32},
        }
        for inputs, width in sizes
    ]
    for (inputs, width), (seconds, megabytes) in zip(sizes, in_turn(clrun, experiments)):
        print_row(f"{inputs} to {width}", f"{inputs * width:,}", f"{seconds:.3f} s", f"{megabytes:.0f} MB")


def heads(clrun: Clrun) -> None:
    print_header("Task heads, with Adam", "A step")
    counts = [10, 1076]
    experiments = [
        {
            "dataset": synthetic(64, 10760 * 4, 2 * count, 2 * count),
            "scenario": {"tasks": count, "setting": "task"},
            "model": {"hidden": [100, 100]},
            "optimizer": "adam",
            "train": {"batch": 10},
            "evaluate": {"when": "final"},
        }
        for count in counts
    ]
    for count, (_, _, step) in zip(counts, in_turn(clrun, experiments, STEP)):
        print_row(f"{count:,}", f"{step:.1f} µs")


def tasks(clrun: Clrun) -> None:
    print_header(
        "Tasks of 10, with 500 kept by class", "Whole run", "Peak memory", "Tasks 101 to 600", "The last 500"
    )
    counts = [3000, 6000, 12000]
    experiments = [
        {
            "dataset": synthetic(16, 10 * count),
            "scenario": {"name": "instances", "tasks": count},
            "model": {"hidden": [100, 100]},
            "train": {"batch": 10},
            "evaluate": {"when": "final"},
            "strategy": {"name": "replay", "buffer": {"size": 500, "group_by": "class"}},
        }
        for count in counts
    ]
    mean = "SELECT 1e6 * avg(train_seconds + update_seconds) FROM tasks WHERE task "
    queries = mean + "BETWEEN 101 AND 600", mean + "> (SELECT max(task) - 500 FROM tasks)"
    for count, (seconds, megabytes, early, late) in zip(counts, in_turn(clrun, experiments, *queries)):
        print_row(
            f"{count:,}",
            f"{seconds:.2f} s",
            f"{megabytes:.1f} MB",
            f"{early:.0f} µs each",
            f"{late:.0f} µs each",
        )


def buffers(clrun: Clrun) -> None:
    print_header("Buffer", "A step", "With an update in each", "An update by a task of its size")
    sizes = [2000, 20000, 200000]

    def experiment(size: int, train: int, update: str) -> dict[str, Any]:
        return {
            "dataset": synthetic(16, train),
            "scenario": {"name": "instances", "tasks": 2},
            "model": {"hidden": [100, 100]},
            "train": {"batch": 32},
            "strategy": {
                "name": "replay",
                "buffer": {"size": size, "group_by": "class", "select": "reservoir", "update": update},
            },
        }

    plain, stepwise = (
        in_turn(clrun, [experiment(size, 400000, update) for size in sizes], STEP)
        for update in ("task", "step")
    )
    updates = in_turn(
        clrun,
        [experiment(size, 2 * size, "task") for size in sizes],
        "SELECT 1e3 * update_seconds FROM tasks WHERE task = 2",
    )
    for size, a, b, c in zip(sizes, plain, stepwise, updates):
        print_row(f"{size:,}", f"{a[2]:.1f} µs", f"{b[2]:.1f} µs", f"{c[2]:.2f} ms")


def gradient_checks(clrun: Clrun) -> None:
    print_header("Gradient check of tanh, 32 x 32", "One coordinate at a time", "Ratio")
    together, singly = map(
        float, measure([clrun.build / "time_primitives", "check"], clrun.folder).output.split()
    )
    print_row(f"{together:.3f} ms", f"{singly:.1f} ms", f"{singly / together:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that `make bench` builds in")
    with tempfile.TemporaryDirectory() as scratch:
        for case in layers, heads, tasks, buffers, gradient_checks:
            case(Clrun(parser.parse_args().build, Path(scratch)))

"""Checks la_maml and podnet against PyTorch, on the same batches and draws. Exits with 1 if they differ."""

import argparse
import sqlite3
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peers.la_maml import LaMaml
from peers.podnet import Podnet
from timing import BENCH, Clrun
from torch import nn

TOLERANCE = 1e-4
TASKS, EPOCHS, BATCH = 3, 2, 12
CLASSES, EXAMPLES, SHAPE = 2 * TASKS, 18, (6, 5, 2)  # examples of each class
SGD = {"lr": 0.02, "momentum": 0.9, "weight_decay": 5e-4}


def examples(count: int, seed: int) -> tuple[Any, Any]:
    """So many of each class, with their channels last."""
    centres = np.random.default_rng(0).normal(size=(CLASSES, *SHAPE))
    y = np.arange(count * CLASSES) % CLASSES
    return (centres[y] + np.random.default_rng(seed).normal(size=(len(y), *SHAPE))).astype(np.float32), y


class Run:
    """What clrun did."""

    def __init__(self, clrun: Clrun, strategy: dict[str, Any], **settings: Any) -> None:
        (x_train, y_train), (x_test, y_test) = examples(EXAMPLES, 1), examples(100, 2)
        np.savez(clrun.folder / "data.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
        record = clrun.folder / "record.txt"
        record.unlink(missing_ok=True)
        common = {
            "modules": [str(BENCH / "record_passes.c"), str(BENCH / "record_podnet.c")],
            "dataset": {"name": "npz", "path": "data.npz", "standardize": False},
            "scenario": {"name": "split", "tasks": TASKS},
            "train": {"batch": BATCH, "epochs": EPOCHS, "log_every": 1},
        }
        clrun.run({**common, **settings, "strategy": [strategy, "record_passes"]})
        self.records: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for kind, name, rows, *values in map(str.split, record.read_text().splitlines()):
            self.records[kind][name].append(torch.tensor(list(map(float, values))).view(int(rows), -1))
        self.passes = [(x, y.argmax(1)) for x, y in zip(*self.records["pass"].values())]
        with closing(sqlite3.connect(clrun.folder / "results.db")) as database:
            self.steps = database.execute(
                "SELECT task, value FROM metrics WHERE name = 'loss' ORDER BY step"
            ).fetchall()
            self.correct = dict(
                database.execute(
                    "SELECT after_task, sum(correct) FROM accuracy WHERE task <= after_task GROUP BY 1"
                )
            )

    def weights(self, step: int) -> dict[str, Any]:
        """After so many steps."""
        return {name: history[step] for name, history in self.records["weights"].items()}


class Differences:
    def __init__(self) -> None:
        self.found: dict[str, list[Any]] = defaultdict(list)

    def note(self, what: str, ours: Any, theirs: Any) -> None:
        self.found[what].append((torch.as_tensor(ours) - theirs).detach().abs().max().float())

    def report(self) -> bool:
        worst = {what: float(torch.stack(sizes).max()) for what, sizes in self.found.items()}
        for what, size in worst.items():
            print(f"{'ok  ' if size <= TOLERANCE else 'FAIL'} {what}: the largest difference is {size:.1e}")
        return all(size <= TOLERANCE for size in worst.values())


def compare_la_maml(clrun: Clrun, differences: Differences) -> None:
    """With a low limit and fast rates, so that gradients are clipped and some rates fall below 0."""
    inner_steps, glances, rate, lr, clip = 3, 2, 0.1, 2.0, 0.5
    options = {"inner_steps": inner_steps, "glances": glances, "rate": rate, "clip": clip}
    strategy = {"name": "la_maml", "buffer": {"size": 20}, "optimizer": {"lr": lr}, **options}
    run = Run(clrun, strategy, model={"hidden": [8]}, optimizer={"lr": rate})
    peer, passes = LaMaml(list(run.weights(0).values()), rate, lr, clip), iter(run.passes)
    for step, (task, loss) in enumerate(run.steps, 1):
        losses = []
        for _ in range(glances):
            batches = [next(passes) for _ in range(2 * inner_steps)]  # inner and outer, in turn
            losses.append(peer.glance(batches[::2], batches[1], 2 * task))
        differences.note("la_maml, each step's loss", loss, sum(losses) / glances)
        for ours, theirs in zip(run.weights(step).values(), peer.weights):
            differences.note("la_maml, the weights after it", ours, theirs)
    rates = torch.cat([a.detach().flatten() for a in peer.rates])
    print(
        f"la_maml took {len(run.steps)} steps, and its rates ended in [{rates.min():.3f}, {rates.max():.3f}]"
    )


class Body(nn.Module):  # type: ignore[misc]
    """Two stages, with the names that a convnet has."""

    def __init__(self) -> None:
        super().__init__()
        first, second = nn.Conv2d(2, 4, 3, 1, 1, bias=False), nn.Conv2d(4, 8, 3, 2, 1, bias=False)
        self.layers = nn.Sequential(first, nn.BatchNorm2d(4), nn.ReLU(), second, nn.BatchNorm2d(8), nn.ReLU())

    def forward(self, x: Any) -> Any:
        first = self.layers[:3](x.view(-1, *SHAPE).movedim(-1, 1))
        second = self.layers[3:](first)
        return [first, second], second.mean((2, 3))

    def paired_with(self, weights: dict[str, Any]) -> list[tuple[Any, Any]]:
        """Each of clrun's parameters and statistics, beside a view of this one's in the same order."""
        views = {name: w.permute(2, 3, 1, 0) if w.dim() == 4 else w for name, w in self.state_dict().items()}
        return [(weights[name].view(w.shape), w) for name, w in views.items() if w.is_floating_point()]


def compare_podnet(clrun: Clrun, differences: Differences) -> None:
    size, layers = 24, []
    for filters, stride in (4, 1), (8, 2):
        conv = {"filters": filters, "kernel": 3, "stride": stride, "padding": 1, "bias": False}
        layers += [{"conv": conv}, "batch_norm", "relu"]
    model = {"name": "convnet", "layers": [*layers, "global_pool"]}
    strategy = {"name": "podnet", "buffer": {"size": size}, "spatial": 5, "scale": 1, "sites": "*.activation"}
    run = Run(clrun, strategy, model=model, optimizer={**SGD, "reset": True})
    peer = Podnet(Body(), SGD, size)
    for ours, theirs in peer.body.paired_with(run.weights(0)):
        theirs.copy_(ours)
    x_train, y_train, x_test, y_test = map(torch.from_numpy, (*examples(EXAMPLES, 1), *examples(100, 2)))
    for task, draws in enumerate(run.records["draw"]["proxies"], 1):
        peer.begin_task(draws.view(2, 10, -1) / (3 * draws.shape[1]) ** 0.5)
        steps = [i for i, (number, _) in enumerate(run.steps) if number == task]
        for i in steps:
            differences.note("podnet, each step's loss", run.steps[i][1], peer.step(*run.passes[i]))
            for ours, theirs in peer.body.paired_with(run.weights(i + 1)):
                differences.note("podnet, the weights and statistics after it", ours, theirs)
        x, y = (torch.cat(column) for column in zip(*(run.passes[i] for i in steps)))
        for label, stored in enumerate(peer.exemplars):
            differences.note(
                "podnet, the exemplars", x[y == label].unique(dim=0), stored.flatten(1).unique(dim=0)
            )
        peer.end_task([x_train[y_train == label] for label in (2 * task - 2, 2 * task - 1)])
        correct = (peer.predict(x_test) == y_test).sum()
        differences.note("podnet, the number of correct predictions", run.correct[task], correct)
    print(f"podnet took {len(run.steps)} steps, and ended with {correct} of {len(y_test)} correct")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds clrun")
    arguments, result = parser.parse_args(), Differences()
    with tempfile.TemporaryDirectory() as scratch:
        for compare in compare_la_maml, compare_podnet:
            compare(Clrun(arguments.build, Path(scratch)), result)
    sys.exit(not result.report())

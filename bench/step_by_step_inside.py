"""The comparisons of hat, lucir and der_expand."""

from typing import Any

import small_convnet
import torch
from peers.exemplars import DerExpand, Lucir
from peers.hat import Hat
from recording import BATCH, EPOCHS, SHAPE, TASKS, Differences, Run
from timing import Clrun

SGD = {"lr": 0.02, "momentum": 0.9, "weight_decay": 5e-4}
EXEMPLARS = 24


def compare_hat(clrun: Clrun, differences: Differences) -> None:
    """With the paper's slope, and with one so low that gates stay partly open."""
    layers = [{"conv": {"filters": 6, "kernel": 3, "padding": 1}}, "relu", "max_pool"]
    model = {"name": "convnet", "layers": [*layers, {"dense": {"width": 12}}, "relu"]}
    scenario = {"name": "split", "tasks": TASKS, "setting": "task"}
    for slope in 400, 4:
        settings: dict[str, Any] = {"model": model, "scenario": scenario, "optimizer": {"lr": 0.05}}
        run = Run(
            clrun,
            {"name": "hat", "sparsity": 0.75, "slope": slope},
            spy=True,
            passes=False,
            count=3 * BATCH,
            **settings,
        )
        kernel, kernel_bias, weight, bias, *heads = run.weights(0).values()
        peer = Hat([kernel.view(3, 3, SHAPE[-1], -1), kernel_bias[0], weight, bias[0]], 0.05, 0.75, slope)
        for task, embedding in enumerate(run.draws["clr_normal"], 1):
            peer.begin_task(heads[2 * task - 2 : 2 * task], embedding[0])
            each = len(run.steps_of(task)) // EPOCHS
            for done, i in enumerate(run.steps_of(task)):
                x, y = run.batches[i]
                loss = peer.step(x.view(-1, *SHAPE), y, done % each / each)
                differences.note("hat, each step's loss", run.steps[i][1], loss)
                theirs = [*peer.body, *(w for head in peer.heads for w in head)]
                differences.note_weights(
                    "hat, the weights after it", run.weights(i + 1), dict(zip(run.weights(0), theirs))
                )
            peer.end_task()
            differences.note("hat, the gates", run.state(task)["learnt_gates"][0], torch.stack(peer.gates))
            for tested, (x, scores) in enumerate(zip(*(column.chunk(task) for column in run.scores(task)))):
                logits = peer.logits(x.view(-1, *SHAPE), tested, peer.gates[tested])
                differences.note("hat, the tests' scores", scores, logits)
        print(
            f"hat took {len(run.steps)} steps at slope {slope}, and used {peer.used.mean():.0%} of the units"
        )


def recorded(clrun: Clrun, strategy: dict[str, Any]) -> tuple[Run, Any]:
    """Also gives a body that starts as the run's did."""
    strategy = strategy | {"buffer": {"size": EXEMPLARS}}
    run = Run(
        clrun, strategy, spy=True, passes=False, model=small_convnet.MODEL, optimizer={**SGD, "reset": True}
    )
    return run, small_convnet.Body(run.weights(0))


def new_classes(run: Run, task: int) -> list[Any]:
    x, y = run.train
    return [x[y == label] for label in (2 * task - 2, 2 * task - 1)]


def follow_task(name: str, run: Run, peer: Any, task: int, differences: Differences) -> None:
    for i in run.steps_of(task):
        differences.note(f"{name}, each step's loss", run.steps[i][1], peer.step(*run.batches[i]))
        for ours, theirs in peer.body.paired_with(run.weights(i + 1)):
            differences.note(f"{name}, the weights and statistics after it", ours, theirs)
    x, y = (torch.cat(column) for column in zip(*(run.batches[i] for i in run.steps_of(task))))
    for label, stored in enumerate(peer.exemplars):
        differences.note(
            f"{name}, the exemplars", x[y == label].unique(dim=0), stored.flatten(1).unique(dim=0)
        )
    peer.end_task(new_classes(run, task))


def compare_lucir(clrun: Clrun, differences: Differences) -> None:
    """With one negative, as a task has only two classes."""
    run, body = recorded(clrun, {"name": "lucir", "negatives": 1, "scale": 1})
    peer, (draws,) = Lucir(body, SGD, EXEMPLARS, 1), run.draws["clr_normal"]
    for task in range(1, TASKS + 1):
        peer.begin_task(
            peer.imprinted(new_classes(run, task)) if task > 1 else draws / (3 * draws.shape[1]) ** 0.5
        )
        follow_task("lucir", run, peer, task, differences)
        x, scores = run.scores(task)
        differences.note("lucir, the tests' scores", scores, peer.logits(x))
    print(f"lucir took {len(run.steps)} steps, and its scale ended at {peer.scale.item():.3f}")


def compare_der_expand(clrun: Clrun, differences: Differences) -> None:
    steps = 30
    run, body = recorded(clrun, {"name": "der_expand", "steps": steps})
    peer, draws = DerExpand(body, SGD, EXEMPLARS), (w / len(w) ** 0.5 for w in run.draws["clr_normal"])
    for task in range(1, TASKS + 1):
        peer.begin_task(next(draws), next(draws)[:, [0, -2, -1]])
        follow_task("der_expand", run, peer, task, differences)
        if task > 1:
            peer.balance_head(steps)
        x, scores = run.scores(task)
        differences.note("der_expand, the tests' scores", scores, peer.logits(x))
    print(f"der_expand took {len(run.steps)} steps, and ended with {len(peer.head)} features")

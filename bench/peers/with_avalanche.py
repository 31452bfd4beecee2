"""A workload in Avalanche, with its own benchmarks and strategies, and no logging.

usage: python -m peers.with_avalanche FOLDER WORKLOAD THREADS. FOLDER/MNIST/raw holds the unpacked files.
"""

import sys
from typing import Any

import torch
from avalanche.benchmarks import classic
from avalanche.evaluation.metrics import StreamAccuracy
from avalanche.training import AGEM, ICaRL, Replay
from avalanche.training.plugins import EvaluationPlugin
from torch import nn

from peers.workloads import BUFFER, WORKLOADS, Workload


def strategy_for(work: Workload, tasks: int) -> Any:
    body = nn.Sequential(
        nn.Flatten(), nn.Linear(784, work.hidden), nn.ReLU(), nn.Linear(work.hidden, work.hidden), nn.ReLU()
    )
    head = nn.Linear(work.hidden, 10)
    whole = nn.Sequential(body, head)
    # Its iCaRL loss is a mean over the ten outputs, and clrun's a sum.
    rate = work.rate * (10 if work.method == "icarl" else 1)
    shared: dict[str, Any] = {
        "optimizer": torch.optim.SGD(whole.parameters(), rate),
        "train_mb_size": work.batch,
        "eval_mb_size": 1000,
        "evaluator": EvaluationPlugin(StreamAccuracy(), loggers=[]),
    }
    if work.method == "icarl":
        return ICaRL(
            feature_extractor=body,
            classifier=head,
            memory_size=BUFFER,
            buffer_transform=None,
            fixed_memory=True,
            **shared,
        )
    shared.update(model=whole, criterion=nn.CrossEntropyLoss())
    if work.method == "agem":
        return AGEM(patterns_per_exp=BUFFER // tasks, sample_size=work.batch, **shared)
    return Replay(mem_size=BUFFER, **shared)


def main(folder: str, work: Workload) -> float:
    if work.split:
        benchmark = classic.SplitMNIST(5, shuffle=False, dataset_root=folder)
    else:
        benchmark = classic.PermutedMNIST(10, seed=0, dataset_root=folder)
    strategy = strategy_for(work, len(benchmark.train_stream))
    for experience in benchmark.train_stream:
        strategy.train(experience)
        (accuracy,) = strategy.eval(benchmark.test_stream).values()
    return float(accuracy)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(int(sys.argv[3]))
    print(main(sys.argv[1], WORKLOADS[sys.argv[2]]))

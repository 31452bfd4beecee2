"""Times a workload of check_device.py in PyTorch, with a line for each precision as soon as it is known.

usage: python -m peers.at_precisions DEVICE PRECISION,... mlp FOLDER WORKLOAD THREADS
       python -m peers.at_precisions DEVICE PRECISION,... conv|features|prompts WIDTH BATCH STEPS
After the precision, a line has an MLP's seconds and accuracy, or else a step's mean milliseconds.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from peers import prompted_vit, resnet, with_pytorch
from peers.workloads import WORKLOADS

STEPS = {
    "conv": resnet.training_step,
    "features": prompted_vit.features_step,
    "prompts": prompted_vit.prompt_step,
}
WARM_UP_STEPS = 5


def mean_ms(step: Callable[[], Any], steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        result = step()
    result.item()  # waits for the device
    return 1e3 * (time.perf_counter() - start) / steps


def measure(device: str, kind: str, words: list[str]) -> tuple[float, ...]:
    torch.manual_seed(0)
    if kind == "mlp":
        folder, name, threads = words
        torch.set_num_threads(int(threads))
        return with_pytorch.main(folder, WORKLOADS[name], device)
    width, batch, steps = map(int, words)
    step = STEPS[kind](width, batch, device)
    mean_ms(step, min(steps, WARM_UP_STEPS))
    return (mean_ms(step, steps),)


def main(device: str, precisions: str, kind: str, *words: str) -> None:
    torch.backends.cudnn.benchmark = True
    for precision in precisions.split(","):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
        # With its cache, autocast would go on using the first step's weights.
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False):
            print(precision, *measure(device, kind, list(words)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

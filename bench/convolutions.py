"""Times ResNet-18's training step, and single convolutions, beside PyTorch. Run it on an idle machine."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from peers.resnet import training_step
from timing import Clrun, medians, print_header, print_row, resnet_settings
from torch import nn

# (batch, channels, [depth,] height, width), and each layer's (kernel, filters, groups).
Layers = list[tuple[int, int, int]]
CONVOLUTIONS: list[tuple[str, tuple[int, ...], Layers]] = [
    ("plain", (1, 256, 28, 28), [(2, 256, 1)]),
    ("plain", (256, 1, 28, 28), [(2, 256, 1)]),
    ("plain", (16, 16, 28, 28), [(2, 256, 1)]),
    ("plain", (256, 16, 28, 28), [(2, 256, 1)]),
    ("plain", (4096, 1, 28, 28), [(2, 256, 1)]),
    ("plain", (1, 1, 1000, 1000), [(2, 1, 1)]),
    ("depthwise", (16, 16, 28, 28), [(2, 16, 16)]),
    ("depthwise", (16, 16, 28, 28), [(2, 256, 16)]),
    ("separable", (16, 16, 28, 28), [(2, 16, 16), (1, 256, 1)]),
    ("3-D", (16, 16, 28, 28, 28), [(2, 256, 1)]),
]


def median_ms(work: Callable[[], Any], device: str, seconds: float) -> float:
    times: list[float] = []
    while len(times) < 6 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def clrun_step(clrun: Clrun, width: int, batch: int, device: str, recompute: bool) -> tuple[float, float]:
    """The mean milliseconds of a step, and the process's peak memory in MB."""
    settings = resnet_settings(width, batch, 200 if width < 64 else 25)
    cost = clrun.run(settings, f"train.recompute={recompute}", "--device", device)
    return clrun.value("SELECT 1e3 * train_seconds / steps FROM summary"), cost.megabytes


def time_steps(clrun: Clrun, device: str, rounds: int) -> None:
    print_header("Width, batch", "clrun", "PyTorch", "Ratio", "With `recompute`", "Peak memory without, with")
    for width, batch in (20, 20), (64, 64):
        ours, memory, slower, less, theirs = medians(
            [
                (
                    *clrun_step(clrun, width, batch, device, False),
                    *clrun_step(clrun, width, batch, device, True),
                    median_ms(training_step(width, batch, device), device, 5),
                )
                for _ in range(rounds)
            ]
        )
        figures = (
            f"{ours:.1f} ms",
            f"{theirs:.1f} ms",
            f"{theirs / ours:.2f}",
            f"{slower / ours:.2f} times as long",
        )
        print_row(f"{width}, {batch}", *figures, f"{memory:.0f} MB, {less:.0f} MB")


def torch_convolution_ms(
    shape: tuple[int, ...], layers: Layers, device: str, last: bool
) -> tuple[float, float]:
    kind, layout = (
        (nn.Conv3d, torch.channels_last_3d) if len(shape) == 5 else (nn.Conv2d, torch.channels_last)
    )
    net, channels = nn.Sequential(), shape[1]
    for kernel, filters, groups in layers:
        net.append(kind(channels, filters, kernel, groups=groups, bias=False))
        channels = filters
    layout = layout if last else torch.contiguous_format
    net = net.to(device, memory_format=layout)
    x = torch.randn(shape).to(device, memory_format=layout).requires_grad_()
    gradient = torch.ones_like(net(x))
    return (
        median_ms(lambda: net(x), device, 1),
        median_ms(lambda: torch.autograd.grad(net(x), [x, *net.parameters()], gradient), device, 1),
    )


def time_convolutions(clrun: Clrun, device: str) -> None:
    print_header("Input, filters", "Forward", "PyTorch", "Ratio", "With gradients", "PyTorch", "Ratio")
    for name, shape, layers in CONVOLUTIONS:
        sizes = shape if len(shape) == 5 else (*shape[:2], 1, *shape[2:])
        words = [str(n) for n in (*sizes, *(n for layer in layers for n in layer))]
        ours = map(float, subprocess.check_output([clrun.build / "time_convolution", device, *words]).split())
        theirs = map(min, zip(*(torch_convolution_ms(shape, layers, device, last) for last in (False, True))))
        cells = (cell for a, b in zip(ours, theirs) for cell in (f"{a:.4g}", f"{b:.4g}", f"{b / a:.1f}"))
        print_row(f"{shape}, {layers[-1][1]}{'' if name == 'plain' else ', ' + name}", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that `make bench` builds in")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", choices=["steps", "layers"], help="one of the two tables")
    parser.add_argument("--rounds", type=int, default=3, help="pairs of timings of each step")
    arguments = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    with tempfile.TemporaryDirectory() as scratch:
        program = Clrun(arguments.build, Path(scratch))
        if arguments.only != "layers":
            time_steps(program, arguments.device, arguments.rounds)
        if arguments.only != "steps":
            time_convolutions(program, arguments.device)

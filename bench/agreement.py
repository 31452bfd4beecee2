"""Checks clrun's networks against PyTorch's, on the same weights and batches. Exits with 1 if they differ."""

import argparse
import copy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from peers.resnet import small_resnet
from safetensors.torch import load_file, save_file
from timing import BENCH, Clrun
from torch import nn

TOLERANCE = 1e-3
# At higher rates, five steps magnify rounding past the tolerance, even between PyTorch's own two precisions.
SGD = {"lr": 0.001, "momentum": 0.9, "weight_decay": 5e-4}


def distance(first: Any, second: Any) -> float:
    return float(torch.stack([(a - b).abs().max() for a, b in zip(first, second)]).max().detach())


def resized_by_pillow(images: Any, side: int) -> Any:
    """As clrun resizes 8-bit images, rounding after each pass."""
    convert = torchvision.transforms.functional
    pictures = map(convert.to_pil_image, (255 * images).round().byte())
    return torch.stack([convert.to_tensor(convert.resize(picture, [side, side])) for picture in pictures])


def train(net: Any, steps: list[Any]) -> list[Any]:
    """Returns the logits before each step."""
    optimizer = torch.optim.SGD(net.parameters(), **SGD)
    logits = []
    for x, y, _ in steps:
        logits.append(net.eval()(x).detach())
        optimizer.zero_grad()
        nn.functional.cross_entropy(net.train()(x), y).backward()
        optimizer.step()
    return logits


class Comparison:
    def __init__(self, clrun: Clrun, device: str) -> None:
        self.clrun, self.device, self.folder = clrun, device, clrun.folder
        self.failed = False

    def report(self, what: str, ours: Any, theirs: Any, tolerance: float = TOLERANCE) -> None:
        worst = distance(ours, theirs)
        self.failed |= not worst <= tolerance
        print(f"{'ok  ' if worst <= tolerance else 'FAIL'} {what}: the largest difference is {worst:.1e}")

    def steps(
        self, model: dict[str, Any], shape: list[int], classes: int, batch: int, count: int
    ) -> list[Any]:
        """Trains in clrun. Returns each step's inputs (channels first), labels and earlier logits."""
        rng = np.random.default_rng(0)
        examples = max(2 * classes, batch * count)
        x, y = rng.integers(256, size=(examples, *shape), dtype=np.uint8), np.arange(examples) % classes
        np.savez(self.folder / "data.npz", x_train=x, y_train=y, x_test=x[:2], y_test=y[:2])
        settings = {
            "dataset": {"name": "npz", "path": "data.npz"},
            "scenario": {"name": "split", "tasks": 1},
            "model": model,
            "optimizer": {"name": "sgd", **SGD},
            "train": {"batch": batch, "steps": count, "keep_weights": True},
            "strategy": "record",
        }
        recorded = self.folder / "steps.bin"
        recorded.unlink(missing_ok=True)
        self.clrun.run(settings, "--module", BENCH / "record.c", "--device", self.device)
        sizes = [batch * int(np.prod(shape)), batch * classes, batch * classes]
        steps = torch.from_numpy(np.fromfile(recorded, np.float32)).view(count, -1)
        return [
            (
                x.view(batch, *shape).movedim(-1, 1).contiguous(),
                y.view(batch, -1).argmax(1),
                logits.view(batch, -1),
            )
            for x, y, logits in (step.split(sizes) for step in steps)
        ]

    def pretrained(self, path: str) -> None:
        net = torchvision.models.resnet18().eval()
        normalize = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        for dtype in torch.float32, torch.float16, torch.bfloat16:
            weights = {
                name: w.to(dtype) if w.is_floating_point() else w for name, w in load_file(path).items()
            }
            save_file(weights, self.folder / "start.safetensors")
            net.load_state_dict(weights)
            model = {"name": "resnet18", "stem": "imagenet", "normalize": "imagenet", "resize": 224}
            [(x, _, logits)] = self.steps({**model, "weights": "start.safetensors"}, [40, 56, 3], 1000, 8, 1)
            expected = net(normalize(resized_by_pillow(x, 224))).detach()
            self.report(f"logits of the pre-trained ResNet-18, from {dtype}", logits, expected)

    def training(self, name: str, net: Any, model: dict[str, Any], shape: list[int]) -> None:
        save_file(net.state_dict(), self.folder / "start.safetensors")
        steps = self.steps({**model, "weights": "start.safetensors", "normalize": "none"}, shape, 10, 20, 5)
        start, precise = copy.deepcopy(net), copy.deepcopy(net).double()
        expected = train(net, steps)
        train(precise, [(x.double(), y, logits) for x, y, logits in steps])
        self.report(
            f"{name}, logits before each of five SGD steps", [logits for _, _, logits in steps], expected
        )
        export = [str(self.clrun.build / "clrun"), "export", "1", "-o", "end.safetensors"]
        subprocess.run(export, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        exported = load_file(self.folder / "end.safetensors")
        trained = [net.state_dict()[key].clone() for key in exported]
        moved, rounding = (distance(net.parameters(), other.parameters()) for other in (start, precise))
        net.load_state_dict(exported)
        tolerance = min(TOLERANCE, moved / 5)  # so that standing still cannot pass
        self.report(f"{name}, weights and statistics after them", exported.values(), trained, tolerance)
        print(
            f"     (a weight moved by {moved:.1e}; PyTorch is {rounding:.1e} from itself in double precision)"
        )


def sequential(features: int, *layers: Any) -> Any:
    """With the names that a convnet has."""
    net = nn.Sequential()
    net.add_module("layers", nn.Sequential(*layers))
    net.add_module("heads", nn.Sequential(nn.Linear(features, 10)))
    return net


def compare_all(comparison: Comparison) -> None:
    torch.manual_seed(0)
    comparison.pretrained(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    comparison.training(
        "reduced ResNet-18", small_resnet(20, 10), {"name": "resnet18", "width": 20}, [32, 32, 3]
    )
    pairs = [
        (nn.Conv3d(3, 8, (2, 3, 3), padding=1), {"conv": {"filters": 8, "kernel": [2, 3, 3], "padding": 1}}),
        (nn.GroupNorm(2, 8), {"group_norm": {"groups": 2}}),
        (nn.ReLU(), "relu"),
        (nn.MaxPool3d(3, 2, 1), {"max_pool": {"kernel": 3, "stride": 2, "padding": 1}}),
        (
            nn.Conv3d(8, 16, 2, dilation=2, groups=8),
            {"conv": {"filters": 16, "kernel": 2, "dilation": 2, "groups": 8}},
        ),
        (nn.BatchNorm3d(16), "batch_norm"),
        (nn.AvgPool3d(2, padding=1), {"average_pool": {"padding": 1}}),
        (nn.Flatten(), "flatten"),
        (nn.Linear(16 * 2 * 3 * 3, 12), {"dense": {"width": 12}}),
        (nn.LayerNorm(12), "layer_norm"),
    ]
    model = {"name": "convnet", "layers": [ours for _, ours in pairs]}
    comparison.training(
        "3-D convnet", sequential(12, *(theirs for theirs, _ in pairs)), model, [7, 12, 13, 3]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds clrun")
    parser.add_argument("--device", default="cpu", help="clrun's; PyTorch stays on the CPU")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = Comparison(Clrun(arguments.build, Path(scratch)), arguments.device)
        compare_all(result)
    sys.exit(result.failed)

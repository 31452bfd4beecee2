"""What the comparisons with PyTorch share."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

from torch import nn
from torchvision.models.resnet import BasicBlock, ResNet


def small_resnet(width: int, classes: int) -> Any:
    """torchvision's ResNet-18, at another width and with the stem for CIFAR."""
    net = ResNet(BasicBlock, [1, 1, 1, 1])
    net.conv1, net.bn1, net.maxpool = (
        nn.Conv2d(3, width, 3, 1, 1, bias=False),
        nn.BatchNorm2d(width),
        nn.Identity(),
    )
    net.inplanes = width
    for stage in range(4):
        setattr(net, f"layer{stage + 1}", net._make_layer(BasicBlock, width << stage, 2, 2 if stage else 1))
    net.fc = nn.Linear(8 * width, classes)
    return net


def run_clrun(clrun: Path, folder: Path, settings: dict[str, Any], *flags: str) -> None:
    """Runs an experiment in `folder`, with a new database."""
    (folder / "results.db").unlink(missing_ok=True)
    (folder / "experiment.yaml").write_text(json.dumps(settings))
    subprocess.run(
        [clrun, "experiment.yaml", "--quiet", *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )


def query_row(folder: Path, sql: str) -> Any:
    with closing(sqlite3.connect(folder / "results.db")) as database:
        return database.execute(sql).fetchone()

"""The ResNet that the comparisons with PyTorch share."""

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

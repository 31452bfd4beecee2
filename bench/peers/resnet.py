"""The ResNet that the comparisons with PyTorch share."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


def convolution(inputs: int, outputs: int, kernel: int, stride: int) -> Any:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return layer


class Block(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)
        shortcut = [convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Any) -> Any:
        return self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).add_(self.downsample(x)).relu_()


def small_resnet(width: int, classes: int) -> Any:
    """ResNet-18 at any width, with the stem for CIFAR and torchvision's names."""
    parts = OrderedDict(conv1=convolution(3, width, 3, 1), bn1=nn.BatchNorm2d(width), relu=nn.ReLU(True))
    for stage in range(4):
        inputs, outputs = width << max(stage - 1, 0), width << stage
        parts[f"layer{stage + 1}"] = nn.Sequential(Block(inputs, outputs), Block(outputs, outputs))
    parts.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(8 * width, classes))
    return nn.Sequential(parts)


def training_step(width: int, batch: int, device: str) -> Callable[[], Any]:
    """The function returns the loss."""
    net = small_resnet(width, 10).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    x = torch.rand(batch, 3, 32, 32).to(device, memory_format=torch.channels_last)
    y = torch.randint(10, (batch,), device=device)

    def step() -> Any:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step

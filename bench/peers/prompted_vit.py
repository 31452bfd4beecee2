"""A frozen ViT on small stored images, which it resizes, with L2P's prompts. Its weights are random."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from peers.frozen_vit import DEPTH, PATCH, SIDE, Block

POOL, LENGTH, TOP, PULL, CLASSES = 10, 5, 5, 0.1, 4


class FrozenVit(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, PATCH, PATCH)
        self.first = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1 + (SIDE // PATCH) ** 2, width))
        self.blocks = nn.Sequential(*(Block(width) for _ in range(DEPTH)), nn.LayerNorm(width))
        self.requires_grad_(False)

    def tokens(self, images: Any) -> Any:
        x = self.patches(functional.interpolate(images / 255, SIDE, mode="bilinear")).flatten(2).mT
        return torch.cat([self.first.expand(len(x), -1, -1), x], 1) + self.positions

    def forward(self, images: Any) -> Any:
        return self.blocks(self.tokens(images))[:, 0]


def vit_and_images(width: int, batch: int, device: str) -> tuple[Any, Any]:
    with torch.device(device):
        return FrozenVit(width), torch.randint(256, (batch, 3, 32, 32), dtype=torch.uint8)


def features_step(width: int, batch: int, device: str) -> Callable[[], Any]:
    """The function computes a batch's features, and returns one of them."""
    vit, images = vit_and_images(width, batch, device)
    return lambda: vit(images)[0, 0]


def prompt_step(width: int, batch: int, device: str) -> Callable[[], Any]:
    """The function returns the loss. As in clrun, the queries are computed only once."""
    vit, images = vit_and_images(width, batch, device)
    queries, labels = vit(images), torch.randint(CLASSES, (batch,), device=device)
    keys = torch.rand(POOL, width, device=device, requires_grad=True)
    pool = torch.rand(POOL, LENGTH, width, device=device, requires_grad=True)
    head = nn.Linear(width, CLASSES, device=device)
    weights = [keys, pool, *head.parameters()]
    optimizer = torch.optim.Adam(weights, fused=device == "cuda")

    def step() -> Any:
        cosines, chosen = (functional.normalize(queries) @ functional.normalize(keys).T).topk(TOP)
        x = vit.blocks(torch.cat([pool[chosen].flatten(1, 2), vit.tokens(images)], 1))
        loss = functional.cross_entropy(head(x[:, : TOP * LENGTH].mean(1)), labels)
        loss = loss + PULL * (1 - cosines).sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        return loss

    return step

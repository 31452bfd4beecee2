"""First-order La-MAML on dense layers, with automatic gradients for the weights and the rates."""

from typing import Any

import torch
from torch.nn import functional


class LaMaml:
    def __init__(self, weights: list[Any], rate: float, lr: float, clip: float) -> None:
        """`weights` alternates between a layer's [inputs, outputs] and its bias. `lr` is for the rates."""
        self.weights = [w.clone().requires_grad_() for w in weights]
        self.rates = [torch.full_like(w, rate).requires_grad_() for w in weights]
        self.lr, self.clip = lr, clip

    @staticmethod
    def loss(weights: list[Any], x: Any, y: Any, classes: int) -> Any:
        for i in range(0, len(weights), 2):
            x = (x.relu() if i else x) @ weights[i] + weights[i + 1]
        return functional.cross_entropy(x[:, :classes], y)

    def glance(self, pieces: list[tuple[Any, Any]], outer: tuple[Any, Any], classes: int) -> float:
        """One update. Returns the outer loss."""
        ahead, losses = self.weights, []
        for piece in pieces:
            gradients = torch.autograd.grad(self.loss(ahead, *piece, classes), ahead)
            ahead = [w - a * g.clamp(-self.clip, self.clip) for w, a, g in zip(ahead, self.rates, gradients)]
            losses.append(self.loss(ahead, *outer, classes))
        loss = torch.stack(losses).mean()
        loss.backward()
        for group in self.weights, self.rates:
            torch.nn.utils.clip_grad_norm_(group, self.clip)
        with torch.no_grad():
            for w, a in zip(self.weights, self.rates):
                a -= self.lr * a.grad
                w -= a.relu() * w.grad
                w.grad = a.grad = None
        return float(loss.detach())

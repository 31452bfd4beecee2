"""PODNet with the nearest-mean rule, on a body that returns its maps and its features."""

import copy
from typing import Any

import torch
from torch.nn import functional
from torch.nn.functional import normalize


def pooled(maps: Any) -> Any:
    squares = maps.square()
    return normalize(torch.cat([squares.sum(2).flatten(1), squares.sum(3).flatten(1)], 1))


def nca(scores: Any, y: Any) -> Any:
    """In the denominator, the best score stands in for the label's."""
    rivals = scores.scatter(1, y[:, None], scores.max(1, keepdim=True).values)
    return (rivals.logsumexp(1) - scores.gather(1, y[:, None])[:, 0]).mean()


def herd(features: Any, count: int) -> list[int]:
    chosen: list[int] = []
    for k in range(1, count + 1):
        misses = (features.mean(0) - (features[chosen].sum(0) + features) / k).norm(dim=1)
        misses[chosen] = torch.inf
        chosen.append(int(misses.argmin()))
    return chosen


class Podnet:
    def __init__(self, body: Any, sgd: dict[str, float], size: int) -> None:
        self.body, self.sgd, self.size = body, sgd, size
        self.teacher: Any = None
        self.proxies: list[Any] = []  # for each task, [classes, proxies, features]
        self.exemplars: list[Any] = []  # for each class, best first
        self.scale = torch.ones(1, requires_grad=True)

    def begin_task(self, proxies: Any) -> None:
        self.proxies = [old.detach() for old in self.proxies] + [proxies.clone().requires_grad_()]
        self.factor = (sum(map(len, self.proxies)) / len(proxies)) ** 0.5
        self.optimizer = torch.optim.SGD([*self.body.parameters(), self.proxies[-1], self.scale], **self.sgd)

    def step(self, x: Any, y: Any) -> float:
        """Returns the loss."""
        maps, features = self.body.train()(x)
        cosines = torch.einsum("nf,ckf->nck", normalize(features), normalize(torch.cat(self.proxies), dim=2))
        loss = nca(self.scale * (cosines.softmax(2) * cosines).sum(2), y)
        if self.teacher is not None:
            old_maps, old_features = self.teacher(x)
            flat = 1 - functional.cosine_similarity(features, old_features).mean()
            distances = [(pooled(new) - pooled(old)).norm(dim=1) for new, old in zip(maps, old_maps)]
            loss = loss + self.factor * (flat + 5 * torch.stack(distances).mean())
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return float(loss.detach())

    def embed(self, x: Any) -> Any:
        return normalize(self.teacher(x)[1])

    def end_task(self, classes: list[Any]) -> None:
        """Takes the examples of each new class."""
        self.teacher = copy.deepcopy(self.body).eval().requires_grad_(False)
        quota = self.size // (len(self.exemplars) + len(classes))
        self.exemplars = [x[:quota] for x in self.exemplars] + [
            x[herd(self.embed(x), quota)] for x in classes
        ]

    def predict(self, x: Any) -> Any:
        means = normalize(torch.stack([self.embed(stored).mean(0) for stored in self.exemplars]))
        return torch.cdist(self.embed(x), means).argmin(1)

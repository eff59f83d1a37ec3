"""From encoded views to scores, by the examples, with any one fold of them left out."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones import Backbone
from ..backbones.dino import per_patch
from .views import resize

_RIDGE = 0.3  # for each fold: a lone example must be fitted closely
_LIKENESS = 0.1  # the softmax temperature at which patches share their scores
_MOST_VIEWS = 256


@dataclass(frozen=True, eq=False)
class Sample:
    """One view of an example.

    Args:
        encoded: (1, ...).
        masks: (1, K, r, r).
        known: (1, 1, r, r); 0 where the masks say nothing.
        declared: (K,) bool; the classes that the masks speak for.
        fold: samples of one fold are left out together.
    """

    encoded: Tensor
    masks: Tensor
    known: Tensor
    declared: Tensor
    fold: int

    @property
    def weights(self) -> Tensor:
        return self.known * self.declared.to(self.known.device)[:, None, None]


def stack(samples: list[Sample], side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Encoded views, masks and weights, as `Backbone.condition` takes them."""
    masks, weights = (
        torch.cat([getattr(s, name) for s in samples]) for name in ("masks", "weights")
    )
    return torch.cat([s.encoded for s in samples]), resize(masks, side), resize(weights, side)


@dataclass(eq=False)
class RidgeHead:
    """Ridge regression from patch features to mask shares. Only sums are kept of the samples.

    A patch's features tell where in it an edge runs, so each predicts `split` × `split` cells.
    """

    split: int = 1
    sums: dict[tuple[int, tuple[bool, ...]], list[Tensor]] = field(default_factory=dict)
    solutions: dict[int | None, Tensor] = field(default_factory=dict)
    sharing: Tensor | None = None

    def add(self, samples: list[Sample]) -> None:
        for key in dict.fromkeys((s.fold, tuple(s.declared.tolist())) for s in samples):
            group = [s for s in samples if (s.fold, tuple(s.declared.tolist())) == key]
            encoded = torch.cat([s.encoded for s in group])
            masks = torch.cat([s.masks for s in group])
            cells = F.adaptive_avg_pool2d(masks, encoded.shape[1] * self.split)
            y = per_patch(F.pixel_unshuffle(cells, self.split), encoded)
            shares = per_patch(masks, encoded)
            w = per_patch(torch.cat([s.known for s in group]), encoded)
            x = F.pad(encoded.flatten(0, 2), (0, 1), value=1.0).mul_(w.sqrt())
            new = [_gram(x), x.T @ (y * w.sqrt()), torch.stack([shares**2 * w, shares * w]).sum(1)]
            old = self.sums.get(key)
            self.sums[key] = new if old is None else [a + b for a, b in zip(old, new, strict=True)]
        self.solutions.clear()

    def solve(self, without: int | None = None) -> Tensor:
        """(features + 1, K × split²). Classes with the same samples share a factorisation."""
        if without not in self.solutions:
            gram, moment, _ = next(iter(self.sums.values()))
            solution = torch.zeros_like(moment)
            speaking: dict[tuple, list[int]] = {}
            for k in range(moment.shape[1]):
                keys = tuple(
                    key for key in self.sums if key[0] != without and key[1][k // self.split**2]
                )
                speaking.setdefault(keys, []).append(k)
            for keys, classes in speaking.items():
                left = _RIDGE * max(1, len(keys)) * torch.eye(len(gram), device=gram.device)
                right = torch.zeros_like(moment)
                for key in keys:
                    left += self.sums[key][0]
                    right += self.sums[key][1]
                solution[:, classes] = torch.cholesky_solve(right, torch.linalg.cholesky(left))[
                    :, classes
                ]
            self.solutions[without] = solution
        return self.solutions[without]

    def finish(self) -> None:
        """Solve for every fold, and let the sums go."""
        for fold in {None, *(key[0] for key in self.sums)}:
            self.solve(fold)
        # Sharing would wash out a structure that seldom fills a patch: a thin or a tiny one.
        squares, total = torch.stack([sums[2] for sums in self.sums.values()]).sum(0)
        self.sharing = ((squares / total.clamp(min=1e-6) - 0.3) / 0.3).clamp(0, 1)
        self.sums = {}

    def scores(self, backbone: Backbone, encoded: Tensor, without: int | None = None) -> Tensor:
        """(2, K, h, w) for one view: each patch's own score, and that shared among like patches."""
        solution = self.solve(without if self.sums or without in self.solutions else None)
        own = encoded.flatten(0, 2) @ solution[:-1] + solution[-1]
        shared = own
        if self.sharing is not None:
            patches = F.normalize(encoded.flatten(0, 2), dim=1)
            likeness = patches @ patches.T
            means = own.unflatten(1, (-1, self.split**2)).mean(2)
            change = ((likeness / _LIKENESS).softmax(1) @ means - means) * self.sharing
            shared = own + change.repeat_interleave(self.split**2, 1)
        return F.pixel_shuffle(
            torch.stack([own.T, shared.T]).unflatten(2, encoded.shape[1:3]), self.split
        )


@dataclass(eq=False)
class ContextHead:
    """An in-context network's own answer, given the views that are nearest to the query."""

    samples: list[Sample] = field(default_factory=list)

    def add(self, samples: list[Sample]) -> None:
        self.samples += samples

    def finish(self) -> None:
        self.samples = self.samples[:: 1 + len(self.samples) // _MOST_VIEWS]

    def scores(self, backbone: Backbone, encoded: Tensor, without: int | None = None) -> Tensor:
        others = [sample for sample in self.samples if sample.fold != without] or self.samples
        others = sorted(others, key=lambda sample: float(torch.dist(sample.encoded, encoded)))
        context = backbone.condition(*stack(others[: backbone.context_size], backbone.side))
        return backbone.predict(encoded, context).expand(2, -1, -1, -1)


Head = RidgeHead | ContextHead


def _gram(x: Tensor) -> Tensor:
    """xᵀx. NumPy sees that it is symmetric, and takes less than half of torch's time."""
    if not x.is_cpu:
        return x.T @ x
    rows = x.numpy()
    return torch.from_numpy(rows.T @ rows)

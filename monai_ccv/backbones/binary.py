"""A base for models that outline one class at a time, from pictures and their masks."""

from abc import abstractmethod
from typing import Self

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .base import Backbone

_CLASSES_HELD = 2  # beyond these, activations are recomputed, so memory does not grow with classes


class BinaryBackbone(Backbone):
    """Subclasses give `side`, `fingerprint` and `outline`, and may override `encode`.

    Such models cannot be told that a pixel is unknown. So each class is shown only the examples
    that are fully known for it; partly known ones are used when there are no others.
    """

    @abstractmethod
    def outline(self, queries: Tensor, examples: Tensor, masks: Tensor) -> Tensor:
        """One class's scores, (M, 1, h, w) from 0 to 1.

        Args:
            queries: M pictures from `encode`.
            examples: N pictures from `encode`.
            masks: (N, 1, side, side), from 0 to 1.
        """

    def encode(self, images: Tensor) -> Tensor:
        return images

    def condition(
        self, encoded: Tensor, masks: Tensor, weights: Tensor | None = None
    ) -> list[tuple[Tensor, Tensor]]:
        if weights is None:
            return [(encoded, mask) for mask in masks.split(1, dim=1)]
        context = []
        for mask, known in zip(
            masks.split(1, dim=1), (weights > 0).expand_as(masks).split(1, dim=1), strict=True
        ):
            whole, partly = known.flatten(1).all(1), known.flatten(1).any(1)
            shown = whole if whole.any() else partly
            context.append((encoded[shown], (mask * known)[shown]))
        return context

    def predict(self, encoded: Tensor, context: list[tuple[Tensor, Tensor]]) -> Tensor:
        recompute = torch.is_grad_enabled() and len(context) > _CLASSES_HELD
        found = {
            index: checkpoint(self.outline, encoded, *pairs, use_reentrant=False)
            if recompute
            else self.outline(encoded, *pairs)
            for index, pairs in enumerate(context)
            if len(pairs[0])
        }
        blank = encoded.new_zeros(len(encoded), 1, self.side, self.side)
        nothing = torch.zeros_like(next(iter(found.values()), blank))
        return torch.cat([found.get(index, nothing) for index in range(len(context))], dim=1)

    def train(self, mode: bool = True) -> Self:
        """Frozen means no dropout either, whatever an enclosing module asks for."""
        return super().train(False)

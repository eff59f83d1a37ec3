"""What is known about one scan's classes."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Annotation:
    """A mask per class, and where it can be trusted.

    Full masks, sparse slices, clicks and undeclared classes are all this.

    Args:
        layers: label maps, (L, *spatial), on the scan's grid; uint8 where the values fit, else
            int32. L is 1 unless classes overlap. Each class lies wholly in one layer.
        weight: 0 where nothing is known, 1 elsewhere. It has one axis per spatial axis and
            broadcasts, so (1, 1, D) marks whole slices. None means known everywhere.
        undeclared: values of the classes about which this annotation says nothing.
    """

    layers: Tensor
    weight: Tensor | None = None
    undeclared: frozenset[int] = frozenset()

    def mask(self, value: int) -> Tensor:
        """Where the class is: bool, (*spatial)."""
        if value > torch.iinfo(self.layers.dtype).max:
            return torch.zeros_like(self.layers[0], dtype=torch.bool)
        return (self.layers == value).any(0)

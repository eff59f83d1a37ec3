"""What is known about one scan's classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .sparse import bounding_box, drawn_slices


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
        inside = self.layers[0] == value
        for layer in self.layers[1:]:  # far quicker than any(0) on a volume in file order
            inside |= layer == value
        return inside

    @classmethod
    def from_masks(
        cls, masks: Iterable[tuple[int, Tensor]], shape: Sequence[int] | None = None
    ) -> "Annotation":
        """Pack (value, bool mask) pairs, holding one mask at a time: pass a generator.

        A class goes in the first layer that has room for it. `shape` is needed only if there
        may be no mask at all.
        """
        layers: list[Tensor] = []
        for value, mask in masks:
            inside = torch.as_tensor(mask).as_subclass(Tensor).bool()
            if value > 255:
                layers = [layer.int() for layer in layers]
            box = bounding_box(inside.cpu().numpy())
            free = next(
                (one for one in layers if not one[box].logical_and(inside[box]).any()), None
            )
            if free is None:
                dtype = layers[0].dtype if layers else torch.int32 if value > 255 else torch.uint8
                layers.append(free := torch.zeros_like(inside, dtype=dtype))
            free[box].masked_fill_(inside[box], value)
        if not layers:
            return cls(torch.zeros((1, *(shape or ())), dtype=torch.uint8))
        if len(layers) == 1:
            return cls(layers[0][None])
        # Files store the first axis fastest. Keeping their order saves two slow transposes.
        order = sorted(range(layers[0].ndim), key=lambda axis: -layers[0].stride()[axis])
        stacked = torch.stack([layer.permute(order) for layer in layers])
        return cls(stacked.permute(0, *(order.index(axis) + 1 for axis in range(len(order)))))

    def counts(self) -> dict[int, int]:
        """The number of voxels of each class that is present, by rising value."""
        return count_values(self.layers.cpu().numpy())

    def label_map(self) -> Tensor:
        """One value per voxel, (*spatial). Where classes overlap, the smaller class wins."""
        if len(self.layers) == 1:
            return self.layers[0]
        counts, flat = self.counts(), self.layers[0].clone()
        rank = torch.zeros(max(counts, default=0) + 1, dtype=torch.int32, device=flat.device)
        for place, value in enumerate(sorted(counts, key=counts.__getitem__)):
            rank[value] = place
        for layer in self.layers[1:]:
            clash = flat.logical_and(layer).nonzero(as_tuple=True)
            old, new = flat[clash], layer[clash]
            torch.maximum(flat, layer, out=flat)
            flat[clash] = torch.where(rank[new.long()] < rank[old.long()], new, old)
        return flat

    def as_sparse(self, affine: Tensor | np.ndarray | None = None) -> "Annotation":
        """The same masks, known only on the slices that were drawn, in whichever planes.

        A picture, or a solid mask that tapers off at every end, stays known everywhere. `affine`
        settles ties by patient direction. The weight is bool.
        """
        if self.layers.ndim != 4:
            return self
        known = drawn_slices(self.layers.cpu().numpy(), affine)
        if known is None:
            return self
        return replace(self, weight=torch.from_numpy(known).to(self.layers.device))


def count_values(array: np.ndarray) -> dict[int, int]:
    """How often each value other than 0 occurs, a block at a time to spare memory."""
    flat, totals = array.ravel(order="K"), dict[int, int]()
    for start in range(0, flat.size, 1 << 22):
        block = flat[start : start + (1 << 22)]
        for value, count in zip(*np.unique(block[block != 0], return_counts=True), strict=True):
            totals[int(value)] = totals.get(int(value), 0) + int(count)
    return dict(sorted(totals.items()))

"""A backbone's `encode`, with a memory for the pictures that it has just seen."""

import hashlib
from collections import OrderedDict
from contextlib import suppress

import torch
from torch import Tensor

from ..backbones import Backbone, Dino

Memory = OrderedDict[tuple[str, str, bytes], Tensor]

_EXAMPLES: Memory = OrderedDict()
"""Shared by every fit, so that one more example costs one more example."""


class Encoder:
    """Encodes views, and knows how large they should be.

    Attributes:
        linear: whether the backbone gives patch features, to which a head can be fitted.
        search_side: pixels across a view in which structures are searched for.
        look_side: pixels across a closer look.
        nearly_all: a closer look at more than this share of a slice takes all of it.
    """

    def __init__(
        self, backbone: Backbone, memory: Memory | None = None, megabytes: int = 64
    ) -> None:
        self.backbone, self.linear = backbone, isinstance(backbone, Dino)
        self.device = next(backbone.parameters(), torch.empty(0)).device
        self.search_side = self.look_side = backbone.side
        self.fast = isinstance(backbone, Dino) and backbone.fast
        if self.linear:
            self.search_side, self.look_side = (168, 168) if self.fast else (252, 224)
        # Fast views are of one size, so a whole slice is encoded only once.
        self.nearly_all = 0.6 if self.fast else 1.0
        self._memory = Memory() if memory is None else memory
        self._limit, self._threads = megabytes << 20, torch.get_num_threads()
        self._fingerprint = backbone.fingerprint

    @classmethod
    def for_examples(cls, backbone: Backbone) -> "Encoder":
        return cls(backbone, _EXAMPLES, megabytes=384)

    def __call__(self, pictures: Tensor) -> Tensor:
        if not pictures.is_cpu:  # quicker done again than copied and hashed
            return self.backbone.encode(pictures)
        return torch.cat([self._one(picture.contiguous()) for picture in pictures.split(1)])

    def summary(self, encoded: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        """One view as a vector, by which scans can be compared. `weights` are its patches'."""
        if self.linear:
            return (encoded[0].movedim(-1, 0) * weights).mean((1, 2))
        thumbnail = torch.nn.functional.adaptive_avg_pool1d(encoded.reshape(1, -1), 1024)[0]
        return thumbnail - thumbnail.mean()

    def _one(self, picture: Tensor) -> Tensor:
        key = (self._fingerprint, str(picture.shape), hashlib.sha256(picture.numpy().data).digest())
        encoded = self._memory.pop(key, None)
        if encoded is None:
            # Fitting keeps to one thread, to be repeatable; encoding is so on any number.
            outer = torch.get_num_threads()
            torch.set_num_threads(max(outer, self._threads))
            try:
                encoded = self.backbone.encode(picture)
            finally:
                torch.set_num_threads(outer)
            encoded = encoded.half() if self.linear else encoded
        self._memory[key] = encoded
        with suppress(KeyError):  # another thread may have got there first
            while len(self._memory) * encoded.nbytes > self._limit:
                self._memory.popitem(last=False)
        return encoded.float()

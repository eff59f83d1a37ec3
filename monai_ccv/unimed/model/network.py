"""The whole network."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ..reading import Reading
from ..recipe import Architecture
from ..vocabulary import Vocabulary
from .boxes import BoxDecoder
from .decoder import DecomposedDecoder
from .text import TextEncoder
from .visual import Pyramid

EXCLUDED = -1e4  # a logit that takes a class out of a softmax, and keeps the losses finite


class Outputs(NamedTuple):
    """For B pictures, Q object queries and C classes; L counts the decoder's layers, plus one."""

    masks: Tensor  # (L, B, Q, h, w) logits
    classes: Tensor  # (L, B, Q, C + 1) logits; the last is "no object"
    objects: Tensor  # (B, Q, width), which the box tokens are decoded from
    picture: Tensor  # (B, C) logits of the whole picture's class
    dense: Tensor  # (B, C, h, w) logits, one mask per class


class UniMed(nn.Module):
    """Classifies, detects and segments with one set of weights.

    A class is its text: scores are products of a query's semantic output with the encoded name,
    so no weight belongs to one class, and fine-tuning onto other classes keeps every weight.

    Attributes:
        reading: how scans are shown to it, and its thresholds; set by training.
        fingerprint: identifies the saved model that it was loaded from.
    """

    is_object: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(
        self, shape: Architecture, vocabulary: Vocabulary, tokenizer: bytes, encoder: Any
    ) -> None:
        super().__init__()
        self.shape, self.vocabulary = shape, vocabulary
        self.reading = Reading()
        self.fingerprint = ""
        width, names = shape.width, [concept.name for concept in vocabulary]
        self.encoder = encoder
        self.pyramid = Pyramid(encoder.channels, width)
        self.text = TextEncoder(tokenizer, names, width, shape.heads, shape.text_layers)
        self.decoder = DecomposedDecoder(shape)
        self.boxes = BoxDecoder(width, shape.heads, shape.box_layers)
        self.to_semantic = nn.Linear(width, width)
        self.to_referring = nn.Linear(width, width)
        self.to_dense = nn.Linear(width, width // 2)
        self.no_object = nn.Linear(width, 1)
        self.focus = nn.Linear(sum(encoder.channels[2:]) + 1, width)
        nn.init.zeros_(self.to_referring.weight)
        for name, values in {
            "is_object": torch.tensor([concept.is_object for concept in vocabulary]),
            "mean": torch.tensor(IMAGENET_DEFAULT_MEAN)[:, None, None],
            "spread": torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None],
        }.items():
            self.register_buffer(name, values, persistent=False)

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.spread

    def forward(self, images: Tensor, named: Tensor | None = None) -> Outputs:
        """Decode (B, 3, side, side) pictures in [0, 1].

        Args:
            named: (B, C), the classes that each picture's text names. A row with none, like
                None itself, asks for the general tasks; any other, for the referring ones.
        """
        if named is None:
            named = self.is_object.new_zeros(len(images), len(self.vocabulary))
        images = self.normalise(images)
        maps = self.encoder(images).feature_maps
        levels, pixels = self.pyramid(images, maps)
        text = self.text()
        masks, semantic = self.decoder(levels, pixels, text, named)

        count = self.shape.queries
        objects, whole, referring = semantic.split([count, 1, len(text)], 2)
        names = (text + self.to_referring(referring) * named[..., None]) / self.shape.width**0.5
        classes = (self.to_semantic(objects) @ names.mT).masked_fill(~self.is_object, EXCLUDED)
        classes = torch.cat([classes, self.no_object(objects)], -1).float()

        whole = whole[-1] + self.focus(_found(maps[2:], masks[-1], classes[-1]))[:, None]
        picture = (self.to_semantic(whole) @ names[-1].mT)[:, 0]
        dense = torch.einsum("cd,bdhw->bchw", self.to_dense(text), pixels)
        return Outputs(masks.float(), classes, objects[-1].float(), picture.float(), dense.float())


def among(classes: Tensor, allowed: Tensor) -> Tensor:
    """Log-probabilities of (..., B, Q, C + 1) over the `allowed` (B, C) classes and no object."""
    excluded = functional.pad(~allowed, (0, 1))[:, None]
    return classes.masked_fill(excluded, EXCLUDED).log_softmax(-1)


def _found(maps: tuple[Tensor, ...], masks: Tensor, classes: Tensor) -> Tensor:
    """The features and the size of what was found: a small lesion may decide a picture's class."""
    with torch.no_grad():
        is_there = 1 - classes.softmax(-1)[..., -1]
        inside = (masks.float().sigmoid() * is_there[..., None, None]).amax(1, keepdim=True) + 1e-4
    pooled = [inside.mean((2, 3)).log() + 3]
    for level in maps:
        weight = functional.adaptive_avg_pool2d(inside, (level.shape[2], level.shape[3]))
        pooled.append((level * weight).sum((2, 3)) / weight.sum((2, 3)))
    return torch.cat(pooled, 1)

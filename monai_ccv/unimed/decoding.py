"""The composed side: from the decoder's outputs to classes, boxes and masks."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from monai.networks import eval_mode
from torch import Tensor

from .model.boxes import from_tokens
from .model.network import Outputs, UniMed, among
from .model.visual import resize
from .reading import rescale

_SURE = 0.5
_BATCH = 8


@dataclass(frozen=True, eq=False)
class Decoded:
    """One picture's answer, before any threshold. Classes are places in the vocabulary.

    Args:
        presence: by class of objects, a score from 0 to 1 that there is one.
        maps: by class with masks, (side, side) probabilities.
        boxes: the class, score and corners (from 0 to 1) of each object.
        picture: (C,) logits of the whole picture's class.
    """

    presence: dict[int, float]
    maps: dict[int, Tensor]
    boxes: list[tuple[int, float, list[float]]]
    picture: Tensor

    def found(self, network: UniMed) -> set[int]:
        """The classes whose score reaches the model's threshold for them."""
        threshold, vocabulary = network.reading.threshold, network.vocabulary
        return {c for c, score in self.presence.items() if score >= threshold(vocabulary[c].name)}

    def masks(self, network: UniMed, size: Sequence[int], classes: set[int]) -> dict[int, Tensor]:
        """Boolean masks of those classes. Classes that never overlap share out their union."""
        maps = {c: rescale(m[None], tuple(size))[0] for c, m in self.maps.items() if c in classes}
        masks = {place: chance > _SURE for place, chance in maps.items()}
        for names in network.reading.exclusive:
            rivals = [place for place in maps if network.vocabulary[place].name in names]
            if len(rivals) > 1:
                chances = torch.stack([maps[place] for place in rivals])
                inside, best = chances.sum(0) > _SURE, chances.max(0).indices
                masks |= {place: inside & (best == i) for i, place in enumerate(rivals)}
        return masks


@torch.no_grad()
def decode(
    network: UniMed, pictures: Sequence[Tensor], named: Sequence[int] = (), boxes: bool = True
) -> list[Decoded]:
    """Answer for (3, H, W) pictures in [0, 1]: on the `named` classes, or on all without any."""
    side, vocabulary = network.shape.side, network.vocabulary
    device = network.is_object.device
    images = torch.stack([rescale(picture.to(device), (side, side)) for picture in pictures])
    text = torch.tensor([place in named for place in range(len(vocabulary))], device=device)
    asked = [place for place in named or range(len(vocabulary)) if vocabulary[place].is_object]

    views = [images, images.flip(-1)] if network.reading.mirror else [images]
    with eval_mode(network):
        outputs = network(torch.cat(views), text.expand(len(views) * len(images), -1))
    chances = among(outputs.classes[-1], (text | ~text.any())[None]).exp()
    masks = outputs.masks[-1]
    inside = (masks > 0).flatten(2)
    sharpness = (masks.sigmoid().flatten(2) * inside).sum(2) / inside.sum(2).clamp(min=1)
    scores = chances[..., :-1] * sharpness[..., None]
    # A class's best query always speaks for it: its threshold decides if that is heard.
    speaks = (scores > _SURE) | (scores == scores.amax(1, keepdim=True))

    def averaged(values: Tensor) -> Tensor:
        return values.unflatten(0, (len(views), -1)).mean(0).cpu()

    maps = {}
    for place in (place for place in asked if "segment" in vocabulary[place].tasks):
        chance = _class_map(network, outputs, speaks[..., place], place)
        chance[len(images) :] = chance[len(images) :].flip(-1)
        maps[place] = averaged(chance)
    presence, picture = averaged(scores.amax(1)).tolist(), averaged(outputs.picture)
    answers = [
        Decoded({c: presence[i][c] for c in asked}, {c: maps[c][i] for c in maps}, [], picture[i])
        for i in range(len(images))
    ]

    boxed = [boxes and c in asked and "detect" in one.tasks for c, one in enumerate(vocabulary)]
    row, query, kind = (speaks[: len(images)] & text.new_tensor(boxed)).nonzero().T
    if len(row):
        tokens = network.boxes.generate(outputs.objects[row, query], masks[row, query])
        columns = (row, kind, scores[row, query, kind], from_tokens(tokens))
        for index, place, score, corners in zip(*(c.tolist() for c in columns), strict=True):
            answers[index].boxes.append((place, score, corners))
    return answers


def _class_map(network: UniMed, outputs: Outputs, speaks: Tensor, place: int) -> Tensor:
    logits = outputs.masks[-1].masked_fill(~speaks[..., None, None], -20).amax(1, keepdim=True)
    if network.shape.dense_weight:
        logits = torch.cat([logits, outputs.dense[:, place, None]], 1)
    return resize(logits, [network.shape.side] * 2).sigmoid().mean(1)


def batched[Item](items: Iterable[Item]) -> Iterator[list[Item]]:
    return map(list, itertools.batched(items, _BATCH, strict=False))


def pool_slices(logits: Sequence[Tensor], showing: Sequence[bool]) -> Tensor:
    """A scan's class logits: the mean of the slices that show something, or else of all."""
    chosen = [one for one, shows in zip(logits, showing, strict=True) if shows]
    return torch.stack(chosen or list(logits)).mean(0)

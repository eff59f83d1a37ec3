"""Resized pictures on disk, so that training neither decodes files nor holds them in memory."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..reading import rescale
from .scans import Picture, Scan, Thing

MOST_OBJECTS = 100


@dataclass(frozen=True, eq=False)
class Entry:
    """A stored picture. Its planes are three of colour, one of the unknown, and one per thing."""

    scan: Scan
    things: tuple[Thing, ...]
    outlined: tuple[bool, ...]
    tag: str | None
    is_slice: bool
    start: int


class Store:
    """Holds square uint8 planes in a file with no name, which goes when the process does."""

    def __init__(self, pictures: Iterable[Picture], side: int, folder: Path | None) -> None:
        self.side = side
        self.entries: list[Entry] = []
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        count = 0
        for picture in pictures:
            things = _at_most(picture.things, MOST_OBJECTS)
            unknown = torch.zeros(1, 1) if picture.unknown is None else picture.unknown
            planes = [rescale(picture.image, (side, side)), rescale(unknown[None], (side, side))]
            planes += [draw(thing, (side, side))[None] for thing in things]
            self._file.write((torch.cat(planes) * 255).round().byte().numpy().tobytes())
            outlined = tuple(thing.draw is not None for thing in things)
            bare = tuple(replace(thing, draw=None) for thing in things)
            self.entries.append(
                Entry(picture.scan, bare, outlined, picture.tag, picture.is_slice, count)
            )
            count += 4 + len(things)
        self._file.flush()
        if count:
            self._planes = np.memmap(self._file, np.uint8, "r", shape=(count, side, side))

    def __len__(self) -> int:
        return len(self.entries)

    def planes(self, entry: Entry) -> np.ndarray:
        return self._planes[entry.start : entry.start + 4 + len(entry.things)]

    def picture(self, entry: Entry) -> Picture:
        planes = torch.tensor(self.planes(entry))
        things = tuple(
            replace(thing, draw=partial(torch.gt, plane, 127)) if outlined else thing
            for thing, outlined, plane in zip(entry.things, entry.outlined, planes[4:], strict=True)
        )
        image, unknown = planes[:3] / 255, planes[3] > 127
        return Picture(entry.scan, image, things, unknown, entry.tag, entry.is_slice)


def draw(thing: Thing, size: tuple[int, int]) -> Tensor:
    """The share of each pixel that the thing's mask covers, or its box if it has no mask."""
    if thing.draw is not None:
        return rescale(thing.draw()[None], size)[0]

    def covered(start: float, stop: float, pixels: int) -> Tensor:
        edges = torch.arange(pixels + 1).float()
        return edges.clamp(start * pixels, stop * pixels).diff()

    left, top, right, bottom = thing.box
    return torch.outer(covered(top, bottom, size[0]), covered(left, right, size[1]))


def _at_most(things: Sequence[Thing], most: int) -> list[Thing]:
    """Largest first. Those that would find no query become one crowd for each class."""
    ranked = sorted(things, key=lambda thing: -thing.area)
    if len(ranked) <= most:
        return ranked
    room = max(0, most - len({thing.name for thing in ranked}))
    kept, rest = ranked[:room], ranked[room:]
    for name in dict.fromkeys(thing.name for thing in rest):
        members = [thing for thing in rest if thing.name == name]
        corners = np.array([thing.box for thing in members])
        box = (*corners[:, :2].min(0), *corners[:, 2:].max(0))
        drawn = [thing.draw for thing in members if thing.draw]
        kept.append(Thing(name, box, partial(_union, drawn) if drawn else None, crowd=True))
    return kept


def _union(drawn: Sequence[Callable[[], Tensor]]) -> Tensor:
    return reduce(torch.logical_or, (one() for one in drawn))

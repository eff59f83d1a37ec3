"""The first pass: search the whole scan coarsely, and say where to look closer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from .encoder import Encoder
from .survey import CONNECTED, Survey
from .views import Box, Scan, resize

_CELLS = 54  # across one view
_MARGIN = 2.0  # a closer look is this many times as wide as its subject
_NARROWEST = 0.25  # of a searched view

Site = tuple[Box, tuple[int, ...]]
"""A box, and the classes that it is about."""


@dataclass(frozen=True, eq=False)
class Search:
    """Coarse scores, (K, searched slices, h, w), from every `stride`-th slice from `first`.

    `embedding` is a unit vector for what was found, whatever surrounds it.
    """

    scores: Tensor
    first: int
    stride: int
    shape: tuple[int, ...]
    embedding: Tensor = field(default_factory=torch.Tensor)

    @classmethod
    def of(cls, scan: Scan, survey: Survey, score: Callable[[Box], Tensor]) -> "Search":
        """`score` gives (K, h, w) for a box on one slice."""
        tiles, slices = survey.tiles(scan), survey.searched_slices(scan)
        scale = _CELLS / tiles[0].size[1:]
        size = np.round(scan.shape[1:] * scale).astype(int)
        scores = torch.full((len(scan.values), len(slices), *size), -1.0)
        for i, z in enumerate(slices):
            for tile in tiles:
                y, x = np.minimum(np.round(tile.start[1:] * scale).astype(int), size - _CELLS)
                place = scores[:, i, y : y + _CELLS, x : x + _CELLS]
                place.clamp_(min=resize(score(tile.at(z))[None], _CELLS, "bicubic")[0].cpu())
        return cls(scores, slices.start, slices.step, scan.shape)

    def within(self, box: Box, classes: Sequence[int], side: int) -> Tensor:
        """The scores on a closer look's grid: (classes, slices, side, side)."""
        searched = self.scores.shape[1]
        depth = (
            2 * (torch.arange(box.start[0], box.stop[0]) - self.first) / self.stride + 1
        ) / searched - 1
        rows, columns = (
            (box.start[a] + (torch.arange(side) + 0.5) * box.size[a] / side) / self.shape[a] * 2 - 1
            for a in (1, 2)
        )
        grid = torch.stack(torch.meshgrid(depth, rows, columns, indexing="ij")[::-1], -1).float()
        scores = self.scores[None, list(classes)]
        return F.grid_sample(scores, grid[None], padding_mode="border", align_corners=False)[0]

    def finds(self, survey: Survey, scan: Scan) -> list[Site]:
        """Each group's likeliest parts. A part as strong as the best is never left out."""
        cell = np.array([self.stride, *np.divide(self.shape[1:], self.scores.shape[2:])])
        members = [[survey.structures[k] for k in group] for group in survey.groups]
        sizes = [
            sum(s.width**2 * s.thickness for s in m) / np.prod(cell * scan.unit) for m in members
        ]
        scores = torch.stack(
            [
                relative(self.scores[list(g)].sum(0), n)[0]
                for g, n in zip(survey.groups, sizes, strict=True)
            ]
        )
        sites: list[Site] = []
        for k, group in enumerate(survey.groups):
            scattered = all(structure.scattered for structure in members[k])
            inside = scores[k].numpy() - 0.5
            labels, count = ndimage.label(inside > 0, CONNECTED)
            if not count:
                continue
            mass = np.bincount(labels.ravel(), scores[k].numpy().ravel())[1:].clip(1e-6)
            strength = mass / np.bincount(labels.ravel())[1:] * mass**0.1
            strength /= strength.max()
            found = ndimage.find_objects(labels)
            for rank, i in enumerate(np.argsort(-strength, kind="stable")):
                if strength[i] < (0.3 if scattered else 0.65 if rank < 3 else 0.8):
                    break
                box = _core(Box.of(found[i]), inside[found[i]] * (labels[found[i]] == i + 1))
                start = np.floor(box.start * cell + (self.first, 0, 0)).astype(int)
                stop = np.ceil(box.stop * cell + (self.first + 1 - self.stride, 0, 0)).astype(int)
                sites.append((Box(tuple(start.tolist()), tuple(stop.tolist())), group))
        return sites


def _core(box: Box, weight: np.ndarray) -> Box:
    """The box without the faint tails that would keep a closer look from being close."""
    start, stop = [box.start[0]], [box.stop[0]]
    for axis in (1, 2):
        share = (weight**2).sum((0, 3 - axis)).cumsum() / (weight**2).sum()
        low, high = np.searchsorted(share, (0.015, 0.985)).tolist()
        spare = round(0.1 * (high + 1 - low))
        start.append(box.start[axis] + max(0, low - spare))
        stop.append(min(box.stop[axis], box.start[axis] + high + 1 + spare))
    return Box(tuple(start), tuple(stop))


def relative(scores: Tensor, size: float = np.inf) -> tuple[Tensor, float]:
    """Scores from 0 at the background to 1 at the peak, and the height of that peak.

    A linear head's scores shrink towards the background on an unfamiliar scan, so no fixed
    threshold serves. `size`, the cells in a typical structure, keeps a tiny one's peak sharp.
    """
    flat = scores.flatten()
    peak = min(1.0, float(flat.topk(int(max(1, min(len(flat) / 200, size / 4)))).values.mean()))
    sample = flat[:: 1 + 2 * (len(flat) // 20_000)]
    floor = max(0.0, min(float(sample.kthvalue(1 + len(sample) // 4).values), peak / 3))
    return (scores - floor) / max(peak - floor, 1e-3), max(peak - floor, 1e-3)


def margin(scores: Tensor, k: int, layers: Sequence[int]) -> Tensor:
    """How far inside class `k` each cell lies; positive is inside.

    Classes that cannot overlap compete, and where two meet they share the evidence against the
    background, so that no gap opens between them.
    """
    rivals = [j for j, layer in enumerate(layers) if layer == layers[k] and j != k]
    if not rivals:
        return scores[k] - 0.5
    rival = scores[rivals[0]].clamp(min=0)
    for j in rivals[1:]:
        rival.clamp_(min=scores[j])
    return torch.minimum(scores[k] + rival - 0.5, scores[k] - rival)


def closer_looks(finds: Iterable[Site], scan: Scan, survey: Survey, encoder: Encoder) -> list[Site]:
    """Frame the finds. Those of like size that lie together share a look."""
    step, stride = scan.unit, survey.stride(scan)
    narrowest = _NARROWEST * np.prod((survey.tiles(scan)[0].size * step)[1:]) ** 0.5

    def width(box: Box) -> float:
        return max(narrowest / _MARGIN, float((box.size * step)[1:].max()))

    groups: list[tuple[Box, set[int], float]] = []
    for box, classes in sorted(finds, key=lambda find: -width(find[0])):
        for i, (other, about, widest) in enumerate(groups):
            both = box | other
            together = both.size[0] <= box.size[0] + other.size[0] + 2 * stride
            if together and width(both) <= min(3 * width(box), 1.75 * widest):
                groups[i] = (both, about | set(classes), widest)
                break
        else:
            groups.append((box, set(classes), width(box)))
    looks = []
    for box, about, widest in groups:
        # A volume's box is that of its widest slice, so the others have room to spare already.
        side = max(narrowest, 1.25 * width(box), (_MARGIN if scan.shape[0] == 1 else 1.5) * widest)
        size = (1.2 * box.size[0] + 2 * stride, *(side / step[1:]))
        look = Box.around(box.centre, size, scan.shape)
        if look.size[1:].prod() > encoder.nearly_all * np.prod(scan.shape[1:]):
            look = Box((look.start[0], 0, 0), (look.stop[0], *scan.shape[1:]))
        looks.append((look, tuple(sorted(about))))
    return looks

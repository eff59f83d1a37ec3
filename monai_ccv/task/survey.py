"""What the examples' masks say about the structures: size, number, shape and plane."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from math import ceil

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ..context.annotation import Annotation
from .geometry import Layout
from .views import Box, Scan

CONNECTED = np.ones((3, 3, 3), bool)
IN_PLANE = np.stack([np.zeros((3, 3), bool), np.ones((3, 3), bool), np.zeros((3, 3), bool)])
_TARGETS_ACROSS = 20  # in a wider view, a target covers less than one of the encoder's patches
_FINEST_FIELD = 200  # pixels; a narrower view would only be enlarged
_SPECK = 0.02  # of the largest part: a slip of the pen, not a part


@dataclass(frozen=True)
class Structure:
    """One class, as it typically is. Lengths are in the units of `Scan.unit`.

    Args:
        width: across its largest part, in the plane of the slices.
        thickness: through the slices.
        scattered: whether a scan tends to hold several parts.
        hollow: whether it has holes.
        layer: classes in one layer never overlap.
    """

    width: float
    thickness: float
    scattered: bool
    hollow: bool
    layer: int


@dataclass(frozen=True)
class Survey:
    """The structures, and how a scan must be searched so that none of them is missed.

    Args:
        groups: classes that lie together, as the chambers of a heart do, are searched for as one.
        field: the width of a searched view, in the units of `Scan.unit`.
        extent: the width of a whole example.
    """

    structures: tuple[Structure, ...]
    groups: tuple[tuple[int, ...], ...]
    field: float
    extent: float

    @classmethod
    def of(cls, scans: Iterable[Scan]) -> "Survey":
        measures: dict[int, list[tuple[float, ...]]] = {}
        overlapping, fields, finest, extents = set(), [], [], []
        for scan in scans:
            fields.append(float(np.prod((scan.shape * scan.unit)[1:])) ** 0.5)
            finest.append(_FINEST_FIELD * scan.unit[1:].min())
            overlapping |= _overlapping(scan)
            parts = [list(true_parts(scan, [k])) for k in range(len(scan.values))]
            extents.append({k: found[0][0] for k, found in enumerate(parts) if found})
            for k, found in enumerate(parts):
                measures.setdefault(k, []).extend([_measure(found, scan.unit)] if found else [])
        structures: list[Structure] = []
        for k, rows in measures.items():
            width, thickness, count, hollow = np.array(rows or [(fields[0], 1, 1, 1)]).T
            taken = {s.layer for j, s in enumerate(structures) if (j, k) in overlapping}
            structures.append(
                Structure(
                    width=float(np.quantile(width, 0.25)),
                    thickness=float(np.quantile(thickness, 0.25)),
                    scattered=bool((count > 1).mean() >= 0.5),
                    hollow=bool(hollow.mean() >= 0.2),
                    layer=min(set(range(k + 1)) - taken),
                )
            )
        wanted = _TARGETS_ACROSS * min(structure.width for structure in structures)
        field = float(min(np.median(fields), max(wanted, np.median(finest))))
        return cls(
            tuple(structures), _groups(extents, len(structures)), field, float(np.median(fields))
        )

    def stride(self, scan: Scan) -> int:
        """Every so many slices are searched: few enough to hit the thinnest structure."""
        slices = min(structure.thickness for structure in self.structures) / scan.unit[0]
        return int(np.clip(round(slices / 5), 2 if slices > 2.5 else 1, 8))

    def searched_slices(self, scan: Scan) -> range:
        stride = self.stride(scan)
        return range((scan.shape[0] - 1) % stride // 2, scan.shape[0], stride)

    def tiles(self, scan: Scan) -> list[Box]:
        """Overlapping views that cover the first slice."""
        spans = []
        for length, step in zip(scan.shape[1:], scan.unit[1:], strict=True):
            side = max(1, round(self.field / step))
            if length <= 1.5 * side:
                spans.append([(0, length)])
            else:
                count = ceil((length - side) / (0.9 * side)) + 1
                starts = np.linspace(0, length - side, count).round().astype(int).tolist()
                spans.append([(start, start + side) for start in starts])
        return [Box((0, y[0], x[0]), (1, y[1], x[1])) for y, x in product(*spans)]


def slicing_axis(examples: Iterable[tuple[Tensor, Annotation]]) -> int | None:
    """The plane that sparse masks were drawn in, else most examples' thickest axis."""
    votes: Counter[int | None] = Counter()
    for image, annotation in examples:
        across = Layout.of(image).across
        if across is not None and annotation.weight is not None:
            if not annotation.weight.any():
                continue
            for axis in range(3):
                if Layout.of(image, axis).to_slices(annotation.weight[None])[0].numel() == 1:
                    across = axis
        votes[across] += 1
    return votes.most_common(1)[0][0]


def true_parts(scan: Scan, classes: Iterable[int]) -> Iterator[tuple[Box, np.ndarray]]:
    """Connected parts of the classes in an example, largest first, across unlabelled slices."""
    assert scan.annotation is not None
    mask = reduce(torch.logical_or, (scan.annotation.mask(scan.values[k]) for k in classes)).numpy()
    if not mask.any():
        return
    whole = Box.of(ndimage.find_objects(mask.view(np.uint8))[0])
    kept = np.intersect1d(labelled_slices(scan), range(whole.start[0], whole.stop[0]))
    labels, _ = ndimage.label(mask[kept, whole.index[1], whole.index[2]], CONNECTED)
    sizes, found = np.bincount(labels[labels > 0])[1:], ndimage.find_objects(labels)
    for i in np.argsort(-sizes, kind="stable")[: (sizes >= _SPECK * sizes.max()).sum()]:
        depth, rows, columns = found[i]
        start = (
            int(kept[depth.start]),
            rows.start + whole.start[1],
            columns.start + whole.start[2],
        )
        stop = (
            int(kept[depth.stop - 1]) + 1,
            rows.stop + whole.start[1],
            columns.stop + whole.start[2],
        )
        yield Box(start, stop), labels[found[i]] == i + 1


def labelled_slices(scan: Scan) -> Sequence[int]:
    """The slices about which an example says the most: all of them, unless it is sparse."""
    assert scan.annotation is not None
    if scan.annotation.weight is None:
        return range(scan.shape[0])
    share = scan.annotation.weight.float().mean((1, 2)).expand(scan.shape[0])
    return ((share > 0) & (share >= 0.5 * share.max())).nonzero()[:, 0].tolist()


def _groups(extents: list[dict[int, Box]], classes: int) -> tuple[tuple[int, ...], ...]:
    """Join classes that touch in most examples, while the smallest stays large in the view."""

    def together(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
        votes = []
        for boxes in extents:
            if {*first, *second} <= set(boxes):
                one, other = (reduce(Box.__or__, (boxes[k] for k in g)) for g in (first, second))
                smallest = min(boxes[k].size[1:].max() for k in first + second)
                both = (one | other).size
                votes.append(
                    (both <= one.size + other.size).all() and both[1:].max() <= 4 * smallest
                )
        return bool(votes) and bool(np.mean(votes) > 0.5)

    groups: list[tuple[int, ...]] = []
    for k in range(classes):
        joined: tuple[int, ...] = (k,)
        for group in list(groups):
            if together(group, joined):
                groups.remove(group)
                joined = group + joined
        groups.append(tuple(sorted(joined)))
    return tuple(groups)


def _measure(parts: list[tuple[Box, np.ndarray]], voxel: np.ndarray) -> tuple[float, ...]:
    box, mask = parts[0]
    thickness, height, width = box.size * voxel
    widest = mask[mask.sum((1, 2)).argmax()]
    hollow = ndimage.binary_fill_holes(widest).sum() > 1.005 * widest.sum()
    return (height * width) ** 0.5, thickness, len(parts), hollow


def _overlapping(scan: Scan) -> set[tuple[int, int]]:
    assert scan.annotation is not None
    pairs: set[tuple[int, int]] = set()
    for first, second in combinations(scan.annotation.layers.numpy(), 2):
        both = (first > 0) & (second > 0)
        for values in np.unique([first[both], second[both]], axis=1).T:
            low, high = sorted(list(scan.values).index(value) for value in values)
            pairs.add((low, high))
    return pairs

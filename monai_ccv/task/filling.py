"""Fill in a volume between the slices that a user outlined."""

import numpy as np
import torch
from scipy import ndimage
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from .evidence import dice
from .views import Box, Scan

_NEAR = 4  # voxels around an outline that show what its surroundings look like
_LEVELS = 24


def drawn_planes(weight: Tensor, shape: tuple[int, ...]) -> dict[int, np.ndarray]:
    """By axis, the indices of the slices that are known throughout. A picture has none."""
    planes = {}
    for axis in range(3):
        whole = weight.movedim(axis, 0).flatten(1).all(1).expand(shape[axis])
        if whole.any() and min(shape) > 1:
            planes[axis] = whole.nonzero()[:, 0].numpy()
    return planes


def fill(
    found: Tensor, drawn: Tensor, labelled: Tensor, planes: dict[int, np.ndarray], scan: Scan
) -> Tensor:
    """Join the shape that the drawn slices imply, their intensities, and what was found.

    Each is a signed distance from the edge, in voxels. The drawn shape tapers off beyond the last
    drawn slice, so nothing appears far from the user's outlines.

    Args:
        labelled: where any class was drawn.
    """
    if not drawn.any():
        return found
    gap = max(
        int(np.median(np.diff(at))) if len(at) > 1 else found.shape[axis]
        for axis, at in planes.items()
    )
    box = ndimage.find_objects(drawn.numpy().view(np.uint8))[0]
    index = tuple(slice(max(0, s.start - gap - 8), s.stop + gap + 8) for s in box)
    volumes = [
        *(mask[index].numpy() for mask in (found, drawn, labelled)),
        scan.grey(Box.of(index)),
    ]
    total = np.zeros(found[index].shape, np.float32)
    for axis, at in planes.items():
        at = at[(at >= index[axis].start) & (at < index[axis].stop)] - index[axis].start
        seen, mine, taken, grey = (np.moveaxis(volume, axis, 0) for volume in volumes)
        spacing = np.delete(scan.layout.spacing, axis)
        spacing /= spacing.min()
        if not mine[at].any():
            continue
        depth = np.stack([_depth(one, spacing) for one in seen]).clip(-_NEAR, _NEAR)
        if len(at) > 1:
            known = np.stack([_depth(one, spacing) for one in mine[at]])
            shape = _interpolate(known, at, len(seen), gap)
            around = (known > -_NEAR) & ~taken[at] & mine[at].any((1, 2), keepdims=True)
            depth = shape + 0.2 * depth + 0.6 * _likeness(grey, at, mine[at], around)
        total += np.moveaxis(depth, 0, axis)
    filled = torch.zeros_like(found)
    filled[index] = torch.from_numpy(total > 0)
    return filled


def _interpolate(known: np.ndarray, at: np.ndarray, count: int, gap: int) -> np.ndarray:
    """Depth maps for every slice. They follow the structure's drift, or it would thin out."""
    drift = np.cumsum([(0, 0), *map(_step, known[:-1] > 0, known[1:] > 0)], 0)
    drift = drift - drift.mean(0)
    slices, spare = np.arange(count), int(np.abs(drift).max()) + 1
    nearest = slices.clip(at[0], at[-1])
    path = PchipInterpolator(at, drift)(nearest)
    path += 0.5 * np.outer(slices - nearest, drift[-1] - drift[0]) / (at[-1] - at[0])
    padded = np.pad(known, ((0, 0), (spare, spare), (spare, spare)), mode="edge")
    straight = PchipInterpolator(at, np.stack(list(map(_shift, padded, -drift))))
    depths = np.empty((count, *known.shape[1:]), np.float32)
    for z in slices:
        depth = _shift(straight(nearest[z]), path[z])[spare:-spare, spare:-spare]
        depths[z] = depth - 3 * max(1, depth.max()) * ((z - nearest[z]) / gap) ** 2
    return depths


def _step(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far the structure moves between two slices; not at all if a part just came or went."""
    if not (first.any() and second.any()):
        return np.zeros(2)
    step = np.subtract(ndimage.center_of_mass(second), ndimage.center_of_mass(first))
    moved, still = (
        dice(torch.from_numpy(mask), torch.from_numpy(second))
        for mask in (ndimage.shift(first, step, order=0), first)
    )
    return step * (moved > still)


def _shift(picture: np.ndarray, by: np.ndarray) -> np.ndarray:
    return ndimage.shift(picture, by, order=1, mode="nearest")


def _likeness(
    grey: np.ndarray, at: np.ndarray, inside: np.ndarray, around: np.ndarray
) -> np.ndarray:
    """The log odds that each voxel's intensity is the structure's and not its surroundings'."""
    if not around.any():
        return np.zeros(grey.shape, np.float32)
    samples = grey[at][inside], grey[at][around]
    edges = np.quantile(np.concatenate(samples), np.arange(1, _LEVELS) / _LEVELS)
    mine, other = (
        ndimage.gaussian_filter1d(np.bincount(edges.searchsorted(s), minlength=_LEVELS) / len(s), 1)
        for s in samples
    )
    odds = np.log((mine + 0.003) / (other + 0.003)).astype(np.float32)
    return ndimage.gaussian_filter(np.stack([odds[edges.searchsorted(one)] for one in grey]), 0.6)


def _depth(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Distance from the edge, positive inside."""
    if not mask.any():
        return np.full(mask.shape, -3, np.float32)
    inside, outside = (ndimage.distance_transform_edt(m, spacing) for m in (mask, ~mask))
    return (inside - outside - (mask - 0.5)).astype(np.float32)

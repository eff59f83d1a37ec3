"""Fill in a volume between the slices that a user outlined."""

import numpy as np
import torch
from scipy import ndimage
from scipy.interpolate import PchipInterpolator
from torch import Tensor

Q = dict(trust=0.5, cap=4.0, taper=1.0, out=0.5)


def drawn_planes(weight: Tensor, shape: tuple[int, ...]) -> dict[int, np.ndarray]:
    """By axis, the indices of the slices that are known throughout. A picture has none."""
    planes = {}
    for axis in range(3):
        whole = weight.movedim(axis, 0).flatten(1).all(1).expand(shape[axis])
        if whole.any() and min(shape) > 1:
            planes[axis] = whole.nonzero()[:, 0].numpy()
    return planes


def fill(
    found: Tensor, drawn: Tensor, planes: dict[int, np.ndarray], spacing: tuple[float, ...]
) -> Tensor:
    """Blend what was found in the image with the shape that the drawn slices imply.

    Both are turned into distances from their edges. The drawn shape is interpolated through the
    gaps and tapers off beyond them, so nothing is drawn far from the user's outlines.
    """
    if not drawn.any():
        return found
    gap = max(
        int(np.median(np.diff(at))) if len(at) > 1 else found.shape[axis]
        for axis, at in planes.items()
    )
    box = ndimage.find_objects(drawn.numpy().view(np.uint8))[0]
    index = tuple(slice(max(0, s.start - gap - 8), s.stop + gap + 8) for s in box)
    total = np.zeros(found[index].shape, np.float32)
    for axis, at in planes.items():
        at = at[(at >= index[axis].start) & (at < index[axis].stop)] - index[axis].start
        stacks = (np.moveaxis(mask[index].numpy(), axis, 0) for mask in (found, drawn))
        if len(at):
            total += np.moveaxis(_blend(*stacks, at, np.delete(spacing, axis), gap), 0, axis)
    filled = torch.zeros_like(found)
    filled[index] = torch.from_numpy(total > 0)
    return filled


def _blend(
    found: np.ndarray, drawn: np.ndarray, at: np.ndarray, spacing: np.ndarray, gap: int
) -> np.ndarray:
    seen = np.stack([_depth(one, spacing) for one in found])
    if len(at) < 2:
        return seen
    known = np.stack([_depth(drawn[z], spacing) for z in at])
    slices = np.arange(len(found))
    nearest = slices.clip(at[0], at[-1])
    shape = PchipInterpolator(at, known)(nearest)
    beyond = (np.abs(slices - nearest) / gap)[:, None, None]
    peak = np.maximum(shape.max((1, 2), keepdims=True), spacing.min())
    shape -= Q["taper"] * peak * beyond**2
    cap = Q["cap"] * spacing.min()
    trust = np.where(beyond > 0, Q["out"], Q["trust"])
    return (1 - trust) * shape + trust * seen.clip(-cap, cap)


def _depth(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Distance from the edge, positive inside."""
    if not mask.any():
        return np.full(mask.shape, -2 * spacing.min(), np.float32)
    inside, outside = (ndimage.distance_transform_edt(m, spacing) for m in (mask, ~mask))
    return (inside - outside - (mask - 0.5) * spacing.min()).astype(np.float32)

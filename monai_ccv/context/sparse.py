"""Telling which slices of a volume a person drew on.

A drawn slice is a sheet: it has area in its plane, and nothing on either side of it.
"""

from itertools import pairwise

import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.orientations import io_orientation
from numpy.typing import ArrayLike
from scipy import ndimage

BLUNT = 0.5
"""A stack of slices was cut off, not finished, if an end has this share of its largest area."""
FLAT = 8
"""No structure is this many times as wide as the one slice that holds it is thick."""


def drawn_slices(layers: np.ndarray, affine: ArrayLike | None = None) -> np.ndarray | None:
    """Where (L, I, J, K) label maps were drawn: bool, broadcasting to (I, J, K).

    None if the mask is solid and tapers off at every end, as a finished one does.
    """
    inside, box = _cropped(layers)
    if not inside.any():
        return np.zeros((1, 1, 1), dtype=bool)
    axes = _thickest_first(affine)
    sheets = {axis: _sheet_areas(inside, axis) for axis in axes}
    main = max(axes, key=lambda axis: sheets[axis].sum())
    if sheets[main].sum() < 0.2 * inside.sum():  # drawn in blocks of adjacent slices
        gaps = {axis: np.mean(_areas(inside, axis) == 0) for axis in axes}
        if any(gaps.values()):
            main = max(axes, key=gaps.__getitem__)
        else:
            main = max(axes, key=lambda axis: _bluntness(inside, axis))
            if _bluntness(inside, main) < BLUNT:
                return None

    # Another plane counts only where its sheets stand out from the main plane's slices.
    drawn, rest = {}, inside.copy()
    for axis in axes:
        if axis != main:
            drawn[axis] = sheets[axis] > 0.1 * np.maximum(_areas(inside, axis), 40)
            np.moveaxis(rest, axis, 0)[drawn[axis]] = False
    drawn[main] = _areas(rest, main) > 0

    known = np.zeros((1, 1, 1), dtype=bool)
    for axis, slices in drawn.items():
        if slices.any():
            line = np.zeros(layers.shape[1 + axis], dtype=bool)
            line[box[axis]] = slices
            known = known | np.expand_dims(line, _others(axis))
    return known


def looks_sparse(layers: np.ndarray, affine: ArrayLike | None = None) -> bool:
    """Whether (L, I, J, K) label maps hold slices of a structure rather than all of it."""
    inside, _ = _cropped(layers)
    if not inside.any():
        return False
    spacing = voxel_sizes(np.eye(4) if affine is None else np.asarray(affine))
    sheets = [_sheet_areas(inside, axis) for axis in range(3)]
    mostly_sheets = sum(areas.sum() for areas in sheets) > 0.4 * inside.sum()
    for axis in range(3):
        if _has_gaps(inside, axis):
            return True
        if mostly_sheets and layers.shape[1 + axis] > 4:
            pixel = spacing.prod() / spacing[axis]
            for index in np.flatnonzero(sheets[axis]):
                widest = np.bincount(ndimage.label(inside.take(index, axis))[0].ravel())[1:].max()
                if np.sqrt(min(widest, sheets[axis][index]) * pixel) > FLAT * spacing[axis]:
                    return True
    return False


def _has_gaps(inside: np.ndarray, axis: int) -> bool:
    """Whether short runs of slices line up across empty ones. Separate lesions do not."""
    runs = [run for (run,) in ndimage.find_objects(ndimage.label(_areas(inside, axis))[0])]
    if len(runs) < 2 or np.median([run.stop - run.start for run in runs]) > 2:
        return False
    lined_up, largest = 0, 0
    for before, after in pairwise(runs):
        one, other = inside.take(before.stop - 1, axis), inside.take(after.start, axis)
        smaller = min(one.sum(), other.sum())
        if (one & other).sum() >= 0.3 * smaller:
            lined_up, largest = lined_up + 1, max(largest, smaller)
    # Two specks can line up by chance.
    return 2 * lined_up >= len(runs) - 1 and largest >= (9 if lined_up > 1 else 30)


def bounding_box(inside: np.ndarray) -> tuple[slice, ...]:
    """The smallest block that holds all of a bool mask."""
    axes = range(inside.ndim)
    spans = (np.flatnonzero(inside.any(axis=tuple(set(axes) - {axis}))) for axis in axes)
    return tuple(slice(span[0], span[-1] + 1) if len(span) else slice(0, 0) for span in spans)


def _cropped(layers: np.ndarray) -> tuple[np.ndarray, tuple[slice, ...]]:
    inside = np.asarray(layers.any(axis=0))
    box = bounding_box(inside)
    return inside[box], box


def _others(axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(3) if other != axis)


def _areas(inside: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(np.count_nonzero(inside, axis=_others(axis)))


def _sheet_areas(inside: np.ndarray, axis: int) -> np.ndarray:
    """Per slice, the 2 × 2 patches with nothing above or below: a crossing slice leaves none."""
    stack = np.moveaxis(inside, axis, 0)
    thin = stack.copy(order="K")
    thin[1:] &= ~stack[:-1]
    thin[:-1] &= ~stack[1:]
    thin = thin[:, 1:] & thin[:, :-1]
    return _areas(thin[:, :, 1:] & thin[:, :, :-1], 0)


def _bluntness(inside: np.ndarray, axis: int) -> float:
    areas = _areas(inside, axis)
    return float(max(areas[0], areas[-1]) / areas.max())


def _thickest_first(affine: ArrayLike | None) -> list[int]:
    """The axes by falling spacing; then axial, coronal, sagittal."""
    matrix = np.eye(4) if affine is None else np.asarray(affine)
    spacing, direction = voxel_sizes(matrix).round(3), io_orientation(matrix)[:, 0]
    return sorted(range(3), key=lambda axis: (-spacing[axis], -direction[axis]))

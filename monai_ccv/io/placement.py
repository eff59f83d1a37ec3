"""Putting a mask on a scan's grid."""

from dataclasses import replace

import numpy as np
from nibabel.affines import apply_affine
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from scipy import ndimage

from ..errors import InputError
from .grid import LPS, Grid


def place(layers: np.ndarray, source: Grid, target: Grid, path: object) -> np.ndarray:
    """(L, *source.shape) label maps as (L, *target.shape): by geometry where both have one."""
    if any(source.same_as(replace(target, affine=affine)) for affine in _readings(target)):
        return layers
    if not ((source.placed and target.placed) or _same_extent(source, target)):
        return _by_index(layers, source, target, path)
    solid = layers.reshape(len(layers), *source.solid_shape)
    moved = [_resampled(layer, source.affine, target) for layer in solid]
    placed = (moved[0][None] if len(moved) == 1 else np.stack(moved)).reshape(-1, *target.shape)

    before = np.count_nonzero(layers) * abs(np.linalg.det(source.affine))
    after = np.count_nonzero(placed) * abs(np.linalg.det(target.affine))
    # As many voxels as the scan but somewhere else: the header was lost, not the mask cropped.
    twin = sorted(source.shape) == sorted(target.shape) and not _same_extent(source, target)
    blank = any(np.allclose(source.affine, stock) for stock in (np.eye(4), LPS))
    if before and (not after or (twin and (blank or after < 0.9 * before))):
        raise InputError(
            f"{path} does not lie on its scan, going by the positions in their headers; "
            "check that they belong together, and save the mask with the scan's geometry."
        )
    return placed


def _readings(grid: Grid) -> list[np.ndarray]:
    """A mask that was drawn in a tool which trusts the qform still has the scan's voxels."""
    usable = grid.rival is not None and np.linalg.det(grid.rival) != 0
    return [grid.affine, grid.rival] if usable and grid.rival is not None else [grid.affine]


def _same_extent(source: Grid, target: Grid) -> bool:
    corners = apply_affine(np.linalg.inv(target.affine) @ source.affine, source.corners())
    ends = np.array([corners.min(axis=0), corners.max(axis=0) + 1 - target.solid_shape])
    return bool(np.abs(ends).max() < 0.5)


def _resampled(layer: np.ndarray, affine: np.ndarray, target: Grid) -> np.ndarray:
    """Nearest neighbour. Axes are lined up first, so that storage order cannot settle a tie."""
    turn = io_orientation(np.linalg.inv(target.affine) @ affine)
    to_source = np.linalg.inv(affine @ inv_ornt_aff(turn, layer.shape)) @ target.affine
    layer, shape = apply_orientation(layer, turn), target.solid_shape
    corners = target.corners()
    shift = np.rint(to_source[:3, 3]).astype(int)
    if np.abs(apply_affine(to_source, corners) - corners - shift).max() >= 0.5:
        return ndimage.affine_transform(
            layer, to_source, output_shape=shape, order=0, mode="grid-constant"
        )
    placed = np.zeros(shape, layer.dtype, order="F")
    low, high = np.maximum(-shift, 0), np.minimum(shape, layer.shape - shift)
    if (high > low).all():
        placed[*map(slice, low, high)] = layer[*map(slice, low + shift, high + shift)]
    return placed


def _by_index(layers: np.ndarray, source: Grid, target: Grid, path: object) -> np.ndarray:
    """Where either has no position, voxels can only be paired one for one."""
    if len(source.shape) == 3 and len(target.shape) == 2 and source.shape[2] == 1:
        # Volume formats store a picture column first; an array saved as it was shows by its shape.
        flat = layers[..., 0]
        if target.shape[0] == target.shape[1] and np.allclose(source.affine, np.eye(4)):
            raise InputError(f"{path} does not say which way round it lies; save the mask as PNG.")
        turned = flat.shape[1:] == target.shape[::-1]
        layers = flat.transpose(0, 2, 1) if turned else flat
    elif len(source.shape) == 2 and target.shape == (*source.shape[::-1], 1):
        layers = layers.transpose(0, 2, 1)[..., None]
    if layers.shape[1:] != target.shape:
        sizes = [" × ".join(map(str, grid.shape)) for grid in (source, target)]
        raise InputError(
            f"{path} is {sizes[0]} but its scan is {sizes[1]}; save the mask at the scan's size."
        )
    return layers

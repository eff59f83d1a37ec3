"""The flat greys or colours that a mask had, before JPEG or resizing blurred them."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from ..context.annotation import count_values
from ..context.labels import JPEG_DRIFT, Colour
from ..errors import InputError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_RIPPLE = 32
"""Levels closer than this cannot be told from the ripples that JPEG leaves around an edge."""


def is_soft(codes: np.ndarray) -> bool:
    """Whether most levels occur only along edges, as after smooth resizing or a past JPEG."""
    levels = count_values(codes)
    if len(levels) < 3 or max(levels) < 128:
        return False
    flat = ndimage.maximum_filter(codes, 3) == ndimage.minimum_filter(codes, 3)
    solid = [level for level in count_values(codes[flat]) if level > JPEG_DRIFT]
    if len(levels) < 5:
        return solid == [max(levels)] and min(levels) > JPEG_DRIFT
    return 3 * len(solid) <= len(levels)


def restore(pixels: np.ndarray, path: Path) -> np.ndarray:
    """The flat levels that were drawn, packed, from (H, W, C) pixels with blurred edges."""
    if pixels.max() < _RIPPLE:
        raise InputError(f"{path} is a JPEG, which cannot keep such low label values; use PNG.")
    levels = _flat_levels(pixels, path)
    # JPEG keeps brightness sharp and smears hue, so brightness counts for more.
    weights = _LUMA if pixels.shape[-1] == 3 else np.ones(1, np.float32)
    best = np.full(pixels.shape[:2], np.inf, np.float32)
    codes = np.zeros(best.shape, np.uint8 if pixels.shape[-1] == 1 else np.uint32)
    brightest = ndimage.maximum_filter(pixels @ weights, 3)
    for level in levels:
        offset = pixels - level.astype(np.float32)
        error = np.square(offset @ weights) + 0.05 * np.square(offset).sum(axis=-1)
        if pixels.shape[-1] == 1 and 0 < level[0] < max(other[0] for other in levels):
            # A white shape's blurred rim is not the grey class.
            core = ndimage.minimum_filter(np.abs(offset[..., 0]) < 2 * _RIPPLE, 2)
            error[(brightest - 2 * _RIPPLE > level[0]) & ~ndimage.maximum_filter(core, 5)] = np.inf
        snapped = np.where(level > 255 - JPEG_DRIFT, 255, np.where(level < JPEG_DRIFT, 0, level))
        codes[error < best] = pack(snapped.astype(np.uint8))
        np.minimum(best, error, out=best)
    return codes


def _flat_levels(pixels: np.ndarray, path: Path) -> list[np.ndarray]:
    """Black, then each grey or colour that fills an area."""
    window = (3, 3, 1)
    spread = ndimage.maximum_filter(pixels, window) - ndimage.minimum_filter(pixels, window)
    flat = spread.max(axis=-1) <= JPEG_DRIFT
    levels = [np.zeros(pixels.shape[-1], np.uint8)]
    nearest = _distance(pixels, levels[0])
    while len(levels) <= 16:
        counts = count_values(pack(pixels[flat & (nearest > _RIPPLE)]))
        commonest = max(counts, key=counts.__getitem__, default=0)
        level = np.array(unpack(commonest), np.uint8)[-pixels.shape[-1] :]
        distance = _distance(pixels, level)
        # Ripples make flat patches too, but small ones, and close to a level that is known.
        patch = flat & (distance <= JPEG_DRIFT)
        apart = _distance(np.array(levels), level).min()
        if not counts or patch.sum() < (
            4 if apart > 100 else 0.25 * (distance < apart / 2).sum() + 9
        ):
            break
        levels.append(level)
        nearest = np.minimum(nearest, distance)
        if pixels.shape[-1] == 3:
            for other in levels[1:-1]:
                nearest[_smeared(pixels, level, other)] = 0
    if len(levels) > 16 or flat.mean() < 0.1 or (nearest[flat] > JPEG_DRIFT).mean() > 0.15:
        raise InputError(f"{path} has smooth shades, not flat classes; check that it is a mask.")
    if len(levels) == 1 or (nearest > 200).any():  # lines too thin to have a flat inside
        far = pixels[nearest > 0.9 * nearest.max()]
        levels.append(np.median(far, axis=0).astype(np.uint8))
    elif (band := _narrow_level(pixels, nearest, levels)) is not None:
        levels.append(band)
    return levels


def _smeared(pixels: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where two colours meet, and JPEG has given one's brightness some other hue."""
    colours, brightness = (first, second), pixels @ _LUMA
    beside = [ndimage.maximum_filter(_distance(pixels, one) < 2 * _RIPPLE, 9) for one in colours]
    as_bright = [np.abs(brightness - one @ _LUMA) < 1.5 * _RIPPLE for one in colours]
    return np.asarray(np.all(beside, 0) & np.any(as_bright, 0))


def _narrow_level(
    pixels: np.ndarray, nearest: np.ndarray, levels: list[np.ndarray]
) -> np.ndarray | None:
    """A class so narrow that ripples cover it. A blurred edge is a ramp, or one pixel wide."""
    unexplained = nearest > 2 * JPEG_DRIFT
    thick = ndimage.minimum_filter(unexplained, 2)
    if not thick.any():
        return None
    level = np.median(pixels[thick], axis=0).astype(np.uint8)
    apart = int(_distance(np.array(levels), level).min())
    band = unexplained & (_distance(pixels, level) <= apart // 3)
    wide = ndimage.minimum_filter(band, 2).sum() > 0.1 * band.sum() + 9
    return level if apart > _RIPPLE and wide and band.sum() > 0.55 * unexplained.sum() else None


def _distance(pixels: np.ndarray, level: np.ndarray) -> np.ndarray:
    return np.asarray((np.maximum(pixels, level) - np.minimum(pixels, level)).max(axis=-1))


def pack(pixels: np.ndarray) -> np.ndarray:
    """(..., C) bytes as one number each."""
    codes = np.zeros(pixels.shape[:-1], np.uint32)
    for channel in np.moveaxis(pixels, -1, 0):
        codes <<= 8
        codes |= channel
    return codes


def unpack(code: int) -> Colour:
    return code >> 16, code >> 8 & 255, code & 255

"""Random views. Each is drawn on its own, and a whole batch is then warped at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .scans import Thing

_TILT = np.radians(12)
_NARROWEST_STRIP = 0.2


class View(NamedTuple):
    """Where each pixel of a view comes from, in coordinates from −1 to 1, and its new tone."""

    affine: np.ndarray  # (2, 3)
    strips: np.ndarray  # (2, 2): along x and y, the start and width of the part that is shown
    tone: np.ndarray  # gamma, contrast, saturation, sharpness, and the gain of each channel


def random_view(
    random: np.random.Generator,
    mirrors: tuple[bool, bool],
    zoom: tuple[float, float],
    jitter: float,
) -> View:
    """`zoom` is the range of the magnification's logarithm."""
    angle = random.uniform(-_TILT, _TILT)
    if all(mirrors):
        angle = np.pi / 2 * (random.integers(4) + random.random() * random.integers(2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    scale = np.exp(-random.uniform(*zoom) + (zoom[1] - zoom[0]) * random.uniform(-0.15, 0.15, 2))
    flips = np.where(mirrors, random.choice([-1, 1], 2), 1)
    shift = random.uniform(-1, 1, 2) * (np.abs(1 - scale) + 0.1)
    affine = np.column_stack([(scale * flips)[:, None] * turn, shift])
    tone = np.exp(jitter * random.uniform(-1, 1, 7) * [1.2, 1, 1.2, 4, 0.3, 0.3, 0.3])
    tone[4:] *= np.exp(jitter * random.uniform(-1, 1))
    return View(affine, np.array([[-1.0, 2], [-1, 2]]), tone)


def without(things: Sequence[Thing], view: View, mirrors: tuple[bool, bool]) -> View | None:
    """The view filled with reflections of the widest strip beside the things, if there is one.

    Sets often show a lesion in every picture. These views teach that there may be none.
    """
    boxes = np.array([thing.box for thing in things])
    low, high = boxes[:, :2].min(0) - 0.04, boxes[:, 2:].max(0) + 0.04
    strips = [(low[a], 0, a) for a in (0, 1)] + [(1 - high[a], high[a], a) for a in (0, 1)]
    width, start, axis = max((s for s in strips if mirrors[s[2]]), default=(0, 0, 0))
    if width < _NARROWEST_STRIP:
        return None
    shown = view.strips.copy()
    shown[axis] = 2 * start - 1, 2 * width
    return view._replace(strips=shown)


def apply(planes: Tensor, views: Sequence[View], side: int) -> Tensor:
    """Warp (B, planes, H, W) uint8 to (B, planes, side, side) in [0, 1]; tone the first three."""
    affine, strips, tone = (
        torch.tensor(np.stack(part), dtype=torch.float32).to(planes.device)
        for part in zip(*views, strict=True)
    )
    grid = functional.affine_grid(affine, [len(views), 1, side, side], align_corners=False)
    start, width = strips[:, None, None].unbind(-1)
    folded = start + width - ((grid - start) % (2 * width) - width).abs()
    grid = torch.where(grid.abs() < 1, folded, grid)
    warped = functional.grid_sample(planes / 255, grid, align_corners=False)
    warped[:, :3] = _toned(warped[:, :3], tone[..., None, None])
    return warped


def _toned(images: Tensor, tone: Tensor) -> Tensor:
    gamma, contrast, saturation, sharpness, gains = tone.split([1, 1, 1, 1, 3], 1)
    images = images**gamma
    images = torch.lerp(functional.avg_pool2d(images, 3, 1, 1), images, sharpness)
    grey = images.mean(1, keepdim=True)
    # A grey scan stays grey.
    is_coloured = (images - grey).abs().amax((1, 2, 3), keepdim=True) > 1e-3
    gains = torch.where(is_coloured, gains, gains[:, :1])
    images = torch.lerp(grey, images, saturation)
    images = torch.lerp(grey.mean((2, 3), keepdim=True), images, contrast)
    return (images * gains).clamp(0, 1)

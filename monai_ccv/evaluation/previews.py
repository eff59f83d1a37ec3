"""Small pictures of a result, for the report."""

import base64
import io
from typing import Any, TypedDict

import numpy as np
from PIL import Image
from scipy import ndimage
from torch import Tensor

from ..context.annotation import Annotation
from ..context.labels import LabelTable
from ..task.geometry import Layout
from ..task.intensity import Intensity

SIDE = 384
MOST_SLICES = 24
_MOST_ZOOM = 4  # the browser enlarges further
_SMALL = 0.2  # a structure under this share of the picture's side also gets a close-up
_FILL, _EDGE = 45, 255  # opacities
_Box = tuple[slice, slice]


class Frame(TypedDict):
    """One slice. Each view is the scan and its overlay, as data URLs; the second is a close-up."""

    number: int
    area: int
    views: list[tuple[str, str]]


class Preview(TypedDict):
    slices: int
    frames: list[Frame]


def make_preview(
    image: Tensor, mask: Annotation | None, labels: LabelTable, intensity: Intensity
) -> Preview:
    """Slices through the structure and just beyond it, hung as a radiologist would."""
    layout = Layout.of(image)
    upright = layout.to_slices(image)
    scan = upright.cpu().numpy()
    layers = np.zeros_like(scan[:, :1], np.uint8)
    if mask is not None:
        layers = layout.to_slices(mask.layers).cpu().numpy()
    areas = np.array([np.count_nonzero(layer) for layer in layers])
    numbers = _choose_slices(areas)
    boxes = _boxes(np.max(layers[numbers], (0, 1)) > 0)
    colour = image.ndim == len(image) == 3
    windows = intensity.windows(upright if colour else upright[:, :1], colour=colour)

    def view(number: int, box: _Box) -> tuple[str, str]:
        planes, drawn = scan[number][:, *box], layers[number][:, *box]
        extent = np.multiply(planes.shape[1:], layout.spacing[1:])
        side = min(SIDE, _MOST_ZOOM * max(planes.shape[1:]))
        height, width = np.maximum(1, np.round(extent * side / extent.max())).astype(int).tolist()
        return (
            _data_url(_draw_scan(planes, windows, (width, height)), "jpeg", quality=75),
            _data_url(draw_overlay(drawn, labels, (width, height)), "png", compress_level=3),
        )

    frames = [
        Frame(number=n + 1, area=int(areas[n]), views=[view(n, box) for box in boxes])
        for n in numbers
    ]
    return Preview(slices=len(scan), frames=frames)


def _choose_slices(areas: np.ndarray) -> list[int]:
    filled = areas > 0
    wanted = np.flatnonzero(ndimage.binary_dilation(filled) if filled.any() else ~filled)
    spread = wanted[np.linspace(0, len(wanted) - 1, MOST_SLICES - 1).round().astype(int)]
    return sorted({*spread.tolist(), int(areas.argmax())})


def _boxes(inside: np.ndarray) -> list[_Box]:
    whole = (slice(None), slice(None))
    if not inside.any():
        return [whole]
    spans = [np.flatnonzero(inside.any(axis))[[0, -1]] for axis in (1, 0)]
    longest = max(last - first + 1 for first, last in spans)
    if longest > _SMALL * max(inside.shape):
        return [whole]
    reach = max(3 * longest // 2, 16)
    rows, columns = (slice(max(0, s.sum() // 2 - reach), s.sum() // 2 + reach) for s in spans)
    return [whole, (rows, columns)]


def _draw_scan(
    planes: np.ndarray, windows: list[tuple[float, float]], size: tuple[int, int]
) -> Image.Image:
    step = max(1, max(planes.shape[1:]) // (2 * SIDE))
    low, high = np.array(windows, np.float32).T[..., None, None]
    scaled = (np.ascontiguousarray(planes[: len(windows), ::step, ::step]) - low) * (
        255 / (high - low)
    )
    bands = [Image.fromarray(band) for band in np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)]
    picture = Image.merge("RGB", bands) if len(bands) == 3 else bands[0]
    return picture.resize(size, Image.Resampling.BILINEAR)


def draw_overlay(layers: np.ndarray, labels: LabelTable, size: tuple[int, int]) -> Image.Image:
    """(L, H, W) label maps as tinted outlines on a clear ground, of (width, height) `size`."""
    indices = np.zeros(size[::-1], np.uint8)
    palette = [0, 0, 0, 0]
    for label in labels:
        inside = (layers == label.value).any(0)
        if not inside.any():
            continue
        inside = _resize_keeping_specks(inside, size)
        fill = min(len(palette) // 4, 254)
        indices[inside] = fill
        indices[inside & ~_erode(inside, 1 + (max(size) == SIDE))] = fill + 1
        palette += [*label.colour, _FILL, *label.colour, _EDGE]
    overlay = Image.fromarray(indices)
    overlay.putpalette(palette[: 4 * 256], "RGBA")
    return overlay


def _erode(inside: np.ndarray, by: int) -> np.ndarray:
    """By shifts, which take a fraction of the time of SciPy's general erosion."""
    wide, near, far = np.pad(inside, by), slice(-2 * by), slice(2 * by, None)
    return wide[near, by:-by] & wide[far, by:-by] & wide[by:-by, near] & wide[by:-by, far]


def _resize_keeping_specks(inside: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    for axis, length in enumerate(size[::-1]):
        starts = np.arange(length) * inside.shape[axis] // length
        inside = np.logical_or.reduceat(inside, starts, axis)
    return inside


def _data_url(picture: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"

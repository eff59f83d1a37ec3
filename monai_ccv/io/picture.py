"""PNG, JPEG, TIFF and BMP."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..context.annotation import Annotation
from ..context.labels import LabelTable
from .case import Case
from .drawing import Drawing
from .grid import Grid


def read_grid(path: Path) -> Grid:
    return read_pixels(path)[1]


def read_pixels(path: Path) -> tuple[np.ndarray, Grid]:
    with Image.open(path) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        grey = picture.mode in ("L", "I", "F") or picture.mode.startswith("I;")
        pixels = np.array(picture if grey else picture.convert("RGB"))
    return pixels[None] if grey else np.moveaxis(pixels, -1, 0), Grid(pixels.shape[:2])


def read_drawing(path: Path, case: Case | None) -> Drawing:
    pixels, grid = read_pixels(path)
    return Drawing.of_values(pixels.max(axis=0), grid, path)


def write(path: Path, mask: Annotation, grid: Grid, labels: LabelTable) -> None:
    values = mask.label_map().numpy()
    Image.fromarray(values.astype(np.uint8 if values.max() < 256 else np.uint16)).save(path, "PNG")

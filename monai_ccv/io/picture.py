"""PNG, JPEG, TIFF and BMP."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

from ..context.annotation import Annotation
from ..context.labels import LabelTable
from ..errors import InputError
from . import paint
from .case import Case
from .drawing import Drawing
from .formats import handler
from .grid import Grid

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF")  # Names often lie among these.


def read_grid(path: Path) -> Grid:
    with _open(path) as picture:
        # Pillow gives a TIFF's size as it is shown, and the others' as they are stored.
        turned = picture.format != "TIFF" and _orientation(picture) > 4
        return Grid(picture.size if turned else picture.size[::-1])


def read_pixels(path: Path) -> tuple[np.ndarray, Grid]:
    with _open(path) as picture:
        pixels = _deep_colour(picture, path)
        if pixels is None:
            ImageOps.exif_transpose(picture, in_place=True)
            plain = _is_grey(picture) or picture.mode == "RGB"
            pixels = np.atleast_3d(np.array(picture if plain else picture.convert("RGB")))
    return np.moveaxis(pixels, -1, 0), Grid(pixels.shape[:2])


def read_drawing(path: Path, case: Case | None, target: Grid | None) -> Drawing:
    with _open(path) as picture:
        lossy = picture.format in ("JPEG", "MPO") or "jpeg" in str(picture.info.get("compression"))
        deep = _deep_colour(picture, path)
        if deep is not None and (deep == deep[..., :1]).all():
            return Drawing.of_values(deep[..., 0], Grid(deep.shape[:2]), path)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode == "P" and (drawing := paint.from_palette(picture, path)):
            return drawing
        pixels = np.array(picture) if _is_grey(picture) else paint.visible(picture)
    return paint.from_pixels(pixels, path, lossy=lossy)


def write(path: Path, mask: Annotation, grid: Grid, labels: LabelTable) -> None:
    """Grey levels; with a palette if the examples were in colour. Either way, label values."""
    values = mask.label_map().numpy()
    if values.ndim == 3:
        values = values[..., 0].T
    wide = max([values.max(), *(label.value for label in labels)]) > 255
    picture = Image.fromarray(values.astype(np.uint16 if wide else np.uint8, copy=False))
    if not wide and any(label.painted for label in labels):
        palette = np.zeros((256, 3), np.uint8)
        palette[[label.value for label in labels]] = [label.colour for label in labels]
        picture.putpalette(palette.tobytes())
    picture.save(path, "PNG")


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            if picture.format != "MPO":  # whose other frames are previews
                size = picture.size
                pages = sum(page.size == size for page in ImageSequence.Iterator(picture))
                if pages > 1:
                    raise InputError(
                        f"{path} is a stack of {pages} pictures; save it as NIfTI or NRRD, "
                        "or as one file per picture."
                    )
                picture.seek(0)
            yield picture
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise InputError(f"{path} is above the limit of {limit} megapixels; shrink it.") from None


def _is_grey(picture: Image.Image) -> bool:
    return picture.mode in ("L", "I", "F") or picture.mode.startswith("I;")


def _orientation(picture: Image.Image) -> int:
    return int(picture.getexif().get(ExifTags.Base.Orientation, 1))


def _deep_colour(picture: Any, path: Path) -> np.ndarray | None:
    """(H, W, C) for 16-bit colour, of which Pillow would keep only the top 8 bits."""
    if _is_grey(picture) or not any(";16" in str(tile[3]) for tile in picture.tile):
        return None
    if picture.format not in ("PNG", "TIFF"):
        return None
    if _orientation(picture) != 1:
        raise InputError(f"{path} is 16-bit colour with a rotation tag; save it upright.")
    pixels = handler("nrrd").read_array(path, f"{picture.format}ImageIO")
    return pixels[..., : 3 if pixels.shape[-1] > 2 else 1]

"""The classes in a mask that was saved as a picture."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..context.annotation import count_values
from ..context.labels import Colour, Mark
from .blur import is_soft, pack, restore, unpack
from .drawing import Drawing
from .grid import Grid
from .limits import check_classes

_WHITE = 0xFFFFFF


def from_palette(picture: Image.Image, path: Path) -> Drawing | None:
    """Indices are the classes. None if the palette is only a way to store greys or colours."""
    indices = np.array(picture)
    palette = np.zeros((256, 3), int)
    entries = np.reshape(picture.getpalette() or [], (-1, 3))
    palette[: len(entries)] = entries
    used = list(count_values(indices))
    colours = [_colour(palette[index]) for index in used]
    if len({_colour(palette[0]), *colours}) <= len(used) and not palette[0].any():
        return Drawing.of_values(indices, Grid(indices.shape), path)  # Colours tell nothing.
    clear = picture.info.get("transparency") in (0, b"\0")
    greys = all(len(set(colour)) == 1 for colour in colours)
    if greys or (palette[0].any() and not clear):
        return None
    if len(used) > 16 and is_soft(pack(palette.astype(np.uint8))[indices]):
        return None
    marks = [Mark(i, colour=colour, painted=True) for i, colour in zip(used, colours, strict=True)]
    return Drawing.of_values(indices, Grid(indices.shape), path, marks)


def visible(picture: Image.Image) -> np.ndarray:
    """(H, W) if grey, else (H, W, 3). What is transparent is background."""
    pixels = np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    colours = pixels[..., :3]
    if pixels.shape[-1] == 4 and pixels[..., 3].min() == 0 < pixels[..., 3].max():
        alpha = pixels[..., 3]
        colours[alpha <= alpha.max() // 2] = 0
        if not colours.any():  # drawn in black on nothing
            colours[alpha > alpha.max() // 2] = 255
    return colours[..., 0].copy() if (colours == colours[..., :1]).all() else colours


def from_pixels(pixels: np.ndarray, path: Path, *, lossy: bool) -> Drawing:
    """Grey levels are label values; colours are classes without a number."""
    grid, grey = Grid(pixels.shape[:2]), pixels.ndim == 2
    if pixels.dtype != np.uint8:
        return Drawing.of_values(pixels, grid, path)
    codes = pixels if grey else pack(pixels)
    rough = bool(codes.any()) and (lossy or is_soft(codes))
    if rough:
        codes = restore(np.atleast_3d(pixels), path)
    found = list(count_values(codes))
    check_classes(len(found), path)
    if not grey and all(len(set(unpack(code))) == 1 for code in found):
        grey, codes, found = True, codes & 255, [code & 255 for code in found]
    if grey:
        marks = [Mark(value, rough=rough and value != 255) for value in found]
        return Drawing.of_values(codes, grid, path, marks)

    if _WHITE in found and codes.all():  # painted on white paper
        found.remove(_WHITE)
    values, marks = np.zeros(grid.shape, np.uint8), []
    for value, code in enumerate(reversed(found), 1):
        values[codes == code] = value
        marks.append(Mark(value, colour=unpack(code), painted=True, numbered=False, rough=rough))
    return Drawing.of_values(values, grid, path, marks)


def _colour(entry: np.ndarray) -> Colour:
    return int(entry[0]), int(entry[1]), int(entry[2])

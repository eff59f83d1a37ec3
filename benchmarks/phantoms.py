"""Large made-up scans with known targets, in `images/` and `masks/` under a folder."""

from collections.abc import Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def paths(folder: Path, name: str) -> list[Path]:
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    return [folder / kind / name for kind in ("images", "masks")]


def save_ct(
    folder: Path,
    name: str,
    slices: int,
    centres: Sequence[tuple[int, int, int]],
    seed: int,
    radii: tuple[float, float, float] = (12, 12, 1.9),
    side: int = 512,
) -> None:
    """A round body in air, with an ellipsoid of its own class and density at each centre."""
    random = np.random.default_rng(seed)
    rows, columns = np.ogrid[:side, :side]
    body = np.hypot(rows - side / 2, columns - side / 2) < 0.46 * side
    image, mask = (np.zeros((side, side, slices), kind, "F") for kind in (np.int16, np.uint8))
    for z in range(slices):
        tissue = ndimage.zoom(random.normal(30, 20, (side // 32,) * 2), 32, order=1)
        for value, (y, x, depth) in enumerate(centres, 1):
            if (room := 1 - ((z - depth) / radii[2]) ** 2) > 0:
                inside = ((rows - y) / radii[0]) ** 2 + ((columns - x) / radii[1]) ** 2 < room
                mask[inside, z], tissue[inside] = value, 130 + 15 * value
        image[..., z] = np.where(body, tissue, -1000) + random.normal(0, 10, body.shape)
    for array, path in zip((image, mask), paths(folder, f"{name}.nii.gz"), strict=True):
        nib.save(nib.Nifti1Image(array, np.diag([0.8, 0.8, 2.0, 1.0])), path)


def save_picture(folder: Path, name: str, side: int, width: int, seed: int) -> None:
    """A mottled colour picture with one bright disc."""
    random = np.random.default_rng(seed)
    mottled = Image.fromarray(random.integers(60, 110, (100, 100, 3), np.uint8))
    image, mask = mottled.resize((side, side)), Image.new("L", (side, side))
    corner = random.integers(side - width, size=2).tolist()
    box = [*corner, *(one + width for one in corner)]
    ImageDraw.Draw(image).ellipse(box, (210, 170, 160))
    ImageDraw.Draw(mask).ellipse(box, 255)
    for picture, path in zip((image, mask), paths(folder, f"{name}.png"), strict=True):
        picture.save(path, compress_level=1)

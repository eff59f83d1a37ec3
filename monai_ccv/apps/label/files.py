"""Telling cheaply what has changed on disk, and files in the form that viewers load."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ... import io
from ...io.grid import Grid
from ...io.itk import set_geometry

Stamp = tuple[tuple[int, ...], ...]


def stamp(paths: Iterable[Path]) -> Stamp:
    """Changes whenever one of the files does, without reading them. A folder is its files."""
    stamps: list[tuple[int, ...]] = []
    for path in paths:
        try:
            state = path.stat()
        except OSError:
            stamps.append(())
            continue
        stamps.append((state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
        if path.is_dir():
            stamps += stamp(sorted(path.iterdir()))
    return tuple(stamps)


def case_stamp(case: io.Case) -> Stamp:
    return stamp(case.files + case.companions)


def listing(folder: Path, skip: Path | None = None) -> frozenset[str]:
    """The paths of the files under a folder, less what is hidden and what lies in `skip`."""
    found: list[str] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [one for one in folders if one[0] != "." and Path(parent, one) != skip]
        found += [f"{parent}{os.sep}{name}" for name in names if name[0] != "."]
    return frozenset(found)


def digest(text: str) -> str:
    """A name that is safe for a file, whatever the text."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]


@cache  # The folder lasts as long as the object does.
def keep_uploads_private() -> tempfile.TemporaryDirectory[str]:
    """MONAI Label leaves uploads in the temporary folder, for every user of the machine to read."""
    folder = tempfile.TemporaryDirectory(prefix="monai-ccv-")
    tempfile.tempdir = folder.name
    return folder


def viewable(case: io.Case, folder: Path) -> Path:
    """The scan as one file that a viewer puts on the same grid as its masks."""
    files = case.files + case.companions
    # Viewers differ on a JPEG's or a TIFF's resolution and rotation.
    plain = case.kind in ("nifti", "nrrd", "metaimage") or files[0].suffix.lower() == ".png"
    if plain and len(files) == 1:
        return files[0]
    path = folder / f"{case.fingerprint[:24]}.nrrd"
    if not path.exists():
        scan = io.read_image(case)
        channels, affine = Grid.of(scan).as_volume(scan.numpy())
        values = np.ascontiguousarray(channels.T if len(channels) > 1 else channels[0].T)
        for smaller in np.uint8, np.int16:
            if np.array_equal(values.astype(smaller), values):
                values = values.astype(smaller)
                break
        image = sitk.GetImageFromArray(values, isVector=len(channels) > 1)
        set_geometry(image, affine)
        with io.atomic_write(path) as temporary:
            sitk.WriteImage(image, str(temporary))
    return path

"""NIfTI, by nibabel's rule for position: the sform if it is set, else the qform."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..context.annotation import Annotation
from ..errors import InputError
from .case import Case
from .drawing import Drawing
from .grid import Grid, checked_affine
from .limits import check_shape, check_stored

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by NIfTI's codes for metres and microns


def read_grid(path: Path) -> Grid:
    return _grid(_open(path), path)


def read_pixels(path: Path) -> tuple[np.ndarray, Grid]:
    image = _open(path)
    grid = _grid(image, path)
    if image.get_data_dtype().names:
        values = structured_to_unstructured(np.asarray(image.dataobj))[..., :3]
    elif image.get_data_dtype().kind == "c":
        values = np.abs(image.dataobj)
    elif (image.dataobj.slope, image.dataobj.inter) == (1, 0):
        values = np.asarray(image.dataobj)
    else:
        values = image.get_fdata(dtype=np.float32, caching="unchanged")
    return np.moveaxis(values.reshape((*grid.shape, -1), order="F"), -1, 0), grid


def is_colour(path: Path) -> bool:
    """Whether several values per voxel are its colour or a vector, rather than a time series."""
    return (*_open(path).shape, 1, 1, 1)[3] == 1


def read_drawing(path: Path, case: Case | None, target: Grid | None) -> Drawing:
    values, grid = read_pixels(path)
    if len(values) > 1:
        raise InputError(f"{path} holds {len(values)} volumes; save the mask as one label map.")
    return Drawing.of_values(values[0], grid, path)


def write(path: Path, mask: Annotation, grid: Grid, like: Path | None, description: str) -> None:
    """Write a label map; with the header of `like`, if the scan was a NIfTI file too."""
    layers, affine = grid.as_volume(mask.label_map().numpy()[None])
    values = layers[0].astype(np.uint8 if layers.dtype == np.uint8 else np.uint16, copy=False)
    if like is None:
        image: Any = nib.Nifti1Image(values, affine)
        image.set_qform(affine, "scanner")
        image.set_sform(affine, "scanner")
        if not np.allclose(image.header.get_qform(), affine, atol=1e-3):
            image.set_qform(None)  # It cannot hold a tilted gantry's shear, and would mislead.
        image.header.set_xyzt_units("mm")
    else:
        source = _open(like)
        header = source.header.copy()
        header.extensions.clear()  # These, and the text fields, can name the patient.
        for field in {"aux_file", "db_name", "intent_name"} & set(header):
            header[field] = b""
        header["cal_min"] = header["cal_max"] = header["intent_code"] = 0
        shape = source.shape if math.prod(source.shape) == values.size else values.shape
        image = type(source)(values.reshape(shape), None, header, dtype=values.dtype)
        image.header["pixdim"] = source.header["pixdim"]
    image.header["descrip"] = description.encode("ascii", "replace")[:79]
    image.to_filename(path)


def _open(path: Path) -> Any:
    image: Any = nib.load(path, mmap=False)
    if not isinstance(image, nib.Nifti1Image):
        raise InputError(f"{path} is not a NIfTI volume; export it as one.")
    check_shape(image.shape, path)
    needed = math.prod(map(int, image.shape)) * image.get_data_dtype().itemsize
    check_stored(path, needed, compressed=path.suffix.lower() == ".gz")
    return image


def _grid(image: Any, path: Path) -> Grid:
    header = image.header
    scale = _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    to_mm = np.diag([scale, scale, scale, 1])
    affine = checked_affine(to_mm @ image.affine, path)
    placed = bool(header["sform_code"] or header["qform_code"])
    rival = to_mm @ header.get_qform() if header["sform_code"] and header["qform_code"] else None
    return Grid(tuple(map(int, (*image.shape, 1, 1)[:3])), affine, True, placed, rival)

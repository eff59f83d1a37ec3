"""Masks to files."""

from dataclasses import replace
from pathlib import Path

from ..context.annotation import Annotation
from ..context.labels import LabelTable
from ..errors import InputError
from .atomic import atomic_write
from .case import Case
from .formats import handler, split_name
from .reading import read_grid

FORMATS = {"png": ".png", "nifti": ".nii.gz", "nrrd": ".nrrd", "seg": ".dcm", "rtstruct": ".dcm"}
"""Each output format's extension."""

_NATIVE = {"picture": "png", "nifti": "nifti", "nrrd": "nrrd", "metaimage": "nrrd", "dicom": "seg"}


def mask_path(case: Case, output: str | Path, format: str | None = None) -> Path:
    """Where a case's mask goes: in `format`, or in the one that suits the scan."""
    if format is not None:
        _check_format(case, format)
    return Path(output) / f"{case.name}{FORMATS[format or _NATIVE[case.kind]]}"


def write_mask(
    annotation: Annotation,
    *,
    case: Case,
    labels: LabelTable,
    path: str | Path,
    description: str = "",
    format: str | None = None,
) -> None:
    """Write a mask on its scan's own grid, whole or not at all.

    The format follows from `path`; `.dcm` is a SEG unless `format` is `rtstruct`. `description`
    goes where a viewer shows it.
    """
    path = Path(path)
    kind = split_name(path)[1]
    format = format or (_NATIVE[kind] if kind else None)
    if format is None:
        raise InputError(
            f"{path} has no known mask format; end it in .png, .nii.gz, .nrrd or .dcm."
        )
    _check_format(case, format)
    if path.exists() and any(path.samefile(file) for file in case.files):
        raise InputError(f"{path} is the scan itself; choose another output folder.")
    grid, mask = read_grid(case), replace(annotation, layers=annotation.layers.cpu())
    if tuple(mask.layers.shape[1:]) != grid.shape:
        raise ValueError(f"The mask is {tuple(mask.layers.shape[1:])}, its scan {grid.shape}.")
    with atomic_write(path) as temporary:
        if format == "png":
            handler("picture").write(temporary, mask, grid, labels)
        elif format == "nifti":
            like = case.files[0] if case.kind == "nifti" else None
            handler("nifti").write(temporary, mask, grid, like, description)
        elif format == "nrrd":
            flat = len(grid.shape) == 2 and case.kind in ("nrrd", "metaimage")
            handler("nrrd").write(temporary, mask, grid, labels, description, flat)
        else:
            handler("dicom").write(temporary, mask, case, labels, description, format)


def _check_format(case: Case, format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}; choose from {', '.join(FORMATS)}.")
    if format in ("seg", "rtstruct") and case.kind != "dicom":
        raise InputError(
            f"{case.source} is not DICOM, which {format.upper()} must refer to; use --format nrrd."
        )
    if format not in ("png", "rtstruct") or case.kind == "picture":
        return
    try:
        grid = read_grid(case)
    except InputError:
        return  # Reading the case says why.
    if format == "png" and grid.solid_shape[2] > 1:
        raise InputError(f"{case.source} is a volume, which no PNG can hold; use --format nifti.")
    if format == "rtstruct" and not grid.placed:
        raise InputError(f"{case.source} has no position, which contours need; use --format seg.")

"""A result as MONAI Label's clients expect it: on the scan's grid, classes counted from 1."""

import os
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import torch

from ... import io
from ...context.annotation import Annotation
from ...context.labels import LabelTable
from ...errors import InputError
from ...evaluation.ledger import describe
from ...io.drawing import renumber
from ...result import Result
from .hints import Request

Answer = tuple[str | None, dict[str, Any]]

_EXTENSIONS = ".nrrd", ".seg.nrrd", ".nii.gz", ".nii", ".png", ".dcm"
_OVERLAPPING = ".seg.nrrd", ".dcm"


def numbered(labels: LabelTable) -> dict[str, int]:
    return {label.name: number for number, label in enumerate(labels, 1)}


def answer(result: Result, labels: LabelTable, case: io.Case, request: Request) -> Answer:
    """A temporary file with the masks of `labels`, which the server deletes, and their ratings."""
    extension = request.get("result_extension") or ".nrrd"
    if extension not in _EXTENSIONS:
        raise InputError(f"A mask cannot be {extension}; choose from {', '.join(_EXTENSIONS)}.")
    numbers = {label.value: number for number, label in enumerate(labels, 1)}
    mask = Annotation(torch.from_numpy(renumber(result.mask.layers.cpu().numpy(), numbers)))
    if extension not in _OVERLAPPING:
        mask = Annotation(mask.label_map()[None])
    table = tuple(replace(label, value=numbers[label.value], painted=False) for label in labels)
    result = replace(result, ratings=tuple(r for r in result.ratings if r.value in numbers))

    handle, path = tempfile.mkstemp(suffix=extension)
    os.close(handle)
    try:
        io.write_mask(mask, case=case, labels=table, path=path, description=describe(result))
        if extension == ".nrrd" and request.get("result_compress") is False:
            # OHIF asks for this, and cannot unpack an odd number of voxels.
            sitk.WriteImage(sitk.ReadImage(path), path, useCompression=False)
    except BaseException:
        Path(path).unlink()
        raise
    names = {label.value: label.name for label in labels}
    return path, {
        "label_names": numbered(labels),
        "summary": describe(result),
        "review": any(rating.review for rating in result.ratings),
        "ratings": [
            asdict(rating) | {"name": names[rating.value], "review": rating.review}
            for rating in result.ratings
        ],
    }

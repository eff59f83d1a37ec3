"""DICOM: image series in; SEG and RTSTRUCT in and out."""

import logging
from pathlib import Path

from ...context.annotation import Annotation
from ...context.labels import LabelTable
from ...errors import InputError
from ..case import Case
from ..drawing import Drawing
from ..grid import Grid
from .headers import read_dataset, referenced_uids
from .pixels import read_pixels
from .rtstruct import read_rtstruct
from .rtstruct_writer import write_rtstruct
from .seg import read_seg
from .series import find_series, masks_referring
from .stack import Stack

__all__ = ["find_series", "masks_referring", "read_drawing", "read_grid", "read_pixels", "write"]

# These log the values that they find fault with, a patient's name among them.
for _library in "pydicom", "highdicom":
    logging.getLogger(_library).setLevel(logging.CRITICAL)


def read_grid(case: Case) -> Grid:
    return Stack.of(case).grid


def read_drawing(path: Path, case: Case | None, target: Grid | None) -> Drawing:
    dataset = read_dataset(path, pixels=True)
    if not ("SegmentSequence" in dataset or "StructureSetROISequence" in dataset):
        raise InputError(f"{path} is DICOM but neither a SEG nor an RTSTRUCT; export it as one.")
    derived = False
    if case and case.kind == "dicom":
        source, uids = read_dataset(case.files[0]), referenced_uids(dataset)
        derived = source.get("SeriesInstanceUID") in uids
        frame = source.get("FrameOfReferenceUID")
        if uids and not (derived or frame in uids or source.get("SOPInstanceUID") in uids):
            raise InputError(
                f"{path} was drawn on another scan than {case.source}; pair it with its own."
            )
    if "SegmentSequence" in dataset:
        return read_seg(dataset, path, target, derived=derived)
    return read_rtstruct(dataset, path, target)


def write(
    path: Path, mask: Annotation, case: Case, labels: LabelTable, description: str, format: str
) -> None:
    if format == "rtstruct":
        write_rtstruct(path, mask, Stack.of(case), labels, description)
    else:
        from .seg_writer import write_seg  # highdicom takes a second to import

        write_seg(path, mask, Stack.of(case), labels, description)

"""Looking things up in DICOM headers."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from ..formats import reading
from ..limits import check_file

_CENTIMETRES = 3  # DICOM's code for an ultrasound region's unit


def read_dataset(path: Path, *, pixels: bool = False) -> Dataset:
    with reading(path):
        check_file(path)
        dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:  # saved without a preamble
        implicit = dataset.original_encoding[0]
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def frame_value(dataset: Dataset, frame: int, group: str, keyword: str) -> Any:
    """An attribute of one frame: its own, else the one that all share, else the file's."""
    for name, index in ("PerFrame", frame), ("Shared", 0):
        groups = dataset.get(f"{name}FunctionalGroupsSequence")
        items = groups[index].get(group) if groups else None
        if items and items[0].get(keyword) is not None:
            return items[0].get(keyword)
    return dataset.get(keyword)


def position(dataset: Dataset, frame: int = 0) -> np.ndarray | None:
    """The centre of a frame's first pixel, in LPS mm."""
    found = _numbers(
        frame_value(dataset, frame, "PlanePositionSequence", "ImagePositionPatient"), 3
    )
    if found is None and (detector := _tomograph(dataset)):
        first, axes = _numbers(detector.get("ImagePositionPatient"), 3), orientation(dataset)
        if first is not None and axes is not None:
            return first + frame * float(dataset.SpacingBetweenSlices) * np.cross(*axes)
    return found


def orientation(dataset: Dataset, frame: int = 0) -> np.ndarray | None:
    """(2, 3): the directions along a row and down a column, in LPS."""
    values = frame_value(dataset, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    if values is None and (detector := _tomograph(dataset)):
        values = detector.get("ImageOrientationPatient")
    axes = _numbers(values, 6)
    return axes.reshape(2, 3) if axes is not None and axes.any() else None


def pixel_spacing(dataset: Dataset, frame: int = 0) -> np.ndarray | None:
    """The distance between rows, then between columns, in mm."""
    regions = {
        (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
        for region in dataset.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection") == _CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    for values in (
        frame_value(dataset, frame, "PixelMeasuresSequence", "PixelSpacing"),
        dataset.get("ImagerPixelSpacing"),
        regions.pop() if len(regions) == 1 else None,
    ):
        if (spacing := _numbers(values, 2)) is not None and (spacing > 0).all():
            return spacing
    return None


def stated_spacings(dataset: Dataset) -> list[float]:
    """What the header says of the distance between slices, the most telling first."""
    keywords = "SpacingBetweenSlices", "SliceThickness"
    values = (frame_value(dataset, 0, "PixelMeasuresSequence", keyword) for keyword in keywords)
    return [abs(float(value)) for value in values if value]


def in_plane(axes: np.ndarray, spacing: np.ndarray, step: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The affine from (column, row, slice) to LPS."""
    affine = np.eye(4)
    affine[:3] = np.column_stack([axes[0] * spacing[1], axes[1] * spacing[0], step, at])
    return affine


def unit_normal(axes: np.ndarray) -> np.ndarray:
    normal = np.cross(axes[0], axes[1])
    return normal / np.linalg.norm(normal)


def referenced_uids(mask: Dataset) -> set[str]:
    """The series, images and frames of reference that a SEG or RTSTRUCT points to."""
    uids = {mask.get("FrameOfReferenceUID")}
    for roi in mask.get("StructureSetROISequence") or ():
        uids.add(roi.get("ReferencedFrameOfReferenceUID"))
    wanted = "SeriesInstanceUID", "ReferencedSOPInstanceUID", "FrameOfReferenceUID"
    for keyword in "ReferencedSeries", "ReferencedFrameOfReference", "SourceImage":
        for item in mask.get(f"{keyword}Sequence") or ():
            uids |= {element.value for element in item.iterall() if element.keyword in wanted}
    return {str(uid) for uid in uids if uid}


def _tomograph(dataset: Dataset) -> Dataset | None:
    """Where a reconstructed SPECT volume keeps its geometry."""
    reconstructed = "RECON TOMO" in (dataset.get("ImageType") or ())
    detectors = dataset.get("DetectorInformationSequence")
    return detectors[0] if reconstructed and detectors else None


def _numbers(values: Any, count: int) -> np.ndarray | None:
    try:
        numbers = np.array(list(values), dtype=float)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.shape == (count,) and np.isfinite(numbers).all() else None

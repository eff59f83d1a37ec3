"""Writing DICOM RTSTRUCT, with pydicom."""

import warnings
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from pydicom import DataElement, Dataset
from pydicom.uid import RTStructureSetStorage, generate_uid

from ... import __version__
from ...context.annotation import Annotation
from ...context.labels import LabelTable
from ...errors import InputError
from ..grid import LPS
from . import derived
from .contours import trace
from .derived import item
from .headers import frame_count, position
from .rtstruct import CONTOUR_DATA
from .stack import Stack

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # what planning systems expect a study to be called


def write_rtstruct(
    path: Path, mask: Annotation, stack: Stack, labels: LabelTable, description: str
) -> None:
    with warnings.catch_warnings(action="ignore"):  # These quote the patient's details.
        derived.check_referable(stack)
        if not (stack.grid.placed and stack.datasets[0].get("FrameOfReferenceUID")):
            raise InputError(
                f"{stack.case.source} has no frame of reference, which contours need; "
                "use --format seg."
            )
        dataset = _structure_set(mask, stack, labels, description)
        derived.file_with_source(dataset, stack.datasets[0])
        # Explicit VR cannot hold a contour of more than 64 kB.
        dataset.save_as(path, implicit_vr=True, little_endian=True, enforce_file_format=True)


def _structure_set(mask: Annotation, stack: Stack, labels: LabelTable, description: str) -> Dataset:
    source, now = stack.datasets[0], datetime.now()
    frame_of_reference = source.FrameOfReferenceUID
    series = item(
        SeriesInstanceUID=source.SeriesInstanceUID,
        ContourImageSequence=[_reference(dataset) for dataset in stack.datasets],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    return item(
        SpecificCharacterSet=derived.UTF8,
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=generate_uid(None),
        StudyInstanceUID=source.StudyInstanceUID,
        SeriesInstanceUID=generate_uid(None),
        Modality="RTSTRUCT",
        SeriesNumber=derived.series_number(source),
        InstanceNumber=1,
        SeriesDescription=derived.series_description(description),
        OperatorsName=None,
        Manufacturer=derived.MAKER,
        ManufacturerModelName=derived.MAKER,
        SoftwareVersions=__version__,
        FrameOfReferenceUID=frame_of_reference,
        PositionReferenceIndicator=None,
        StructureSetLabel=derived.MAKER,
        StructureSetName=derived.series_description(description),
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=frame_of_reference, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            item(
                ROINumber=label.value,
                ReferencedFrameOfReferenceUID=frame_of_reference,
                ROIName=derived.text(label.name, 64),
                ROIGenerationAlgorithm="AUTOMATIC",
                ROIGenerationDescription=f"{derived.MAKER} {__version__}",
            )
            for label in labels
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=label.value,
                ROIDisplayColor=list(label.colour),
                ContourSequence=list(_contours(mask, label.value, stack)),
            )
            for label in labels
        ],
        RTROIObservationsSequence=[
            item(
                ObservationNumber=label.value,
                ReferencedROINumber=label.value,
                RTROIInterpretedType=None,
                ROIInterpreter=None,
            )
            for label in labels
        ],
    )


def _contours(mask: Annotation, value: int, stack: Stack) -> Iterator[Dataset]:
    inside, affine = stack.grid.as_volume(mask.mask(value).numpy()[None])
    for index in np.flatnonzero(inside.any(axis=(0, 1, 2))):
        file, frame = stack.frames[index]
        dataset, to_patient = stack.datasets[file], LPS @ affine
        to_patient[:3, 3] = position(dataset, frame)  # on that very slice, whatever its rounding
        for outline in trace(inside[0, :, :, index]):
            points = apply_affine(to_patient, np.pad(outline, ((0, 0), (0, 1))))
            contour = item(
                ContourImageSequence=[_reference(dataset, frame)],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            # As bytes, which implicit VR stores alike: pydicom would make an object per number.
            text = "\\".join(f"{number:.4f}" for number in points.ravel().tolist()).encode()
            contour.add(DataElement(CONTOUR_DATA, "OB", text + b" " * (len(text) % 2)))
            yield contour


def _reference(source: Dataset, frame: int | None = None) -> Dataset:
    reference = item(
        ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID
    )
    if frame is not None and frame_count(source) > 1:
        reference.ReferencedFrameNumber = frame + 1
    return reference

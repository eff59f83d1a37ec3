"""What the SEG and RTSTRUCT that we write have in common."""

import copy
from typing import Any

from pydicom import Dataset

from ...errors import InputError
from .stack import Stack

MAKER = "monai-ccv"
UTF8 = "ISO_IR 192"

REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
"""Patient and study attributes that must be present, though they may be empty."""
_OPTIONAL = "IssuerOfPatientID", "StudyDescription"


def check_referable(stack: Stack) -> None:
    keywords = "StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID"
    whole = all(dataset.get(keyword) for dataset in stack.datasets for keyword in keywords)
    if not whole or len({one.SOPInstanceUID for one in stack.datasets}) < len(stack.datasets):
        raise InputError(
            f"{stack.case.source} lacks the unique identifiers that a DICOM mask must refer to; "
            "use --format nrrd."
        )


def file_with_source(mask: Dataset, source: Dataset) -> None:
    """Copy what a PACS needs to file the mask under its scan's patient and study."""
    for keyword in (*REQUIRED, *_OPTIONAL):
        if keyword in source:
            element = copy.copy(source[keyword])
            if element.VR == "PN":
                element.value = str(element.value or "")  # Drop the bytes of the old encoding.
            mask[element.tag] = element
        elif keyword in REQUIRED:
            setattr(mask, keyword, None)


def item(**attributes: Any) -> Dataset:
    """A data set of these attributes, less empty sequences, which DICOM wants left out."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        if value != []:
            setattr(dataset, keyword, value)
    return dataset


def series_number(source: Dataset) -> int:
    """After the study's scans in a viewer's list, and telling which one it belongs to."""
    number = source.get("SeriesNumber")
    return 9000 + (abs(number) % 1000 if isinstance(number, int) else 0)


def series_description(description: str) -> str:
    return text(description or f"{MAKER} automatic outline", 64)


def text(words: str, limit: int) -> str:
    """Fit for a one-line DICOM string of at most `limit` bytes."""
    line = " ".join("".join(c if c.isprintable() else " " for c in words).split())
    return line.replace("\\", "/").encode()[:limit].decode(errors="ignore")

"""Writing DICOM SEG, with highdicom."""

import warnings
from itertools import islice
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from ... import __version__
from ...context.annotation import Annotation
from ...context.labels import Label, LabelTable
from ...errors import InputError
from . import derived
from .headers import orientation, unit_normal
from .seg import VALUE_NOTE, frame_segment, source_frame
from .stack import Stack

_TISSUE = Code("85756007", "SCT", "Tissue")
_ALGORITHM = Code("123110", "DCM", "Artificial Intelligence")


def write_seg(
    path: Path, mask: Annotation, stack: Stack, labels: LabelTable, description: str
) -> None:
    """A binary SEG, in which classes may overlap.

    highdicom would need a whole volume for each overlapping class. So it lays out the frames from
    a stand-in that has one pixel per class and slice, and the true bits then take their place.
    """
    planes = stack.grid.as_volume(mask.layers.numpy())[0].transpose(3, 0, 2, 1)  # slice, L, y, x
    with warnings.catch_warnings(action="ignore"):  # These quote the patient's details.
        derived.check_referable(stack)
        originals = Dataset()
        derived.file_with_source(originals, stack.datasets[0])
        try:
            seg = _lay_out(planes, stack, labels, description)
        except (ValueError, AttributeError, TypeError, KeyError, RuntimeError):
            raise InputError(
                f"{stack.case.source} has a header from which no valid SEG can be made; "
                "use --format nrrd."
            ) from None
        derived.file_with_source(seg, originals)
        seg.SegmentsOverlap = "NO" if len(mask.layers) == 1 else "YES"
        seg.PixelData = _bits(seg, planes, stack, labels)
        seg.save_as(path, enforce_file_format=True)


def _lay_out(planes: np.ndarray, stack: Stack, labels: LabelTable, description: str) -> Dataset:
    present = np.array([np.isin([one.value for one in labels], p[p != 0]) for p in planes])
    # Every segment gets a frame, and so do both end slices: readers take their extent from them.
    present[0] |= ~present.any(axis=0)
    for end in 0, -1:
        present[end, 0] |= not present[end].any()
    stand_in = np.zeros((len(planes), planes[0, 0].size), np.uint8)
    order = [file + frame for file, frame in stack.frames]  # Either is always 0.
    stand_in[order, : len(labels)] = present * np.arange(1, len(labels) + 1)
    return hd.seg.Segmentation(
        source_images=_sources(stack),
        pixel_array=stand_in.reshape(len(planes), *planes.shape[2:]),
        segmentation_type="BINARY",
        segment_descriptions=[_segment(number, label) for number, label in enumerate(labels, 1)],
        series_instance_uid=generate_uid(None),
        series_number=derived.series_number(stack.datasets[0]),
        sop_instance_uid=generate_uid(None),
        instance_number=1,
        manufacturer=derived.MAKER,
        manufacturer_model_name=derived.MAKER,
        software_versions=__version__,
        device_serial_number="0",
        content_label="AUTOMATIC",
        content_description=derived.series_description(description),
        series_description=derived.series_description(description),
        specific_character_set=derived.UTF8,
    )


def _sources(stack: Stack) -> list[Dataset]:
    """The headers, with what highdicom demands and anonymisers remove."""
    first, grid = stack.datasets[0], stack.grid
    frame_of_reference = first.get("FrameOfReferenceUID") or generate_uid(
        entropy_srcs=[first.SeriesInstanceUID]
    )
    for dataset in stack.datasets:
        for keyword in derived.REQUIRED:
            setattr(dataset, keyword, None)  # Copied afterwards, valid or not.
        if not grid.placed:
            dataset.pop("FrameOfReferenceUID", None)
            continue
        dataset.FrameOfReferenceUID = frame_of_reference
        if "SharedFunctionalGroupsSequence" not in dataset:
            normal = unit_normal(np.asarray(orientation(first))) * (-1, -1, 1)
            apart = f"{abs(grid.affine[:3, 2] @ normal):.8g}"
            dataset.SpacingBetweenSlices = apart
            dataset.SliceThickness = first.get("SliceThickness") or apart
            # Rounding can differ from slice to slice.
            dataset.ImageOrientationPatient = first.ImageOrientationPatient
            dataset.PixelSpacing = first.PixelSpacing
    first.decode()
    return stack.datasets


def _segment(number: int, label: Label) -> Dataset:
    segment = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=derived.text(label.name, 64) or f"class {label.value}",
        segmented_property_category=_TISSUE,
        segmented_property_type=_TISSUE,
        algorithm_type="AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name=derived.MAKER, family=_ALGORITHM, version=__version__
        ),
        display_color=hd.color.CIELabColor.from_rgb(*label.colour),
    )
    segment.SegmentDescription = VALUE_NOTE.format(label.value)
    return segment


def _bits(seg: Dataset, planes: np.ndarray, stack: Stack, labels: LabelTable) -> bytes:
    slices = {
        (stack.datasets[file].SOPInstanceUID, frame): index
        for index, (file, frame) in enumerate(stack.frames)
    }

    def frame(index: int) -> np.ndarray:
        label = labels[frame_segment(seg, index) - 1]
        return np.asarray((planes[slices[source_frame(seg, index)]] == label.value).any(axis=0))

    frames = map(frame, range(seg.NumberOfFrames))
    packed = []
    while eight := list(islice(frames, 8)):  # Eight frames of any size end on a whole byte.
        packed.append(np.packbits(eight, bitorder="little").tobytes())
    return b"".join([*packed, b"\0" * (sum(map(len, packed)) % 2)])

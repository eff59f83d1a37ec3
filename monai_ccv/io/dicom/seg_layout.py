"""A SEG's header and list of frames, by highdicom."""

import copy

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from ... import __version__
from ...context.labels import Label, LabelTable
from . import derived, headers
from .derived import item
from .seg import VALUE_NOTE
from .stack import Stack

_TISSUE = Code("85756007", "SCT", "Tissue")
_ALGORITHM = Code("123110", "DCM", "Artificial Intelligence")


def lay_out(present: np.ndarray, stack: Stack, labels: LabelTable, description: str) -> Dataset:
    """A SEG with a frame wherever (slice, class) `present` is set, but not yet its pixels.

    highdicom would need a whole volume for each overlapping class, so it is given a stand-in
    with one pixel for each class in each slice. The stack's headers are changed on the way.
    """
    first = stack.datasets[0]
    first.decode()
    if not (first.get("DeidentificationMethod") or first.get("DeidentificationMethodCodeSequence")):
        first.pop("PatientIdentityRemoved", None)  # which is invalid without either
    for dataset in stack.datasets:
        for keyword in derived.REQUIRED:
            setattr(dataset, keyword, None)  # highdicom refuses those that are absent or invalid.
    if not stack.grid.placed:
        return _without_positions(present, first, labels, description)
    _tidy_geometry(stack)
    stored = np.argsort([file + frame for file, frame in stack.frames])  # Either is always 0.
    return _segmentation(present[stored], stack.datasets, labels, description)


def _segmentation(
    present: np.ndarray, sources: list[Dataset], labels: LabelTable, description: str
) -> Dataset:
    first = sources[0]
    stand_in = np.zeros((len(present), first.Rows * first.Columns), np.uint8)
    stand_in[:, : len(labels)] = present * np.arange(1, len(labels) + 1)
    return hd.seg.Segmentation(
        source_images=sources,
        pixel_array=stand_in.reshape(-1, first.Rows, first.Columns),
        segmentation_type="BINARY",
        segment_descriptions=[_segment(number, label) for number, label in enumerate(labels, 1)],
        series_instance_uid=generate_uid(None),
        series_number=derived.series_number(first),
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


def _segment(number: int, label: Label) -> hd.seg.SegmentDescription:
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


def _tidy_geometry(stack: Stack) -> None:
    """State the geometry once and in full, whatever an anonymiser or rounding did to it."""
    first = stack.datasets[0]
    axes, spacing = np.asarray(headers.orientation(first)), headers.pixel_spacing(first)
    apart = abs(stack.grid.affine[:3, 2] @ (headers.unit_normal(axes) * (-1, -1, 1)))
    thickness = headers.frame_value(first, 0, "PixelMeasuresSequence", "SliceThickness")
    direction = item(ImageOrientationPatient=_decimals(axes))
    measures = item(
        PixelSpacing=_decimals(spacing),
        SliceThickness=_decimals(abs(float(thickness or apart))),
        SpacingBetweenSlices=_decimals(apart),
    )
    frame_of_reference = first.get("FrameOfReferenceUID") or generate_uid(
        entropy_srcs=[first.SeriesInstanceUID]
    )
    for dataset in stack.datasets:
        dataset.FrameOfReferenceUID = frame_of_reference
        frames = range(headers.frame_count(dataset))
        places = [
            item(ImagePositionPatient=_decimals(headers.position(dataset, n))) for n in frames
        ]
        if len(stack.datasets) == 1 and hd.spatial.is_multiframe_image(dataset):
            dataset.SharedFunctionalGroupsSequence = [
                item(PlaneOrientationSequence=[direction], PixelMeasuresSequence=[measures])
            ]
            dataset.PerFrameFunctionalGroupsSequence = [
                item(PlanePositionSequence=[place]) for place in places
            ]
        else:
            for part in direction, measures, places[0]:
                dataset.update(part)


def _without_positions(
    present: np.ndarray, source: Dataset, labels: LabelTable, description: str
) -> Dataset:
    """highdicom lays out only one frame without a position; a cine loop's are made from that."""
    storage, source.SOPClassUID = source.SOPClassUID, SecondaryCaptureImageStorage
    for keyword in "FrameOfReferenceUID", "NumberOfFrames":
        source.pop(keyword, None)
    seg = _segmentation(np.ones((1, len(labels)), bool), [source], labels, description)
    seg.PatientOrientation = source.get("PatientOrientation")
    for element in seg.iterall():
        if element.keyword == "ReferencedSOPClassUID":
            element.value = storage
    if len(present) == 1:
        return seg

    time = copy.deepcopy(seg.DimensionIndexSequence[0])
    time.DimensionIndexPointer = Tag("TemporalPositionIndex")
    time.FunctionalGroupPointer = Tag("FrameContentSequence")
    time.DimensionDescriptionLabel = "Frame"
    seg.DimensionIndexSequence = [seg.DimensionIndexSequence[0], time]
    frames = []
    for segment, frame in np.argwhere(present.T).tolist():
        groups = copy.deepcopy(seg.PerFrameFunctionalGroupsSequence[segment])
        groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = frame + 1
        groups.FrameContentSequence = [
            item(DimensionIndexValues=[segment + 1, frame + 1], TemporalPositionIndex=frame + 1)
        ]
        frames.append(groups)
    seg.PerFrameFunctionalGroupsSequence, seg.NumberOfFrames = frames, len(frames)
    return seg


def _decimals(numbers: object) -> list[str]:
    return [f"{number:.9g}" for number in np.asarray(numbers, dtype=float).ravel()]

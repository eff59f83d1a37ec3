"""Reading DICOM SEG."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import pixel_array

from ...context.labels import Colour, Mark
from ...errors import InputError
from ..drawing import Drawing
from ..grid import LPS, Grid, checked_affine
from ..limits import check_classes, check_frames, check_shape, check_stored
from . import headers

VALUE_NOTE = "Label value {}"
"""Segments must be numbered from 1 without gaps, so ours keep their value in their description."""


def read_seg(dataset: Dataset, path: Path, target: Grid | None, *, derived: bool) -> Drawing:
    """`derived` says that it was drawn on the series whose grid is `target`."""
    count = headers.frame_count(dataset)
    check_frames(count, path)
    check_classes(len(dataset.SegmentSequence), path)
    if not dataset.file_meta.TransferSyntaxUID.is_compressed:
        bits = count * dataset.Rows * dataset.Columns * dataset.BitsAllocated
        check_stored(path, bits // 8, compressed=dataset.file_meta.TransferSyntaxUID.is_deflated)
    if headers.position(dataset) is None or (target and not target.placed):
        grid, slices = _by_reference(dataset, target)
    else:
        grid, slices = _by_position(dataset, path, target, derived)
    check_shape(grid.shape, path)
    marks = dict(_marks(dataset))
    label_map = dataset.get("SegmentationType") == "LABELMAP"
    owners = [frame_segment(dataset, frame) for frame in range(count)]
    half = (dataset.get("MaximumFractionalValue") or 1) / 2

    def regions() -> Iterator[tuple[Mark, np.ndarray]]:
        values = pixel_array(dataset).reshape(count, *grid.shape[1::-1]) if label_map else None
        for number, mark in marks.items():
            inside = np.zeros(grid.shape[::-1], dtype=bool)
            for frame, owner in enumerate(owners):
                if values is not None:
                    inside[slices[frame]] |= values[frame] == number
                elif owner == number:
                    inside[slices[frame]] |= _frame(dataset, frame) >= half
            yield mark, inside.T

    if not label_map and not set(owners) <= set(marks):
        raise InputError(f"{path} has frames of a segment that it does not list; export it again.")
    return Drawing.of_regions(regions(), grid, path)


def frame_segment(dataset: Dataset, frame: int) -> int:
    group = "SegmentIdentificationSequence"
    return headers.frame_value(dataset, frame, group, "ReferencedSegmentNumber")


def source_frame(dataset: Dataset, frame: int) -> tuple[str, int]:
    """The image, and the frame of it from 0, that a SEG's frame was drawn on."""
    images = headers.frame_value(dataset, frame, "DerivationImageSequence", "SourceImageSequence")
    return images[0].ReferencedSOPInstanceUID, int(images[0].get("ReferencedFrameNumber") or 1) - 1


def _frame(dataset: Dataset, frame: int) -> np.ndarray:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return pixel_array(dataset, index=frame)
    # Frames follow one another bit by bit, so one may start in the middle of a byte.
    size = dataset.Rows * dataset.Columns
    start, skip = divmod(frame * size, 8)
    packed = np.frombuffer(dataset.PixelData, np.uint8, (skip + size + 7) // 8, start)
    bits = np.unpackbits(packed, bitorder="little")[skip : skip + size]
    return bits.reshape(dataset.Rows, dataset.Columns)


def _by_reference(dataset: Dataset, target: Grid | None) -> tuple[Grid, list[int]]:
    """For radiographs and cine loops, which have no position in the patient."""
    count, depth = headers.frame_count(dataset), target.solid_shape[2] if target else None
    slices = [0] * count if depth == 1 else [source_frame(dataset, n)[1] for n in range(count)]
    return Grid((dataset.Columns, dataset.Rows, max(depth or 0, max(slices) + 1)), LPS), slices


def _by_position(
    dataset: Dataset, path: Path, target: Grid | None, derived: bool
) -> tuple[Grid, list[int]]:
    """The grid that holds the frames that are there; empty ones are usually left out."""
    axes, spacing = headers.orientation(dataset), headers.pixel_spacing(dataset)
    if axes is None or spacing is None:
        raise InputError(f"{path} lacks its direction or pixel spacing; export it again.")
    points = np.array([headers.position(dataset, n) for n in range(headers.frame_count(dataset))])
    normal = headers.unit_normal(axes)
    first, last = points[(points @ normal).argmin()], points[(points @ normal).argmax()]
    heights = (points - first) @ normal
    gaps = np.diff(np.unique(heights.round(2)))

    guesses = headers.stated_spacings(dataset)
    if target:
        across = float(np.abs(normal @ (LPS @ target.affine)[:3, :3]).max())
        guesses.insert(0 if derived else min(len(guesses), 1), across)
    for guess in [*guesses, gaps.min() if len(gaps) else 1.0]:
        span = round(heights.max() / guess)
        step = (last - first) / span if span else normal * guess
        slices = np.rint(heights / (step @ normal)).astype(int)
        errors = points - first - slices[:, None] * step
        even = abs(step @ normal - guess) * max(span, 1) <= max(0.25, 0.002 * span) * guess
        if even and np.abs(errors).max() <= 0.25 * max(min(guess, spacing.min()), 0.8):
            affine = checked_affine(LPS @ headers.in_plane(axes, spacing, step, first), path)
            shape = dataset.Columns, dataset.Rows, span + 1
            return Grid(shape, affine, measured=True, placed=True), slices.tolist()
    raise InputError(f"{path} has frames that lie on no even grid; export it on its scan's slices.")


def _marks(dataset: Dataset) -> Iterator[tuple[int, Mark]]:
    background = dataset.get("PixelPaddingValue", 0)
    segments = [one for one in dataset.SegmentSequence if one.SegmentNumber != background]
    names = [str(segment.get("SegmentLabel") or "").strip() for segment in segments]
    for segment, name in zip(segments, names, strict=True):
        note = str(segment.get("SegmentDescription") or "").strip()
        ours = re.fullmatch(VALUE_NOTE.format(r"(\d+)"), note)
        if note and not ours and (not name or names.count(name) > 1):
            name = note  # Some tools label every segment "Tissue".
        value = int(ours[1] if ours else segment.SegmentNumber)
        yield segment.SegmentNumber, Mark(value, name or None, _colour(segment))


def _colour(segment: Dataset) -> Colour | None:
    from highdicom.color import CIELabColor

    lab = segment.get("RecommendedDisplayCIELabValue")
    return CIELabColor.from_dicom_value(list(lab)).to_rgb(clip=True) if lab else None

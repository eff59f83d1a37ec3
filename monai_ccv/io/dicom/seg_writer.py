"""Writing DICOM SEG."""

import warnings
from itertools import batched
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...context.annotation import Annotation, count_values
from ...context.labels import LabelTable
from ...errors import InputError
from . import derived
from .seg import frame_segment, source_frame
from .seg_layout import lay_out
from .stack import Stack


def write_seg(
    path: Path, mask: Annotation, stack: Stack, labels: LabelTable, description: str
) -> None:
    """A binary SEG, in which classes may overlap."""
    planes = stack.grid.as_volume(mask.layers.numpy())[0].transpose(3, 0, 2, 1)  # slice, L, y, x
    with warnings.catch_warnings(action="ignore"):  # These quote the patient's details.
        derived.check_referable(stack)
        originals = Dataset()
        derived.file_with_source(originals, stack.datasets[0])
        uids = [dataset.SOPInstanceUID for dataset in stack.datasets]
        slices = {(uids[file], frame): n for n, (file, frame) in enumerate(stack.frames)}
        try:
            seg = lay_out(_frames_needed(planes, labels), stack, labels, description)
        except (ValueError, AttributeError, TypeError, LookupError, RuntimeError, OverflowError):
            raise InputError(
                f"{stack.case.source} has a header from which no valid SEG can be made; "
                "use --format nrrd."
            ) from None
        derived.file_with_source(seg, originals)
        seg.SegmentsOverlap = "NO" if len(mask.layers) == 1 else "YES"
        seg.PixelData = _bits(seg, planes, slices, labels)
        seg.save_as(path, enforce_file_format=True)


def _frames_needed(planes: np.ndarray, labels: LabelTable) -> np.ndarray:
    """Bool, (slice, class)."""
    values = [label.value for label in labels]
    present = np.array([np.isin(values, list(count_values(plane))) for plane in planes])
    # Every segment gets a frame, and so do both end slices: readers take their extent from them.
    present[0] |= ~present.any(axis=0)
    for end in 0, -1:
        present[end, 0] |= not present[end].any()
    return present


def _bits(
    seg: Dataset, planes: np.ndarray, slices: dict[tuple[str, int], int], labels: LabelTable
) -> bytes:
    def frame(index: int) -> np.ndarray:
        label = labels[frame_segment(seg, index) - 1]
        return np.asarray((planes[slices[source_frame(seg, index)]] == label.value).any(axis=0))

    frames = map(frame, range(seg.NumberOfFrames))
    eights = batched(frames, 8, strict=False)  # Eight frames of any size end on a whole byte.
    packed = [np.packbits(eight, bitorder="little").tobytes() for eight in eights]
    return b"".join([*packed, b"\0" * (sum(map(len, packed)) % 2)])

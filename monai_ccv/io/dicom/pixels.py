"""A series' pixels, in the units of its modality."""

from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, iter_pixels
from pydicom.pixels.utils import get_expected_length
from pydicom.uid import UncompressedTransferSyntaxes

from ...errors import InputError
from ..case import Case
from ..formats import reading
from ..grid import Grid
from ..limits import check_stored
from .headers import frame_value, read_dataset
from .stack import Stack

_AIR = {"CT": -1000.0}


def read_pixels(case: Case) -> tuple[np.ndarray, Grid]:
    stack = Stack.of(case)
    first, slots = stack.datasets[0], {frame: slot for slot, frame in enumerate(stack.frames)}
    colour = first.get("SamplesPerPixel") == 3 or _photometric(first) == "PALETTE COLOR"
    volume = np.empty((3 if colour else 1, len(slots), first.Rows, first.Columns), np.float32)
    for file, path in enumerate(case.files):
        dataset = read_dataset(path, pixels=True)
        with reading(path):
            _check_decodable(dataset, path)
            for frame, stored in enumerate(iter_pixels(dataset)):
                if (file, frame) in slots:
                    volume[:, slots.pop((file, frame))] = _real_values(stored, dataset, frame)
    if slots:
        raise InputError(f"{case.source} holds fewer frames than its header says; export it again.")

    if any("PixelPaddingValue" in dataset for dataset in stack.datasets):
        # Padding is outside the field of view: show it as air, or as the darkest real value.
        fill = np.fmin(np.fmin.reduce(volume, axis=None), _AIR.get(first.get("Modality"), 0.0))
        for plane in volume[0]:
            plane[np.isnan(plane)] = fill
    return volume[:, 0] if len(stack.frames) == 1 else volume.transpose(0, 3, 2, 1), stack.grid


def _check_decodable(dataset: Dataset, path: Path) -> None:
    if dataset.file_meta.TransferSyntaxUID in UncompressedTransferSyntaxes:
        deflated = dataset.file_meta.TransferSyntaxUID.is_deflated
        check_stored(path, get_expected_length(dataset), compressed=deflated)
    try:
        available = get_decoder(dataset.file_meta.TransferSyntaxUID).is_available
    except NotImplementedError:
        available = False
    if not available:
        raise InputError(f"{path} uses a compression that is not read; export it uncompressed.")


def _photometric(dataset: Dataset) -> str:
    return str(dataset.get("PhotometricInterpretation"))


def _real_values(stored: np.ndarray, dataset: Dataset, frame: int) -> np.ndarray:
    """(C, rows, columns), brighter for higher, with NaN for padding."""
    if _photometric(dataset) == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)[..., :3]
        # Tables of 16-bit entries repeat or shift the 8 bits that a screen shows.
        stored = colours >> 8 if _has_wide_palette(dataset) else colours
    if stored.ndim == 3:
        return np.moveaxis(stored, -1, 0)

    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset).astype(np.float32)
        ends = float(2 ** dataset.ModalityLUTSequence[0].LUTDescriptor[2] - 1)
    else:
        group = "PixelValueTransformationSequence"
        slope = float(frame_value(dataset, frame, group, "RescaleSlope") or 1)
        intercept = float(frame_value(dataset, frame, group, "RescaleIntercept") or 0)
        values = stored * slope + intercept
        span = -1 if dataset.get("PixelRepresentation") else 2 ** dataset.get("BitsStored", 0) - 1
        ends = span * slope + 2 * intercept
    if _photometric(dataset) == "MONOCHROME1":
        values = ends - values  # the lowest and highest possible values change places
    if isinstance(padding := dataset.get("PixelPaddingValue"), int):
        limit = dataset.get("PixelPaddingRangeLimit")
        # The tag's sign is often at odds with the pixels'.
        bounds = np.array([padding, limit if isinstance(limit, int) else padding])
        low, high = np.sort(bounds.astype(stored.dtype) if stored.itemsize == 2 else bounds)
        values[(stored >= low) & (stored <= high)] = np.nan
    return values[None]


def _has_wide_palette(dataset: Dataset) -> bool:
    return bool(dataset.RedPaletteColorLookupTableDescriptor[2] == 16)

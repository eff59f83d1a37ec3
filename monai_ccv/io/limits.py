"""The largest inputs that are read. Sizes are checked from the header, before memory is taken."""

import math
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError

MAX_VALUES = 1 << 30
"""Voxels times channels in one scan or mask: 4,096 slices of 512 × 512."""
MAX_FILE_BYTES = 8 << 30
MAX_TABLE_BYTES = 64 << 20
MAX_FRAMES = 200_000
MAX_CLASSES = 255
MAX_LABEL_VALUE = 65535


def check_shape(shape: Sequence[int], path: object) -> None:
    size = " × ".join(map(str, shape))
    if min(shape) < 1:
        raise InputError(f"{path} claims a size of {size}, so it is damaged; export it again.")
    if math.prod(map(int, shape)) > MAX_VALUES:
        raise InputError(
            f"{path} claims {size} values, above the limit of {MAX_VALUES:,}; crop or shrink it."
        )


def check_frames(count: int, path: object) -> None:
    if count > MAX_FRAMES:
        raise InputError(
            f"{path} claims {count:,} frames, above the limit of {MAX_FRAMES:,}; split it."
        )


def check_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if path.stat().st_size > limit:
        raise InputError(f"{path} is above the limit of {limit >> 20:,} MB for a file; shrink it.")


def check_stored(path: Path, needed: int, *, compressed: bool) -> None:
    """Refuse a file that is too short for the bytes that its header promises."""
    # Deflate packs at most 1,032 bytes into one.
    if path.stat().st_size * (1032 if compressed else 1) < needed:
        raise InputError(f"{path} is shorter than its header says; copy or export it again.")


def check_classes(count: int, path: object) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{path} holds {count:,} classes, above the limit of {MAX_CLASSES}; "
            "check that it is a mask and not a scan."
        )

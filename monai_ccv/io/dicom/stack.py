"""A series' frames in spatial order, and the grid that they make."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from ...errors import InputError
from ..case import Case
from ..formats import reading
from ..grid import LPS, ROWS_FIRST, Grid, checked_affine
from ..limits import check_frames, check_shape
from . import headers

_FRAMES_APART = 4
"""Frames with no distance between them are set this many pixels apart, so they stay the slices."""


@dataclass(frozen=True, eq=False)
class Stack:
    """One frame is a picture, (row, column); more are a volume, (column, row, slice).

    Args:
        datasets: the header of each of the case's files.
        frames: (file, frame in that file) for each slice, by rising position along the normal.
    """

    case: Case
    datasets: list[Dataset]
    frames: list[tuple[int, int]]
    grid: Grid

    @classmethod
    def of(cls, case: Case) -> "Stack":
        datasets = [headers.read_dataset(path) for path in case.files]
        with reading(case.source):
            first, counts = datasets[0], [headers.frame_count(one) for one in datasets]
            size = first.Columns, first.Rows, sum(counts)
            check_shape((*size, first.get("SamplesPerPixel") or 1), case.source)
            check_frames(size[2], case.source)
            frames = [(file, frame) for file, count in enumerate(counts) for frame in range(count)]
            frames, affine, measured, placed = _geometry(datasets, frames, case)
            affine = checked_affine(LPS @ affine, case.source)
        if len(frames) == 1:
            grid = Grid((first.Rows, first.Columns), affine @ ROWS_FIRST, measured, placed)
        else:
            grid = Grid(size, affine, measured, placed)
        return cls(case, datasets, frames, grid)


def _geometry(
    datasets: list[Dataset], frames: list[tuple[int, int]], case: Case
) -> tuple[list[tuple[int, int]], np.ndarray, bool, bool]:
    """The frames in order, their LPS affine, and whether it is measured and placed."""
    first = datasets[0]
    axes, spacing = headers.orientation(first), headers.pixel_spacing(first)
    stated = headers.stated_spacings(first)
    positions = [headers.position(datasets[file], frame) for file, frame in frames]
    classic_cine = len(frames) > 1 and "FrameTime" in first
    if axes is None or spacing is None or classic_cine or any(one is None for one in positions):
        measured = spacing is not None and (len(frames) == 1 or (bool(stated) and not classic_cine))
        spacing = np.ones(2) if spacing is None else spacing
        apart = stated[0] if measured and stated else _FRAMES_APART * spacing.max()
        return frames, np.diag([spacing[1], spacing[0], apart, 1]), measured, False

    for file, frame in frames:
        turned = np.abs(headers.orientation(datasets[file], frame) - axes).max() > 2e-3
        if (
            turned
            or np.abs(headers.pixel_spacing(datasets[file], frame) / spacing - 1).max() > 1e-3
        ):
            raise InputError(
                f"{case.source} has slices that differ in direction or pixel size; "
                "export one stack of parallel slices."
            )
    normal, points = headers.unit_normal(axes), np.array(positions)
    order = np.argsort(points @ normal, kind="stable")
    points = points[order]
    if len(points) == 1:
        step = normal * (stated[0] if stated else 1)
    else:
        step = _even_step(points, normal, float(spacing.min()), case)
    return [frames[i] for i in order], headers.in_plane(axes, spacing, step, points[0]), True, True


def _even_step(points: np.ndarray, normal: np.ndarray, pixel: float, case: Case) -> np.ndarray:
    """From each slice to the next. With a tilted gantry this is not along the normal."""
    gaps = np.diff(points @ normal)
    if gaps.min() < 1e-3:
        raise InputError(
            f"{case.source} has several images at one position (time points, echoes or "
            "b-values); export one of them as a series of its own."
        )
    step = (points[-1] - points[0]) / (len(points) - 1)
    errors = points - points[0] - np.arange(len(points))[:, None] * step
    across = errors @ normal
    # Positions are often rounded to a tenth of a millimetre.
    if np.abs(across).max() > min(max(0.02 * gaps.mean(), 0.101), 0.2 * gaps.mean()):
        raise InputError(
            f"{case.source} has slices from {gaps.min():.4g} to {gaps.max():.4g} mm apart, so "
            "some are missing or the spacing is uneven; export the whole series, evenly spaced."
        )
    if np.linalg.norm(errors - across[:, None] * normal, axis=1).max() > max(pixel / 2, 0.15):
        raise InputError(f"{case.source} has slices that are shifted sideways; export one stack.")
    return np.asarray(step)

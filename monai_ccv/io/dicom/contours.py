"""Between closed contours and pixels. Points are (row, column), with whole numbers at centres."""

from collections.abc import Iterator

import numpy as np

from ...context.sparse import bounding_box

_NUDGE = 0.01
"""Pixel centres this close to a contour lie on it. Some tools draw through the centres."""


def fill(contours: list[np.ndarray], shape: tuple[int, ...], *, exclusive: bool) -> np.ndarray:
    """The pixels that one slice's contours enclose.

    A contour inside another is a hole. Contours that merely overlap add up, unless `exclusive`.
    """
    inside = np.zeros(shape, dtype=bool)
    distinct = {points.tobytes(): points for points in contours}.values()
    for points in sorted(distinct, key=_area, reverse=True):
        low = np.clip(np.floor(points.min(axis=0)), 0, shape).astype(int)
        high = np.clip(np.ceil(points.max(axis=0)) + 1, low, shape).astype(int)
        nudges = _NUDGE * np.array([(1, 0.9), (0.9, -1), (-0.9, 1), (-1, -0.9)])
        trials = np.array([_scan(points - low + nudge, high - low) for nudge in nudges])
        within, touched = trials.all(axis=0), trials.any(axis=0)
        window = inside[low[0] : high[0], low[1] : high[1]]
        if exclusive:
            window ^= touched
        elif window[touched].all():
            window &= ~within
        else:
            window |= touched
    return inside


def trace(inside: np.ndarray) -> Iterator[np.ndarray]:
    """Contours that pass halfway between inside and outside centres; holes get their own."""
    from skimage.measure import find_contours

    rows, columns = bounding_box(inside)
    for closed in find_contours(np.pad(inside[rows, columns], 1), 0.5):
        points = closed[:-1] + np.array([rows.start - 1, columns.start - 1])
        steps = np.roll(points, -1, axis=0) - points
        yield points[(steps != np.roll(steps, 1, axis=0)).any(axis=1)]  # corners only


def _scan(points: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Even-odd scan-line fill. scikit-image's tests every pixel against every edge."""
    start, end = points, np.roll(points, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    rise, run = (end - start)[edge].T
    column = start[edge, 1] + (row - start[edge, 0]) * run / rise
    crossings = np.zeros((shape[0], shape[1] + 1), dtype=bool)
    np.logical_xor.at(crossings, (row, np.ceil(column).clip(0, shape[1]).astype(int)), True)
    return np.asarray(np.logical_xor.accumulate(crossings, axis=1)[:, :-1])


def _area(points: np.ndarray) -> float:
    rows, columns = points.T
    return abs(float(rows @ np.roll(columns, 1) - columns @ np.roll(rows, 1))) / 2

"""Reading DICOM RTSTRUCT."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from pydicom import Dataset

from ...context.labels import Mark
from ...errors import InputError
from ..drawing import Drawing
from ..grid import LPS, Grid
from ..limits import check_classes
from .contours import fill

CONTOUR_DATA = 0x30060050


def read_rtstruct(dataset: Dataset, path: Path, target: Grid | None) -> Drawing:
    """Fill each region's closed contours on the scan's grid. Points and lines enclose nothing."""
    if target is None or not target.placed:
        raise InputError(f"{path} holds contours, which need a scan with a position; give one.")
    names = {int(roi.ROINumber): roi.get("ROIName") for roi in dataset.StructureSetROISequence}
    check_classes(len(names), path)
    to_voxel, outside = np.linalg.inv(LPS @ target.affine), []

    def regions() -> Iterator[tuple[Mark, np.ndarray]]:
        for roi in dataset.ROIContourSequence:
            closed = [one for one in roi.get("ContourSequence") or () if _is_closed(one)]
            outlines = [apply_affine(to_voxel, _points(one)) for one in closed]
            if not (outlines := [points for points in outlines if len(points) > 2]):
                continue
            exclusive = any(one.ContourGeometricType == "CLOSEDPLANAR_XOR" for one in closed)
            inside = _filled(outlines, target, exclusive, path)
            if not inside.any():
                outside.append(roi)
                continue
            number, colour = int(roi.ReferencedROINumber), roi.get("ROIDisplayColor")
            rgb = (int(colour[0]), int(colour[1]), int(colour[2])) if colour else None
            yield Mark(number, str(names.get(number) or "").strip() or None, rgb), inside

    drawing = Drawing.of_regions(regions(), target, path)
    if outside and not drawing.marks:
        raise InputError(f"{path} does not lie on its scan; check that they belong together.")
    return drawing


def _is_closed(contour: Dataset) -> bool:
    return CONTOUR_DATA in contour and str(contour.get("ContourGeometricType")).startswith("CLOSED")


def _points(contour: Dataset) -> np.ndarray:
    # Straight from the bytes: pydicom would make an object of each of a million numbers.
    text = (contour.get_item(CONTOUR_DATA).value or b"").strip(b"\0 ")
    return np.array(text.split(b"\\") if text else [], dtype=float).reshape(-1, 3)


def _filled(outlines: list[np.ndarray], grid: Grid, exclusive: bool, path: Path) -> np.ndarray:
    depths = np.max([np.ptp(points, axis=0) for points in outlines], axis=0)
    axis = int(depths.argmin())
    if depths[axis] > 0.5:
        raise InputError(
            f"{path} has contours that cut across its scan's slices; pair it with the series "
            "that it was drawn on, or export it as a SEG."
        )
    by_slice = defaultdict(list)
    for points in outlines:
        height = float(points[:, axis].mean())
        by_slice[round(height)].append((height, np.delete(points, axis, axis=1)))
    inside = np.zeros(grid.solid_shape, dtype=bool, order="F")
    stack = np.moveaxis(inside, axis, 0)
    for index, found in by_slice.items():
        if 0 <= index < len(stack):
            # Contours drawn on thinner slices put several planes in one of ours.
            nearest = min((height for height, _ in found), key=lambda height: abs(height - index))
            contours = [points for height, points in found if abs(height - nearest) < 0.05]
            stack[index] = fill(contours, stack.shape[1:], exclusive=exclusive)
    return inside.reshape(grid.shape, order="F")

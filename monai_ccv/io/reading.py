"""Scans and masks from files."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import torch
from monai.data import MetaTensor
from torch import Tensor

from ..context.annotation import Annotation
from ..context.labels import LabelTable, Mark, match_labels, merge_labels, undeclared_labels
from ..errors import InputError
from .case import Case
from .detached import companions
from .discovery import as_case
from .drawing import Drawing, renumber
from .formats import handler, kind_of, reading, split_name
from .grid import Grid
from .limits import check_file, check_shape
from .placement import place
from .tables import datastore_names
from .tree import walk


def read_image(source: Case | str | Path) -> MetaTensor:
    """A scan as finite float32, (C, H, W) or (C, I, J, K), in the file's own intensities."""
    case = _readable(as_case(source))
    if case.kind == "dicom":
        with reading(case.source):
            pixels, grid = handler("dicom").read_pixels(case)
    else:
        pixels, grid = _read_channels(case)
    colour = len(pixels) == 3 and case.channels != 3
    if colour and all(np.array_equal(pixels[0], other) for other in pixels[1:]):
        pixels = pixels[:1].copy(order="K")
    meta = {
        "filename_or_obj": str(case.source),
        "original_channel_dim": 0,
        "measured": grid.measured,
        "placed": grid.placed,
    }
    values = torch.from_numpy(_finite(pixels, case))
    return MetaTensor(values, affine=torch.tensor(grid.affine), meta=meta)


def read_grid(case: Case) -> Grid:
    """Where a scan's voxels lie, from its header alone."""
    with reading(_readable(case).source):
        return handler(case.kind).read_grid(case if case.kind == "dicom" else case.files[0])


def read_mask(
    path: str | Path,
    image: Tensor | None = None,
    case: Case | None = None,
    labels: LabelTable | None = None,
) -> Annotation:
    """A mask on the grid of `image` or `case`, or on its own if neither is given.

    With `labels`, classes are matched by name, colour or value, and take the table's values.
    DICOM masks need `case`, unless the scan is a volume with a position.
    """
    drawing = read_drawing(path, image=image, case=case)
    if labels is None:
        return Annotation(torch.from_numpy(drawing.layers))
    values = match_labels(drawing.marks, labels, str(path))
    layers = renumber(drawing.layers, values)
    undeclared = undeclared_labels(drawing.marks, values, labels)
    return Annotation(torch.from_numpy(layers), undeclared=undeclared)


def read_labels(
    masks: str | Path | Iterable[Path] | Mapping[Path, Case], listed: Sequence[Mark] = ()
) -> LabelTable:
    """The classes that one mask file or several hold, with their names and colours."""
    paths = [Path(masks)] if isinstance(masks, str | Path) else list(masks)
    cases = masks if isinstance(masks, Mapping) else {}
    marks = {str(path): read_drawing(path, case=cases.get(path)).marks for path in paths}
    return merge_labels(marks, listed)


def read_drawing(
    path: str | Path, image: Tensor | None = None, case: Case | None = None
) -> Drawing:
    """A mask with the file's own values and names, on the scan's grid."""
    path = Path(path)
    target = Grid.of(image) if image is not None else read_grid(case) if case else None
    if target and case and case.kind == "nifti" and (stored := read_grid(case)).same_as(target):
        target = stored
    if path.is_dir():
        return _read_classes(path, case, target)
    drawing = _read_placed(path, case, target)
    names = datastore_names(path, {mark.value for mark in drawing.marks if not mark.empty})
    if names and not any(mark.name for mark in drawing.marks):
        told = [Mark(value, name) for value, name in names.items()]
        return Drawing.of_values(drawing.layers[0], drawing.grid, path, told)
    return drawing


def _read_placed(path: Path, case: Case | None, target: Grid | None) -> Drawing:
    with reading(path):
        check_file(path)
        kind = kind_of(path)
        if kind is None:
            raise InputError(f"{path} is in no known mask format; save it as PNG, NIfTI or NRRD.")
        companions(path)
        drawing = handler(kind).read_drawing(path, case, target)
    if target is None:
        return drawing
    series = case and case.kind == "dicom" and len(target.shape) == 3
    if series and target.placed and not drawing.grid.placed:
        raise InputError(
            f"{path} has no position in its header, so its slices could run either way; "
            "save it with the scan's geometry."
        )
    return Drawing(place(drawing.layers, drawing.grid, target, path), target, drawing.marks)


def _read_classes(folder: Path, case: Case | None, target: Grid | None) -> Drawing:
    """A folder with one file per class, named after it."""
    paths = [path for path in walk(folder) if split_name(path)[1]]
    if not paths:
        raise InputError(f"{folder} holds no mask; add one.")
    grid = target or _read_placed(paths[0], case, None).grid

    def region(number: int, path: Path) -> tuple[Mark, np.ndarray]:
        drawing = _read_placed(path, case, grid)
        if len(drawing.marks) > 1:
            raise InputError(f"{path} holds several classes; keep one mask file in {folder}.")
        return Mark(number, split_name(path)[0]), np.asarray(drawing.layers.any(axis=0))

    return Drawing.of_regions(map(region, count(1), paths), grid, folder)


def _readable(case: Case) -> Case:
    if case.problem:
        raise InputError(case.problem)
    for path in case.files + case.companions:
        with reading(path):
            check_file(path)
    return case


def _read_channels(case: Case) -> tuple[np.ndarray, Grid]:
    channels, grids = [], []
    for path in case.files:
        with reading(path):
            pixels, grid = handler(case.kind).read_pixels(path)
            declared = case.kind == "picture" or len(pixels) in (1, case.channels)
            if not (declared or handler(case.kind).is_colour(path)):
                raise InputError(
                    f"{path} is 4D, with {len(pixels)} time points or channels; "
                    "save each time point as a file of its own."
                )
        channels.append(pixels)
        grids.append(grid)
        check_shape((len(case.files), *pixels.shape), path)
        if not grid.same_as(grids[0]):
            raise InputError(f"{path} is not on the grid of {case.source}; resample it to match.")
    found = sum(map(len, channels))
    if case.kind != "picture" and case.channels not in (None, found):
        raise InputError(
            f"{case.source} has {found} of the {case.channels} channels that the examples have; "
            "give it the same channels."
        )
    return channels[0] if len(channels) == 1 else np.concatenate(channels), grids[0]


def _finite(pixels: np.ndarray, case: Case) -> np.ndarray:
    """Float32, with NaN and −∞ as the lowest finite value and +∞ as the highest."""
    with np.errstate(over="ignore"):
        values = pixels.astype(np.float32, copy=not pixels.flags.writeable)
    if pixels.dtype.kind != "f":
        return values
    for channel in values:
        finite = np.isfinite(channel)
        if not finite.any():
            raise InputError(f"{case.source} holds no finite value; export it again.")
        if not finite.all():
            low = channel.min(where=finite, initial=np.inf)
            high = channel.max(where=finite, initial=-np.inf)
            np.nan_to_num(channel, copy=False, nan=low, neginf=low, posinf=high)
    return values

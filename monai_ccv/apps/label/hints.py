"""Clicks and scribbles, as the clients send them, turned into hints for the inferer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ...context.annotation import Annotation
from ...context.labels import Label, LabelTable, name_key
from ...errors import InputError
from ...io.drawing import Drawing
from .submissions import SCRIBBLES, has_name, listed_segments

Request = Mapping[str, Any]

_STOCK_SCRIBBLES = dict(zip((2, 3), SCRIBBLES, strict=True))  # where a client sends no names


def chosen_class(request: Request, labels: LabelTable) -> Label | None:
    """The class that the user is correcting; None if there are several and none is named."""
    name = request.get("selected_label_name") or request.get("label")
    for label in labels:
        if isinstance(name, str) and name_key(name) == name_key(label.name):
            return label
    if len(labels) == 1 and not (name and has_name(labels[0])):
        return labels[0]
    if name:
        known = ", ".join(label.name for label in labels)
        raise InputError(f"No example shows {name}; submit a label with it, or choose: {known}.")
    return None


def from_clicks(request: Request, labels: LabelTable, shape: Sequence[int]) -> Annotation | None:
    """Points under "foreground" and "background", or under each class's name."""
    named = [label for label in labels if isinstance(request.get(label.name), list)]
    clicks = [(label.value, request[label.name]) for label in named]
    about = None
    if not named and (request.get("foreground") or request.get("background")):
        about = _required(request, labels) if request.get("foreground") else None
        about = about or chosen_class(request, labels)
        clicks.append((about.value if about else 0, request.get("foreground")))
    clicks.append((0, request.get("background")))
    if not any(points for _, points in clicks):
        return None
    hints, known = _blank(labels, shape)
    for value, points in clicks:
        for voxel in _voxels(points, shape):
            hints[voxel], known[voxel] = value, True
    return _hints(hints, known, labels, about)


def from_scribbles(
    drawing: Drawing, request: Request, labels: LabelTable, expected: bool
) -> Annotation | None:
    """The scribble segments of an uploaded label; None if it has none.

    Where scribbles are `expected`, a label without names has MONAI Label's usual values.
    """
    names = {mark.value: mark.name for mark in drawing.marks if mark.name}
    names = names or listed_segments(request.get("label_info"))
    names = names or (_STOCK_SCRIBBLES if expected else {})
    outside, inside = (
        np.isin(drawing.layers, [value for value in names if names[value] == kind]).any(0)
        for kind in SCRIBBLES
    )
    if not (outside.any() or inside.any()):
        return None
    about = _required(request, labels)
    hints, known = _blank(labels, outside.shape)
    hints[inside], known[inside | outside] = about.value, True
    return _hints(hints, known, labels, about)


def _required(request: Request, labels: LabelTable) -> Label:
    label = chosen_class(request, labels)
    if label is None:
        known = ", ".join(one.name for one in labels)
        raise InputError(f'Say in "label" which class to correct: {known}.')
    return label


def _blank(labels: LabelTable, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    kind = np.uint8 if all(label.value < 256 for label in labels) else np.int32
    return np.zeros(shape, kind), np.zeros(shape, bool)


def _hints(
    values: np.ndarray, known: np.ndarray, labels: LabelTable, about: Label | None
) -> Annotation:
    # "Not the liver" does not mean "not the spleen either".
    others = frozenset(label.value for label in labels if about and label != about)
    return Annotation(torch.from_numpy(values)[None], torch.from_numpy(known), others)


def _voxels(points: Any, shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Clients give (column, row, slice), and a picture's tensor is (row, column)."""
    size = tuple(shape) if len(shape) == 3 else (*shape[::-1], 1)
    for point in points if isinstance(points, list) else [points] if points else []:
        try:
            voxel = [round(float(part)) for part in point]
        except (TypeError, ValueError, OverflowError):
            voxel = []
        voxel += [0] * (len(voxel) == len(shape) == 2)
        if len(voxel) != 3 or not all(0 <= at < end for at, end in zip(voxel, size, strict=True)):
            raise InputError(
                f"The point {point} is not one of the scan's {' × '.join(map(str, size))} voxels; "
                "delete it."
            )
        yield tuple(voxel) if len(shape) == 3 else (voxel[1], voxel[0])

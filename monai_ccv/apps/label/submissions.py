"""A label as a client sends it, in the terms of the examples so far.

Clients number classes from 1 in the order of their own list, which changes from case to case. So
classes are matched by name, and what is stored carries its names inside.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import pydicom
import torch

from ... import io
from ...context.annotation import Annotation
from ...context.labels import Label, LabelTable, Mark, default_colour, match_labels, name_key
from ...errors import InputError
from ...io.drawing import Drawing, renumber
from ...io.formats import extension_of
from ...io.tables import segment_names


@dataclass(frozen=True)
class Submission:
    """A mask on its scan's grid. `original` is the client's file, if it can be kept as it is."""

    case: io.Case
    mask: Annotation
    labels: LabelTable
    original: Path | None = None

    @classmethod
    def read(cls, path: Path, case: io.Case, segments: Any, known: LabelTable) -> "Submission":
        """`segments` is the client's `label_info`; `known` are the examples' classes."""
        drawing = read_upload(path, case)
        marks, original = _named(drawing.marks, segments), None
        if any(mark.name for mark in marks):
            marks = [mark for mark in marks if name_key(mark.name or "") not in _NOT_CLASSES]
            values = _by_name(marks, known)
            told = [replace(mark, value=values[mark.value]) for mark in marks]
            labels = as_table(told, known)
        else:
            values, ranked = _by_value(marks, known)
            new = [Mark(value) for value in values.values()]
            table = {label.value: label for label in (*as_table(new), *known)}
            labels, original = (
                tuple(map(table.__getitem__, sorted(table))),
                None if ranked else path,
            )
        mask = Annotation(torch.from_numpy(renumber(drawing.layers, values)))
        return cls(case, mask, labels, original)

    def write(self, folder: Path) -> Path:
        """Store it under its case's name: as a SEG where the scan is DICOM and allows one."""
        if self.case.kind == "dicom":
            with suppress(InputError):
                return self.write_seg(folder / f"{self.case.name}.dcm")
        if self.original is None:
            path = folder / f"{self.case.name}.nrrd"
            io.write_mask(self.mask, case=self.case, labels=self.labels, path=path)
            return path
        extension = extension_of(self.original)
        path = folder / f"{self.case.name}{extension}"
        with io.atomic_write(path) as temporary:
            shutil.copyfile(self.original, temporary)
        return path

    def write_seg(self, path: Path) -> Path:
        """A SEG that says that a person has reviewed it, which sets it apart from predictions."""
        if not self.labels:
            raise InputError("The label is empty and names no structure; add a segment to it.")
        with io.atomic_write(path) as temporary:
            note = "Submitted in MONAI Label"
            io.write_mask(
                self.mask, case=self.case, labels=self.labels, path=temporary, description=note
            )
            seg = pydicom.dcmread(temporary)
            seg.ContentLabel = "REVIEWED"
            for segment in seg.SegmentSequence:
                segment.SegmentAlgorithmType = "SEMIAUTOMATIC"
            seg.save_as(temporary)
        return path


SCRIBBLES = "background_scribbles", "foreground_scribbles"
_NOT_CLASSES = {name_key(name) for name in ("background", *SCRIBBLES)}


def read_upload(path: Path, case: io.Case) -> Drawing:
    try:
        return io.read_drawing(path, case=case)
    except InputError as error:  # The temporary file's name would mean nothing to the user.
        raise InputError(str(error).replace(str(path), f"The label of {case.name}")) from None


def listed_segments(segments: Any) -> dict[int, str]:
    """A client's `label_info` by its own numbers, which it calls `idx` or `id`."""
    try:
        return {
            int(segment.get("idx", segment.get("id", place))): str(segment["name"])
            for place, segment in enumerate(segments or (), 1)
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError('Write label_info as [{"name": "liver", "idx": 1}].') from None


def _named(marks: Sequence[Mark], segments: Any) -> list[Mark]:
    """The file's classes, with the client's names where the file has none."""
    by_index = {index: name for index, name in listed_segments(segments).items() if index}
    if not by_index or any(mark.name for mark in marks):
        return list(marks)
    present = {mark.value for mark in marks}
    if len(by_index) == len(present) == 1:
        by_index = dict(zip(present, by_index.values(), strict=True))
    if not (names := segment_names(by_index, present)):
        raise InputError(
            f"The label holds the values {sorted(present)}, and its list of segments does not "
            "tell which is which; delete the background and scribble segments, and submit again."
        )
    return [Mark(value, name, empty=value not in present) for value, name in names.items()]


def _by_name(marks: Sequence[Mark], known: LabelTable) -> dict[int, int]:
    """A known name takes its class's value, and a new one a value that no other name has."""
    given = {name_key(label.name): label.value for label in known}
    keys = [name_key(mark.name or f"class {mark.value}") for mark in marks]
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"Two segments are called {key}; rename or merge them.")
    values = {mark.value: given[key] for mark, key in zip(marks, keys, strict=True) if key in given}
    taken = {*values.values(), *(label.value for label in known if has_name(label))}
    for mark in marks:
        if mark.value not in values:
            values[mark.value] = next(value for value in count(mark.value) if value not in taken)
            taken.add(values[mark.value])
    return values


def _by_value(marks: Sequence[Mark], known: LabelTable) -> tuple[dict[int, int], bool]:
    """The classes of a label without names, and whether it counted them from 1 as answers do."""
    with suppress(InputError):
        return match_labels(marks, known, ""), False
    if all(mark.value <= len(known) for mark in marks):
        return {mark.value: known[mark.value - 1].value for mark in marks}, True
    return {mark.value: mark.value for mark in marks}, False


def as_table(marks: Sequence[Mark], known: LabelTable = ()) -> LabelTable:
    """These classes, even those that are empty. One that is known keeps its colour."""
    colours = {label.value: label.colour for label in known}
    return tuple(
        Label(
            mark.value,
            mark.name or f"class {mark.value}",
            mark.colour or colours.get(mark.value, default_colour(index)),
        )
        for index, mark in enumerate(sorted(marks, key=lambda mark: mark.value))
    )


def has_name(label: Label) -> bool:
    return label.name != f"class {label.value}"

"""A mask as its file holds it, before it is placed on a scan and matched with a label table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..context.annotation import count_values
from ..context.labels import LabelTable, Mark
from ..errors import InputError
from .grid import Grid
from .limits import MAX_LABEL_VALUE, check_classes


@dataclass(frozen=True, eq=False)
class Drawing:
    """(L, *spatial) label maps on the file's own grid, and the classes that the file tells of."""

    layers: np.ndarray
    grid: Grid
    marks: tuple[Mark, ...]

    @classmethod
    def of_values(
        cls, values: np.ndarray, grid: Grid, path: object, told: Sequence[Mark] = ()
    ) -> "Drawing":
        """From one label map of any number type. `told` are the classes that the file names."""
        layers = to_layers(values[None], path)
        marks = {value: Mark(value) for value in count_values(layers)}
        check_classes(len(marks), path)
        return cls(layers, grid, tuple((marks | {mark.value: mark for mark in told}).values()))

    @cached_property
    def present(self) -> frozenset[int]:
        return frozenset(count_values(self.layers))

    @staticmethod
    def undeclared(
        marks: Sequence[Mark], values: Mapping[int, int], labels: LabelTable
    ) -> frozenset[int]:
        """A file that names its classes says nothing of those that it leaves out."""
        if not values or not any(mark.name for mark in marks):
            return frozenset()
        return frozenset(label.value for label in labels) - set(values.values())


def to_layers(values: np.ndarray, path: object) -> np.ndarray:
    """Round to label values: uint8 where they fit, else int32."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0)
        np.rint(values, out=values)
    low, high = values.min(), values.max()
    if low < 0 or high > MAX_LABEL_VALUE:
        raise InputError(
            f"{path} holds values from {low:g} to {high:g}, but labels run from 0 to "
            f"{MAX_LABEL_VALUE}; check that it is a mask and not a scan."
        )
    return values.astype(np.uint8 if high <= 255 else np.int32, copy=False)


def renumber(layers: np.ndarray, values: Mapping[int, int]) -> np.ndarray:
    """Give each value its new number, and 0 to those without one."""
    high = int(layers.max())
    table = np.zeros(high + 1, np.uint8 if max(values.values(), default=0) <= 255 else np.int32)
    for old, new in values.items():
        if old <= high:
            table[old] = new
    return table[layers]

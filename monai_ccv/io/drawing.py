"""A mask as its file holds it, before it is placed on a scan and matched with a label table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..context.annotation import Annotation, count_values
from ..context.labels import Mark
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
        present = count_values(layers)
        check_classes(len(present), path)
        marks = {value: Mark(value) for value in present}
        marks |= {mark.value: replace(mark, empty=mark.value not in present) for mark in told}
        return cls(layers, grid, tuple(marks.values()))

    @classmethod
    def of_regions(
        cls, regions: Iterable[tuple[Mark, np.ndarray]], grid: Grid, path: object
    ) -> "Drawing":
        """From a bool mask per class, taken one at a time. They may overlap."""
        marks: dict[int, Mark] = {}

        def numbered() -> Iterator[tuple[int, torch.Tensor]]:
            for mark, inside in regions:
                value = mark.value
                if value in marks or not 0 < value <= MAX_LABEL_VALUE:
                    value = min(set(range(1, len(marks) + 2)) - set(marks))
                marks[value] = replace(mark, value=value, empty=not inside.any())
                check_classes(len(marks), path)
                yield value, torch.from_numpy(inside)

        layers = Annotation.from_masks(numbered(), grid.shape).layers.numpy()
        return cls(layers, grid, tuple(marks.values()))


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
    present = count_values(layers)
    if all(values.get(value) == value for value in present):
        return layers
    kind = np.uint8 if max(values.values(), default=0) <= 255 else np.int32
    table = np.array([values.get(value, 0) for value in range(max(present) + 1)], dtype=kind)
    layers = table[layers]
    if len(layers) == 1:
        return layers
    # Regions that now share a value must share a layer, and some layers may have emptied.
    masks = ((new, torch.from_numpy((layers == new).any(0))) for new in count_values(layers))
    return Annotation.from_masks(masks, layers.shape[1:]).layers.numpy()

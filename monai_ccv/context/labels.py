"""The label table: what each mask value is called, and its colour."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Label:
    """One class. `value` is what its voxels hold in the user's masks, and is never 0."""

    value: int
    name: str
    colour: tuple[int, int, int] = (255, 64, 64)


LabelTable = tuple[Label, ...]
"""Every class of a task, by rising value. Axis K of masks and scores follows this order."""

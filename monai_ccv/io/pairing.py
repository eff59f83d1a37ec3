"""Finding each scan's mask."""

from collections.abc import Iterable
from pathlib import Path

from .case import Case
from .discovery import find_cases


def find_masks(cases: Iterable[Case], folder: str | Path) -> dict[str, Path]:
    """Each case's mask in `folder`, by case name. A case without one is left out."""
    masks = {mask.name: mask.files[0] for mask in find_cases(folder).cases}
    return {case.name: masks[case.name] for case in cases if case.name in masks}

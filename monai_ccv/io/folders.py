"""Folders of examples."""

from dataclasses import dataclass
from pathlib import Path

from ..context.labels import Mark
from .case import Case
from .discovery import find_cases
from .pairing import find_masks


@dataclass(frozen=True)
class ExampleFiles:
    """Scans with their mask files, in name order, and the classes that the folder lists."""

    pairs: tuple[tuple[Case, Path], ...]
    labels: tuple[Mark, ...] = ()


def find_examples(folder: str | Path) -> ExampleFiles:
    cases = find_cases(Path(folder) / "images").cases
    masks = find_masks(cases, Path(folder) / "masks")
    return ExampleFiles(tuple((case, masks[case.name]) for case in cases))

"""Finding the scans in what a user points at."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from .case import Case
from .formats import split_name


@dataclass(frozen=True)
class Found:
    """Cases in name order, and what was passed over, as (path, reason)."""

    cases: tuple[Case, ...]
    skipped: tuple[tuple[Path, str], ...] = ()


def find_cases(
    inputs: str | Path | Iterable[str | Path],
    like: Any = None,
    all_series: bool = False,
    exclude: Iterable[str | Path] = (),
) -> Found:
    """Every scan in some files and folders."""
    cases = []
    for root in map(Path, [inputs] if isinstance(inputs, str | Path) else inputs):
        if not root.exists():
            raise InputError(f"{root} does not exist; check the path.")
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            stem, kind = split_name(path)
            if kind and not stem.startswith("."):
                name = (path.parent.relative_to(root) / stem).as_posix() if root.is_dir() else stem
                cases.append(Case(name, (path,), kind))
    return Found(tuple(cases))


def as_case(source: Case | str | Path) -> Case:
    """The one scan at a path."""
    if isinstance(source, Case):
        return source
    cases = find_cases(source).cases
    if len(cases) != 1:
        raise InputError(f"{source} holds {len(cases)} scans; give the path of one.")
    return cases[0]

"""Finding the scans in what a user points at."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .case import Case
from .channels import declared_channels, stack_channels
from .detached import companions
from .formats import handler, reading, split_name
from .names import name_under, tell_apart
from .traits import SeriesTraits
from .tree import sniff, walk

Skipped = tuple[Path, str]


@dataclass(frozen=True)
class Found:
    """Cases in name order, and what was passed over, as (path, reason)."""

    cases: tuple[Case, ...]
    skipped: tuple[Skipped, ...] = ()


def find_cases(
    inputs: str | Path | Iterable[str | Path],
    like: Iterable[Any] | None = None,
    all_series: bool = False,
    exclude: Iterable[str | Path] = (),
) -> Found:
    """Every scan in some files and folders, each under a name of its own.

    A file that cannot be read becomes a case that fails when read.

    Args:
        like: `Examples`, or their cases or series traits. Only the DICOM series that are like
            theirs are kept, and channels are stacked as theirs are.
        all_series: keep every series all the same.
        exclude: files and folders to pass over inside the inputs, such as the output folder.
    """
    roots = [Path(one) for one in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    for root in roots:
        if not os.path.exists(root):  # noqa: PTH110 (Path.exists raises where access is denied)
            raise InputError(f"{root} does not exist; check the path.")
    models = [getattr(one, "case", one) for one in like or ()]
    channels = max((one.channels or 0 for one in models if isinstance(one, Case)), default=0)
    excluded = {Path(path).resolve() for path in exclude}

    # Files named one by one are taken together, so that `series/*.dcm` is one series.
    groups: list[tuple[Path | None, list[Path]]] = [(None, [r for r in roots if not r.is_dir()])]
    groups += [(root, list(walk(root, excluded))) for root in roots if root.is_dir()]
    cases, skipped, seen = list[Case](), list[Skipped](), set[str]()
    for folder, paths in groups:
        fresh = {os.path.abspath(path): path for path in paths}  # noqa: PTH100 (links stay apart)
        found = _sort_out([path for key, path in fresh.items() if key not in seen], folder)
        seen |= set(fresh)
        cases += stack_channels(found.cases, lambda at: channels or declared_channels(at))
        skipped += found.skipped
    cases = sorted(tell_apart(cases), key=lambda case: case.name)

    traits = [one if isinstance(one, SeriesTraits) else one and one.traits for one in models]
    if traits and all(traits) and not all_series:
        unlike = _unlike(cases, traits)
        skipped += [(case.source, unlike[case.name]) for case in cases if case.name in unlike]
        cases = [case for case in cases if case.name not in unlike]
    return Found(tuple(cases), tuple(skipped))


def as_case(source: Case | str | Path) -> Case:
    """The one scan at a path: a file, or the folder of a DICOM series."""
    if isinstance(source, Case):
        return source
    found = find_cases(source)
    if len(found.cases) == 1:
        return found.cases[0]
    if not found.cases and found.skipped:
        raise InputError(f"{source} holds no scan ({found.skipped[0][1]}); give the path of one.")
    raise InputError(f"{source} holds {len(found.cases)} scans; give the path of one.")


def _sort_out(paths: list[Path], root: Path | None) -> Found:
    cases, dicom, skipped = [], [], []
    for path in paths:
        kind, name = sniff(path), name_under(root, path)
        if kind == "dicom":
            dicom.append(path)
        elif path.name.lower().endswith(".seg.nrrd"):
            skipped.append((path, "a mask, not a scan"))
        elif kind:
            case = Case(name, (path,), kind)
            try:
                with reading(path):
                    cases.append(replace(case, companions=companions(path)))
            except InputError as error:
                cases.append(replace(case, problem=str(error)))
        elif not os.access(path, os.R_OK):
            cases.append(Case(name, (path,), "picture", problem=f"{path} may not be read."))
        elif root is None:
            problem = f"{path} is in no known format; save it as PNG, NIfTI, NRRD or DICOM."
            cases.append(Case(split_name(path)[0], (path,), "picture", problem=problem))
        else:
            skipped.append((path, "not in a format that is read"))
    if dicom:
        series, others = handler("dicom").find_series(dicom, root)
        cases, skipped = cases + series, skipped + others
    voxels = {path for case in cases for path in case.companions}
    return Found(tuple(cases), tuple(one for one in skipped if one[0] not in voxels))


def _unlike(cases: list[Case], examples: list[SeriesTraits]) -> dict[str, str]:
    """Why to skip each series that is not among its study's closest to the examples."""
    studies = defaultdict(list)
    for case in cases:
        if case.traits:
            studies[case.traits.study].append((case, case.traits.likeness(examples)))
    wanted, reasons = " or ".join(sorted(set(map(str, examples)))), {}
    for series in studies.values():
        best = max((likeness for _, likeness in series if likeness), default=None)
        for case, likeness in series:
            if best is None:
                why = f"no series of its study is like the examples ({wanted})"
            elif likeness != best:
                why = f"another series of its study is more like the examples ({wanted})"
            else:
                continue
            reasons[case.name] = f"{case.name} is {case.traits}, and {why}; --all-series takes it"
    return reasons

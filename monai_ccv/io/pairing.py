"""Finding each scan's mask."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ..errors import InputError
from .case import Case
from .formats import handler
from .names import name_under, path_key
from .tree import sniff, walk

_SUFFIX = re.compile(r"[ _.-](?:mask|seg|segmentation|label|labels|gt|rtstruct)(?:[ _-]?\d+)?$")


def find_masks(
    cases: Iterable[Case], folder: str | Path, *, by_reference: bool = False
) -> dict[str, Path]:
    """Each case's mask in `folder`, by case name. A case without one is left out.

    A mask is `CASE.*`, `CASE_mask.*` or the like; a folder `CASE/` with a file per class; or a
    SEG or RTSTRUCT, of any name, that refers to the case's series. `by_reference` allows only
    the last.
    """
    folder, cases = Path(folder), list(cases)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path.")
    own = {path.resolve() for case in cases for path in case.files}
    files = [path for path in walk(folder, own) if sniff(path)]
    names = {path_key(case.name) for case in cases}
    by_name, by_folder = defaultdict(list), defaultdict(list)
    for path in () if by_reference else files:
        key = path_key(name_under(folder, path))
        by_name[key if key in names else _SUFFIX.sub("", key)].append(path)
        by_folder[str(PurePosixPath(key).parent)].append(path)

    masks: dict[str, Path] = {}
    below = Counter(above for case in cases for above in PurePosixPath(case.name).parents)
    for case in cases:
        key = path_key(case.name)
        # A series may lie deep in CASE/, if it is the only one there.
        homes = [str(above) for above in PurePosixPath(case.name).parents if below[above] == 1]
        keys = [key, *map(path_key, homes if case.kind == "dicom" else ())]
        found = next((by_name[one] for one in keys if one in by_name), [])
        inside = by_folder.get(key, [])
        if found:
            masks[case.name] = _only(found, case)
        elif inside and not any(sniff(path) == "dicom" for path in inside):
            masks[case.name] = inside[0] if len(inside) == 1 else inside[0].parent

    waiting = [case for case in cases if case.name not in masks and case.kind == "dicom"]
    spare = [path for path in files if waiting and sniff(path) == "dicom"]
    if spare := [path for path in spare if path not in masks.values()]:
        referring = handler("dicom").masks_referring(waiting, spare)
        for case in waiting:
            if found := referring.get(case.name):
                inside = [path for path in found if path in by_folder.get(path_key(case.name), [])]
                masks[case.name] = _only(inside or found, case)
    return {case.name: masks[case.name] for case in cases if case.name in masks}


def _only(masks: list[Path], case: Case) -> Path:
    if len(masks) > 1:
        raise InputError(
            f"{masks[0]} and {masks[1]} are both masks of {case.name}; keep one, or merge them."
        )
    return masks[0]

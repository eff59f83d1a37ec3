"""What cases are called. Names come from the user's paths, never from a header."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from .case import Case
from .formats import extension_of, split_name


def name_under(root: Path | None, path: Path, *, folder: bool = False) -> str:
    """The path under `root` without its extension; its own name if it is the input itself."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that it was given)
    stem = whole.name if folder else split_name(whole)[0]
    if root is None or path == root:
        return stem or "scan"
    return (path.parent.relative_to(root) / stem).as_posix()


def path_key(name: str) -> str:
    """Equal for names that Windows or macOS would take for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def tell_apart(cases: list[Case]) -> list[Case]:
    """Rename cases that share a name: by their input folder, else extension, else a count."""
    cases = _rename_clashes(cases, lambda case: f"{_folder_above(case)}/{case.name}".lstrip("/"))
    cases = _rename_clashes(cases, lambda case: f"{case.name}_{_extension(case)}")
    taken, renamed = {path_key(case.name) for case in cases}, {}
    for case in sorted(cases, key=lambda case: case.files):
        name, count = case.name, 1
        while path_key(name) in renamed or (count > 1 and path_key(name) in taken):
            count += 1
            name = f"{case.name}_{count}"
        renamed[path_key(name)] = replace(case, name=name)
    return list(renamed.values())


def _rename_clashes(cases: list[Case], longer: Callable[[Case], str]) -> list[Case]:
    """Use the longer name wherever it tells some of a clash apart."""
    clashes = Counter(path_key(case.name) for case in cases)
    after = Counter(path_key(longer(case)) for case in cases)
    return [
        replace(case, name=longer(case))
        if after[path_key(longer(case))] < clashes[path_key(case.name)]
        else case
        for case in cases
    ]


def _folder_above(case: Case) -> str:
    above = Path(os.path.abspath(case.source)).parents  # noqa: PTH100
    return above[min(len(PurePosixPath(case.name).parts), len(above)) - 1].name


def _extension(case: Case) -> str:
    return extension_of(case.files[0])[1:].replace(".", "_").lower() or "dcm"

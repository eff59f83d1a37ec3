"""Walking a user's folders."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from .formats import Kind, kind_of

_CLUTTER = {"thumbs.db", "desktop.ini", "dicomdir", "__macosx", "@eadir", "lockfile", "version"}
_PAPERS = {".txt", ".md", ".json", ".csv", ".tsv", ".xml", ".html", ".htm", ".pdf", ".log", ".xlsx"}


def walk(root: Path, exclude: Collection[Path] = ()) -> Iterator[Path]:
    """The files under `root` in name order, less clutter and the resolved paths in `exclude`.

    Links are followed, but not round in a circle. A folder that cannot be listed is yielded.
    """

    def visit(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        try:
            paths = sorted(folder.iterdir(), key=lambda path: path.name)
        except OSError:
            yield folder
            return
        for path in paths:
            if _is_clutter(path):
                continue
            real = Path(os.path.realpath(path))
            if real in exclude or real in above:
                continue
            yield from visit(path, above | {real}) if path.is_dir() else [path]

    yield from visit(root, frozenset([root.resolve()])) if root.is_dir() else [root]


def sniff(path: Path) -> Kind | None:
    """A file's kind; None also if it cannot be opened to find out."""
    try:
        return kind_of(path)
    except OSError:
        return None


def _is_clutter(path: Path) -> bool:
    name = path.name.lower()
    if name.startswith(".") or name in _CLUTTER:
        return True
    return (path.suffix.lower() in _PAPERS or name in ("readme", "license")) and path.is_file()

"""One scan on disk."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .formats import Kind
from .limits import MAX_FILE_BYTES
from .traits import SeriesTraits
from .tree import walk


@dataclass(frozen=True)
class Case:
    """A scan's name and files. It holds no pixels.

    Args:
        name: its path under the input, with `/` and no extension. Never taken from a header.
        files: one file, one per channel, or a DICOM series.
        companions: files of voxels that a header in `files` points to.
        channels: how many channels its data set, or the examples, say that it has.
        traits: what kind of DICOM series it is.
        problem: why it cannot be read, if that is known. Reading it raises this.
    """

    name: str
    files: tuple[Path, ...]
    kind: Kind
    companions: tuple[Path, ...] = ()
    channels: int | None = None
    traits: SeriesTraits | None = None
    problem: str | None = None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the files' content, whatever their names and times."""
        return fingerprint(self.files + self.companions, ordered=self.kind != "dicom")

    @property
    def source(self) -> Path:
        """The path that names this case in a message."""
        series = self.kind == "dicom" and len(self.files) > 1
        return self.files[0].parent if series else self.files[0]


def fingerprint(paths: Iterable[Path], *, ordered: bool = True) -> str:
    """SHA-256 of one file, or of several files' hashes. A folder stands for the files in it."""
    hashes = [_hash(Path(path)) for path in paths]
    if len(hashes) == 1:
        return hashes[0]
    return hashlib.sha256("".join(hashes if ordered else sorted(hashes)).encode()).hexdigest()


def _hash(path: Path) -> str:
    try:
        if path.is_dir():
            inside = [(one.name, _hash(one)) for one in walk(path)]
            return hashlib.sha256(ascii(inside).encode()).hexdigest()
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return "unreadable"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"  # Reading the case says why.

"""Finished work on disk, so that a killed run resumes and several runs share one job."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..io import atomic_write

FORMAT = 1
"""Raise this when a stored file's layout, or the way it is computed, changes."""


def key(*causes: object) -> str:
    """A file name that changes with anything that the file's content depends on."""
    return hashlib.sha256(repr((FORMAT, causes)).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Work:
    """A file, and how to write it."""

    path: Path
    write: Callable[[Path], object]

    def finish(self, *, wait: bool = True) -> Path:
        """Write the file unless it is there.

        Raises:
            filelock.Timeout: without `wait`, if another run is at it.
        """
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), blocking=wait):
                if not self.path.exists():
                    with atomic_write(self.path) as temporary:
                        self.write(temporary)
        return self.path

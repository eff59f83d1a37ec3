"""Fitted tasks on disk, so that a second run on the same examples starts at once.

They derive from patients' scans, so only their owner may read them. They are a cache: a file
that is missing, damaged or from other code is simply made again.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from platformdirs import user_cache_path

_MOST_BYTES = 1 << 30


def path_for(*key: object) -> Path | None:
    """Where the task with this key belongs; None if `MONAI_CCV_CACHE` is `off`."""
    folder = os.environ.get("MONAI_CCV_CACHE") or user_cache_path("monai-ccv")
    name = hashlib.sha256(repr((key, _code(), torch.__version__)).encode()).hexdigest()
    return None if folder == "off" else Path(folder) / "tasks" / f"{name}.pt"


def load(path: Path | None, classes: list[Any]) -> Any:
    """What `save` stored, made only of tensors, plain values and `classes`; else None."""
    if path is None:
        return None
    with suppress(Exception), torch.serialization.safe_globals(classes):
        stored = torch.load(path, weights_only=True)
        path.touch()
        return stored
    return None


def save(path: Path | None, task: object) -> None:
    if path is None:
        return
    with suppress(OSError, RuntimeError):  # a full or read-only disk costs only time
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".pt", delete=False) as file:
            torch.save(task, file.file)
        Path(file.name).replace(path)
        total = 0
        for stored in sorted(path.parent.glob("*.pt"), key=lambda one: -one.stat().st_mtime):
            total += stored.stat().st_size
            if total > _MOST_BYTES:
                stored.unlink()


@cache
def _code() -> str:
    package = Path(__file__).parents[1]
    files = sorted(
        file
        for part in ("task", "backbones", "cycle", "context", "io")
        for file in (package / part).rglob("*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

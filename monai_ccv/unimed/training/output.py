"""What a run keeps beside its model: the split, the recipe, its history and a checkpoint."""

import csv
import json
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from ... import io
from ...errors import InputError
from ...evaluation.table import cell
from .. import folder
from ..recipe import Recipe
from .curves import draw_curves

VERSION = 1
_OURS = (folder.CARD, *folder.FILES, "recipe.yaml", "history.csv", "curves.svg", "checkpoint.pt")


class RunFolder:
    """`key` stands for a run's data and settings. A folder belongs to the run that began in it."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        self.checkpoint, self.state = path / "checkpoint.pt", path / "run.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and refuse to replace anything that this run did not write."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is training into {self.path}; wait for it.") from None
        with lock:
            self._refuse_others()
            for leftover in self.path.glob(".partial-*"):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
            yield

    def is_finished(self, recipe: Recipe) -> bool:
        state = self._state()
        if state.get("run") != self.key or not state.get("finished"):
            return False
        if Recipe.load(self.path / "recipe.yaml") != recipe:
            raise InputError(
                f"{self.path} holds a finished model; to train it further, give it as "
                "--start-from with another --output."
            )
        return True

    def begin(self, recipe: Recipe, split: dict[str, dict[str, list[str]]]) -> None:
        self._note({"version": VERSION, "run": self.key, "finished": False, "split": split})
        with io.atomic_write(self.path / "recipe.yaml") as path:
            path.write_text(yaml.safe_dump(asdict(recipe), sort_keys=False), encoding="utf-8")

    def restore(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            state = torch.load(self.checkpoint, "cpu", weights_only=True)
            if state["version"] == VERSION:
                return state
        except (RuntimeError, EOFError, KeyError, OSError, pickle.UnpicklingError):
            pass
        raise InputError(f"{self.checkpoint} cannot be resumed from; choose another --output.")

    def keep(self, state: dict[str, Any]) -> None:
        with io.atomic_write(self.checkpoint) as path, path.open("wb") as file:
            torch.save(state | {"version": VERSION}, file)

    def report(self, history: list[dict[str, float]]) -> None:
        columns = list(dict.fromkeys(column for row in history for column in row))
        # Excel locks a table that it shows. The next report will hold these rows too.
        with (
            suppress(PermissionError),
            io.atomic_write(self.path / "history.csv") as path,
            path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            rows: list[list[Any]] = [
                columns,
                *([row.get(column) for column in columns] for row in history),
            ]
            csv.writer(file).writerows(map(cell, row) for row in rows)
        with io.atomic_write(self.path / "curves.svg") as path:
            path.write_text(draw_curves(history), encoding="utf-8", errors="backslashreplace")

    def finish(self, history: list[dict[str, float]]) -> None:
        self.report(history)
        self._note(self._state() | {"finished": True})
        self.checkpoint.unlink(missing_ok=True)

    def _state(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.state.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _note(self, state: dict[str, Any]) -> None:
        with io.atomic_write(self.state) as path:
            path.write_text(json.dumps(state, indent=1), encoding="utf-8")

    def _refuse_others(self) -> None:
        owner = self._state().get("run")
        taken = [name for name in _OURS if (self.path / name).exists()]
        if owner is None and self.state.exists():
            taken.append(self.state.name)
        # A run that ended before its first checkpoint left nothing worth keeping.
        if owner != self.key and set(taken) - ({"recipe.yaml"} if owner else set()):
            raise InputError(
                f"{self.path} holds {taken[0]} from other data or settings; choose another "
                "--output, and give a model as --start-from to build on it."
            )

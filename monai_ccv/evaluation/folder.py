"""The output folder. A file in it is replaced only if it is ours, and unchanged since."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..io import atomic_write, fingerprint
from .previews import Preview
from .records import RECORD_VERSION, Record

_RECORD, _PREVIEW = ".ccv.json", ".ccv.preview"
_OWNER_ONLY = 0o600  # for files with pictures of patients, whoever may read the scans


class OutputFolder:
    """Masks, the table and the report, with each case's record and preview under `records/`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._records = self.path / "records"
        self._published = self._records / ".published"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lets go of the lock if this one is killed."""
        self._records.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._records / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.path}; wait for it, or choose another --output."
            ) from None
        with lock:
            yield

    def record_path(self, case: str) -> Path:
        return self._records / f"{case}{_RECORD}"

    def record(self, case: str) -> Record | None:
        return _read_record(self.record_path(case))

    def records(self) -> Iterator[Record]:
        return filter(None, map(_read_record, self._records.rglob(f"*{_RECORD}")))

    def save(self, record: Record) -> None:
        with atomic_write(self.record_path(record.case)) as temporary:
            temporary.write_text(record.to_json(), encoding="utf-8")

    def preview(self, case: str) -> Preview | None:
        with suppress(OSError, ValueError):
            return json.loads((self._records / f"{case}{_PREVIEW}").read_bytes())
        return None

    def save_preview(self, case: str, preview: Preview) -> None:
        with atomic_write(self._records / f"{case}{_PREVIEW}") as temporary:
            temporary.touch(_OWNER_ONLY)
            temporary.write_text(json.dumps(preview), encoding="utf-8")

    def mask_hash(self, mask: str) -> str | None:
        """The hash of a file, by its path under this folder; None if there is none."""
        return fingerprint([self.path / mask]) if mask and (self.path / mask).exists() else None

    def is_ours(self, record: Record) -> bool:
        """Whether the record's mask is there, just as we wrote it."""
        return self.mask_hash(record.mask) in (record.mask_hash, record.replaced_hash)

    def is_corrected(self, record: Record) -> bool:
        return self.mask_hash(record.mask) not in (None, record.mask_hash, record.replaced_hash)

    def retire(self, record: Record) -> None:
        """Move our old mask to where nobody takes it for a current one."""
        if self.is_ours(record):
            (self.path / record.mask).replace(self._records / f"{record.mask}.old")

    def publish(self, name: str, write: Callable[[Path], None], *, private: bool = False) -> Path:
        """Write a file that is built from the records, such as the table, and say where it went.

        If that name holds the user's own file, or an edit of ours, or is open in Excel, the file
        goes beside it: `results-2.csv`.
        """
        self._published.mkdir(parents=True, exist_ok=True)
        for path in self._names(name):
            if path.exists() and not self._receipt(path, path).exists():
                continue
            written = False
            try:
                with atomic_write(path) as temporary:
                    temporary.touch(_OWNER_ONLY if private else 0o666)
                    write(temporary)
                    self._receipt(path, temporary).touch()
                    written = True
            except PermissionError:
                if written and path.exists():
                    continue
                raise
            break
        beside = itertools.islice(self._names(name), 1, None)
        for other in itertools.takewhile(Path.exists, beside):
            if other != path and self._receipt(other, other).exists():
                with suppress(OSError):
                    other.unlink()
        return path

    def tidy(self, cases: Iterable[str]) -> None:
        """Delete the half-written files that a killed run left."""
        for parent in {Path(), *(Path(case).parent for case in cases)}:
            for root in (self.path, self._records):
                for leftover in (root / parent).glob(".partial-*"):
                    leftover.unlink(missing_ok=True)

    def _names(self, name: str) -> Iterator[Path]:
        first = self.path / name
        yield first
        yield from (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))

    def _receipt(self, path: Path, content: Path) -> Path:
        """An empty file that exists if we once wrote this content under this name."""
        return self._published / f"{fingerprint([content])}-{path.name}.receipt"


def _read_record(path: Path) -> Record | None:
    """A damaged record counts as none, which makes its mask the user's and so keeps it."""
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] <= RECORD_VERSION:
            return Record.from_dict(fields)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise InputError(f"{path} is from a newer monai-ccv; upgrade, or choose another --output.")

"""Every record in a folder as it stands now, for the table and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..io import Case
from .ledger import Ledger
from .records import Record, Status


@dataclass(frozen=True)
class Summary:
    """How a run ended.

    Args:
        records: of this run's cases, by name.
        report: None for a worker that is not the last to finish.
    """

    records: tuple[Record, ...]
    table: Path
    report: Path | None


def gather(
    ledger: Ledger, cases: Sequence[Case], unreached: Sequence[Case], failures: Mapping[str, str]
) -> list[Record]:
    """The records of `cases`, and those that earlier runs left for other cases, by name."""
    folder = ledger.folder
    records = {record.case: record for record in folder.records()}
    names, waiting = {case.name for case in cases}, {case.name: case for case in unreached}
    for name in (records.keys() - names) | (records.keys() & waiting.keys()):
        record = records[name]
        gone = record.mask and not (folder.path / record.mask).exists()
        if record.status == Status.FAILED or gone:
            del records[name]
        elif folder.is_corrected(record):
            if record.corrected_hash != folder.mask_hash(record.mask):
                rows = tuple(row.blank() for row in record.rows)
                records[name] = replace(record, status=Status.CORRECTED, rows=rows, message="")
        elif record.settings != ledger.settings or (
            name in waiting and _touched_since(waiting[name], folder.record_path(name))
        ):
            message = "The scan, the examples or the settings have changed since; run it again."
            records[name] = replace(record, status=Status.OUTDATED, message=message)
    for name in names - records.keys():
        records[name] = Record(name, Status.PENDING)
    for name, message in failures.items():
        records[name] = Record(name, Status.FAILED, message=message)
    return [records[name] for name in sorted(records)]


def _touched_since(case: Case, record: Path) -> bool:
    """By times, since hashing every scan that is left would keep Ctrl-C waiting."""
    try:
        times = [max(s.st_mtime, s.st_ctime) for s in map(Path.stat, case.files)]
        return max(times) > record.stat().st_mtime
    except OSError:
        return True

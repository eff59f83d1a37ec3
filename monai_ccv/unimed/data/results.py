"""An output folder of `segment` as training data."""

from dataclasses import replace
from pathlib import Path

from ... import io
from ...context.examples import Examples
from ...context.labels import Label
from ...errors import InputError
from ...evaluation.folder import OutputFolder
from ...evaluation.records import Record, Status


def holds_results(folder: Path) -> bool:
    return any(True for _ in OutputFolder(folder).records())


def read_results(path: Path) -> tuple[Examples, str]:
    """The cases that were not flagged or have been corrected, and a sentence on the rest."""
    folder = OutputFolder(path)
    records = sorted(folder.records(), key=lambda record: record.case)
    trusted = [
        record
        for record in records
        if folder.is_corrected(record)
        or (record.status == Status.DONE and not record.review and folder.is_ours(record))
    ]
    if not trusted:
        raise InputError(f"Every result in {path} is flagged or has no mask; correct some first.")
    labels = {row.value: Label(row.value, row.name, row.colour) for r in records for row in r.rows}
    pairs = [(_scan_of(record, path), path / record.mask) for record in trusted]
    note = f"Left out {len(records) - len(trusted)} of {len(records)} results as flagged or failed."
    return Examples.from_pairs(pairs, labels=sorted(labels.values(), key=lambda c: c.value)), note


def _scan_of(record: Record, folder: Path) -> io.Case:
    source = Path(record.source)
    if source.exists():
        # A scan may be several files, of which the record names the first.
        for place in (source, source.parent):
            for case in io.find_cases(place, all_series=True).cases:
                # A case that failed, and was then drawn by the user, has no hash on record.
                if case.source.resolve() == source and record.input_hash in ("", case.fingerprint):
                    return replace(case, name=record.case)
    raise InputError(
        f"{source} has moved or changed since its result in {folder} was made; put it back, "
        "or run `monai-ccv segment` again."
    )

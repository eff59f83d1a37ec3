"""For each case: what a run has left to do, and how its result is put on record."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from torch import Tensor

from .. import __version__, io
from ..context.annotation import Annotation
from ..errors import InputError
from ..result import Result
from .folder import OutputFolder
from .jobs import Job, Outcome
from .previews import make_preview
from .records import Record, Row, Status, pack


class Need(Enum):
    NOTHING = auto()
    COMPUTE = auto()
    MEASURE = auto()  # the user's correction


class Ledger:
    """One job's dealings with one output folder."""

    def __init__(self, folder: OutputFolder, job: Job, mask_format: str | None) -> None:
        self.folder, self.job, self.format = folder, job, mask_format
        settings = {"job": job.name, "version": __version__, "format": mask_format}
        self.settings: dict[str, Any] = json.loads(json.dumps(settings | job.settings()))

    def need(self, case: io.Case) -> Need:
        old, input_hash = self._previous(case), self.job.fingerprint(case)
        target = self._target(case, old)
        if old is None:
            return Need.COMPUTE
        unchanged = old.input_hash == input_hash
        if self.folder.is_corrected(old):
            measured = old.corrected_hash == self.folder.mask_hash(old.mask)
            current = old.status == Status.CORRECTED and not old.review and target == old.mask
            return Need.NOTHING if unchanged and measured and current else Need.MEASURE
        there = self.folder.mask_hash(old.mask) == (old.mask_hash or None)
        current = old.status == Status.DONE and old.settings == self.settings
        return Need.NOTHING if unchanged and current and there else Need.COMPUTE

    def save(self, case: io.Case, image: Tensor, outcome: Outcome, seconds: float) -> None:
        """Write a computed case's preview, record and mask."""
        old, result = self._previous(case), outcome.result
        if old and self.folder.is_corrected(old):  # edited while we computed
            self.measure(case, image)
            return
        embedding = result.embedding if result else None
        record = replace(
            self._record(case, Status.DONE),
            input_hash=self.job.fingerprint(case),
            rows=tuple(self._rows(image, result, outcome.class_columns)) if result else (),
            message=outcome.message,
            columns=outcome.columns,
            details=outcome.details,
            embedding="" if embedding is None else pack(embedding.detach().cpu().numpy()),
            seconds=round(seconds, 3),
        )
        self._save_preview(case, image, result.mask if result else None)
        target = self._target(case, old) if result else ""
        if old and old.mask != target:
            self.folder.retire(old)
        if not (result and target):
            self.folder.save(record)
            return
        replaced = self.folder.mask_hash(target) or ""
        with self._writing(case, result.mask, target, describe(result)) as written:
            self.folder.save(
                replace(record, mask=target, mask_hash=written, replaced_hash=replaced)
            )

    def measure(self, case: io.Case, image: Tensor) -> None:
        """Put the user's edit on record, and copy it if the run asks for another format."""
        old = self._previous(case)
        assert old is not None
        corrected_hash = self.folder.mask_hash(old.mask) or ""
        mask = io.read_mask(self.folder.path / old.mask, image, case, self.job.labels)
        changed = bool(old.input_hash) and old.input_hash != self.job.fingerprint(case)
        record = replace(
            old,
            status=Status.CORRECTED,
            corrected_hash=corrected_hash,
            rows=tuple(self._rows(image, Result(mask, ()), {})),
            message="The scan has changed since this corrected mask was made." if changed else "",
        )
        self._save_preview(case, image, mask)
        target = self._target(case, old)
        if target == old.mask:
            self.folder.save(record)
        else:
            with self._writing(case, mask, target, "Corrected by the user") as written:
                self.folder.save(replace(record, copies=old.copies | {target: written}))

    def fail(self, case: io.Case, message: str) -> None:
        """Put a failure on record. A mask that the user then draws in its place is a correction."""
        old = self._previous(case)
        if old and self.folder.is_corrected(old):
            self.folder.save(replace(old, status=Status.FAILED, rows=(), message=message))
            return
        target = self._target(case, old)
        if old:
            self.folder.retire(old)
        self.folder.save(replace(self._record(case, Status.FAILED), mask=target, message=message))

    def _record(self, case: io.Case, status: Status) -> Record:
        return Record(case.name, status, str(case.source.resolve()), settings=self.settings)

    def _previous(self, case: io.Case) -> Record | None:
        old = self.folder.record(case.name)
        elsewhere = old and old.input_hash and old.source != str(case.source.resolve())
        if old and elsewhere and not old.input_hash.startswith(case.fingerprint):
            raise InputError(
                f"{self.folder.path} already holds the result of another scan named {case.name}, "
                f"{old.source}; rename {case.source}, or choose another --output."
            )
        if old and not self.folder.mask_hash(old.mask):
            # The user has deleted their correction, so a copy of it is now the only one.
            for copy in filter(self.folder.mask_hash, old.copies):
                return replace(old, mask=copy, mask_hash="", replaced_hash="", copies={})
        return old

    def _target(self, case: io.Case, old: Record | None) -> str:
        """Where the case's mask goes, under the folder. That place must be free, or the case's."""
        if not self.job.writes_masks:
            return ""
        target = io.mask_path(case, "", self.format).as_posix()
        if old and target == old.mask:
            return target
        if self.folder.mask_hash(target) not in (None, old and old.copies.get(target)):
            raise InputError(
                f"{self.folder.path / target} is not this run's to replace; "
                "move it, or choose another --output."
            )
        return target

    @contextmanager
    def _writing(self, case: io.Case, mask: Annotation, target: str, note: str) -> Iterator[str]:
        """Yield the mask's hash before the file takes its place, so its record can come first."""
        with io.atomic_write(self.folder.path / target) as path:
            labels = self.job.labels
            io.write_mask(
                mask, case=case, labels=labels, path=path, description=note, format=self.format
            )
            yield io.fingerprint([path])

    def _save_preview(self, case: io.Case, image: Tensor, mask: Annotation | None) -> None:
        preview = make_preview(image, mask, self.job.labels, self.job.intensity())
        self.folder.save_preview(case.name, preview)

    def _rows(
        self, image: Tensor, result: Result, columns: dict[int, dict[str, Any]]
    ) -> Iterator[Row]:
        ratings = {rating.value: vars(rating) for rating in result.ratings}
        for label in self.job.labels:
            size, unit = io.measure(result.mask, label.value, image)
            yield Row(
                **ratings.get(label.value, {"value": label.value}),
                name=label.name,
                colour=label.colour,
                size=size,
                unit=unit,
                columns=columns.get(label.value, {}),
            )


def describe(result: Result) -> str:
    """The review flag and the worst class's estimate, short enough for a DICOM description."""
    verdict = "REVIEW" if any(rating.review for rating in result.ratings) else "Not flagged"
    estimates = [r.estimated_dice for r in result.ratings if r.estimated_dice is not None]
    return f"{verdict}, estimated Dice {min(estimates):.2f}" if estimates else verdict

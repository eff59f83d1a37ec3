"""The engine behind every command and bundle that works through a set of cases."""

import errno
import logging
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from monai.engines import Evaluator, IterationEvents

from ..errors import CasesFailed, InputError
from ..io import Case
from .folder import OutputFolder
from .jobs import Job, Outcome
from .ledger import Ledger, Need
from .report import write_report
from .summary import Summary, gather
from .table import write_table
from .workers import Workers, terminate_as_interrupt

_TABLE_EVERY = 60.0  # seconds
_LARGE = 50_000_000  # voxels; such a scan is written, and let go, before the next is computed


@dataclass
class _Item:
    case: Case
    need: Need = Need.NOTHING
    data: dict[str, Any] = field(default_factory=dict)


class CaseEvaluator(Evaluator):
    """Do a job to each case, and keep masks, records, `results.csv` and `report.html` in a folder.

    A case is loaded inside its iteration, so a bad one fails alone. The next case is read, and the
    last one written, while the present one is computed. A rerun does only what its records show to
    be missing or changed. Under `torchrun`, workers share the cases and the folder.

    For other work than `jobs.Segment`, subclass `jobs.Job`. Its `Outcome` adds columns to the
    table and details to the record. Build further files from `summary.records`, and write them
    with `folder.publish`, unless `summary.report` is None: another worker then does so.

    Args:
        dataset: the cases.
        job: the work on each.
        output_dir: the folder.
        mask_format: one of `io.FORMATS`; by default, the one that suits each scan.
        skipped: (path, reason) pairs, for the report.
        val_handlers: MONAI handlers. After each case `state.output` holds what the job read, with
            its "outcome"; it is empty if nothing was computed. `Progress` speaks to the user.

    Attributes:
        failures: why each case failed, by name.
        computed: how many cases this process has computed.
        summary: how the last run ended, even if it was interrupted.

    Example:
        >>> job = Segment(CycleContextInferer(examples), backbones.Dino())
        >>> evaluator = CaseEvaluator(io.find_cases("scans").cases, job, "results")
        >>> evaluator.run()
    """

    FINISHED = "finished"
    """The event after the last file is written, or the run is cut short."""

    def __init__(
        self,
        dataset: Iterable[Case],
        job: Job,
        output_dir: str | Path,
        *,
        mask_format: str | None = None,
        skipped: Sequence[tuple[Path, str]] = (),
        val_handlers: Sequence[Any] | None = None,
    ) -> None:
        self.cases, self.job, self.skipped = list(dataset), job, skipped
        self.folder, self.mask_format = OutputFolder(output_dir), mask_format
        self.failures: dict[str, str] = {}
        self.summary: Summary | None = None
        super().__init__(
            "cpu",
            self.cases,
            val_handlers=val_handlers,
            event_names=[self.FINISHED],
            decollate=False,
        )
        self.logger = logging.getLogger(__name__)
        self.logger.setLevel(logging.CRITICAL)  # ignite would log each error that it passes on

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        """Work through the cases. Failed ones are in `failures`; they raise nothing."""
        if not self.cases:
            raise InputError("There are no scans to work on; check the input's path.")
        self.failures, self.summary, self.computed = {}, None, 0
        self._reached: set[str] = set()
        self._ledger = Ledger(self.folder, self.job, self.mask_format)
        self._workers, self._tabled = Workers(), time.monotonic()
        lock = self.folder.locked() if self._workers.rank == 0 else nullcontext()
        with lock, terminate_as_interrupt():
            self._refuse_other_jobs()
            try:
                with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as self._writer:
                    self._writing: Future[None] = self._writer.submit(lambda: None)
                    self.data_loader = self._read_ahead(reader)
                    super().run(global_epoch)
                    self._writing.result()
                self._finish()
            except (KeyboardInterrupt, OSError):
                with suppress(OSError):
                    self._summarise(complete=False, report=self._workers.rank == 0)
                raise
            finally:
                self.fire_event(self.FINISHED)

    def raise_if_failed(self) -> None:
        if self.failures:
            raise CasesFailed(
                f"{len(self.failures)} of {len(self.cases)} cases failed; mend them and run again."
            )

    def _refuse_other_jobs(self) -> None:
        for record in self.folder.records():
            if (job := record.settings.get("job")) != self.job.name:
                raise InputError(
                    f"{self.folder.path} holds the results of {job}; choose another --output."
                )

    def _read_ahead(self, reader: ThreadPoolExecutor) -> Iterator[_Item]:
        reading = [reader.submit(self._read, self.cases[0])]
        for case in self.cases[1:]:
            reading.append(reader.submit(self._read, case))
            yield reading.pop(0).result()
        yield reading.pop().result()

    def _read(self, case: Case) -> _Item:
        if self._workers.claim(case.name):
            try:
                need = self._ledger.need(case)
                if need != Need.NOTHING:
                    return _Item(case, need, self.job.read(case))
                self._reached.add(case.name)
            except Exception as error:
                self._fail(case, error)
        return _Item(case)

    def _iteration(self, engine: Any, item: _Item) -> dict[str, Any]:  # type: ignore[override]
        engine.state.output = {}
        outcome, seconds = None, 0.0
        if item.need == Need.COMPUTE:
            if not self.computed:
                self.job.prepare()
            self.computed += 1
            started = time.perf_counter()
            try:
                with torch.no_grad():
                    outcome = self.job(item.data)
            except Exception as error:
                self._fail(item.case, error)
                return {}
            seconds = time.perf_counter() - started
            engine.state.output = item.data | {"outcome": outcome}
            engine.fire_event(IterationEvents.MODEL_COMPLETED)
        if item.need != Need.NOTHING:
            self._writing.result()
            image = item.data["image"]
            self._writing = self._writer.submit(self._write, item.case, image, outcome, seconds)
            if image.numel() > _LARGE:
                self._writing.result()
        return engine.state.output

    def _write(self, case: Case, image: Any, outcome: Outcome | None, seconds: float) -> None:
        try:
            if outcome is None:
                self._ledger.measure(case, image)
            else:
                self._ledger.save(case, image, outcome, seconds)
            self._reached.add(case.name)
        except Exception as error:
            self._fail(case, error)
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                full = f"The disk of {self.folder.path} is full; free some space and run again."
                raise OSError(full) from error
        if time.monotonic() - self._tabled > _TABLE_EVERY:
            self._summarise(complete=False, report=False)

    def _fail(self, case: Case, error: Exception) -> None:
        self.failures[case.name] = _explain(case, error)
        with suppress(InputError, OSError):  # the table still has it
            self._ledger.fail(case, self.failures[case.name])

    def _finish(self) -> None:
        if self._workers.count > 1:
            # Should another worker die, this table shows what is left.
            self._summarise(complete=False, report=False)
        failures = self._workers.leave(self.failures)
        if failures is not None:
            self.failures = failures
            for case in self.cases:
                if case.name not in failures and not self.folder.record(case.name):
                    failures[case.name] = (
                        f"{case.source} has no result in {self.folder.path}; "
                        "give every machine the same shared output folder."
                    )
            self.folder.tidy(case.name for case in self.cases)
            self._summarise(complete=True, report=True)

    def _summarise(self, *, complete: bool, report: bool) -> None:
        unreached = [] if complete else [c for c in self.cases if c.name not in self._reached]
        records = gather(self._ledger, self.cases, unreached, dict(self.failures))
        table = self.folder.publish("results.csv", partial(write_table, records))
        write = partial(write_report, records, self.folder.preview, self.skipped)
        page = self.folder.publish("report.html", write, private=True) if report else None
        names = {case.name for case in self.cases}
        self.summary = Summary(tuple(r for r in records if r.case in names), table, page)
        self._tabled = time.monotonic()


def _explain(case: Case, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return f"{case.source} needs more memory than is free; close other programs and run again."
    if isinstance(error, OSError) and error.strerror:
        return f"{case.source} could not be finished ({error.strerror}); mend that and run again."
    # A library's own words might quote a patient's header.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{case.source} met a fault of ours ({type(error).__name__} at "
        f"{Path(place.filename).name}:{place.lineno}); please report it."
    )

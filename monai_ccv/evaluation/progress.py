"""What a run tells its user."""

import time
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING

from ignite.engine import Events
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from .report import group

if TYPE_CHECKING:
    from .engine import CaseEvaluator

_LINE_EVERY = 10.0  # seconds, where the output is a log and not a terminal
_MOST_LISTED = 20


class Progress:
    """A handler that shows progress and time left, then what failed and where the results are."""

    def __init__(self) -> None:
        self._errors = Console(
            stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True
        )

    def attach(self, engine: "CaseEvaluator") -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._advance)
        engine.add_event_handler(engine.FINISHED, self._conclude)

    def _start(self, engine: "CaseEvaluator") -> None:
        for path, reason in engine.skipped[:_MOST_LISTED]:
            self._errors.print(f"Skipped {path}: {reason}")
        if len(engine.skipped) > _MOST_LISTED:
            self._errors.print(f"The report lists all {len(engine.skipped)} that were skipped.")
        columns = TimeElapsedColumn(), BarColumn(), MofNCompleteColumn()
        self._bar = Bar(
            *columns,
            TextColumn("{task.description}"),
            console=self._errors,
            transient=True,
            disable=not self._errors.is_terminal,
        )
        self._task = self._bar.add_task("getting ready", total=len(engine.cases))
        self._bar.start()
        self._first: tuple[int, float] | None = None
        self._said = 0.0

    def _advance(self, engine: "CaseEvaluator") -> None:
        done, total, now = engine.state.iteration, len(engine.cases), time.monotonic()
        left = ""
        if self._first:
            seconds = (now - self._first[1]) / (done - self._first[0]) * (total - done)
            left = f"{timedelta(seconds=round(seconds))} left"
        elif engine.computed:  # the clock starts here, as the first case includes the preparation
            self._first = done, now
        self._bar.update(self._task, completed=done, description=left)
        if left and not self._errors.is_terminal and now - self._said > _LINE_EVERY:
            self._errors.print(f"{done}/{total} cases, {left}")
            self._said = now

    def _conclude(self, engine: "CaseEvaluator") -> None:
        self._bar.stop()
        for message in engine.failures.values():
            self._errors.print(f"Failed: {message}")
        if (summary := engine.summary) is None:
            return
        counts = Counter(map(group, summary.records))
        words = {
            "review": "to check",
            "fine": "not flagged",
            "corrected": "corrected",
            "failed": "failed",
            "pending": "not done yet",
        }
        parts = ", ".join(f"{counts[key]} {words[key]}" for key in words if counts[key])
        total = len(summary.records)
        lines = [f"{total} case{'s' * (total != 1)}, {engine.computed} computed now: {parts}."]
        if counts["pending"]:
            lines.append("Unless other workers are still at it, run the same command to finish.")
        if summary.table.name != "results.csv":
            lines.append("results.csv is open or has been edited, so the table went beside it.")
        lines += [f"Results are in {engine.folder.path}", f"  table:  {summary.table}"]
        if summary.report:
            lines.append(f"  report: {summary.report}")
        Console(soft_wrap=True).print("\n".join(lines), markup=False, emoji=False, highlight=False)

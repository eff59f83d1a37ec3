"""What a training run tells its user."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Self

from ignite.engine import Events
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ..data.corpus import Corpus
from ..data.scans import Scan
from .trainer import UniMedTrainer

_LINE_EVERY = 30.0  # seconds, where the output is a log and not a terminal


class Monitor:
    """A handler that shows the data as it was understood, then progress and scores."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(
            quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        hidden = quiet or not self._console.is_terminal
        self._bar = Progress(*columns, console=self._console, transient=True, disable=hidden)
        self._task = self._bar.add_task("reading", total=1.0)
        self._said = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, line: str) -> None:
        self._console.print(line)

    def track(self, scans: Sequence[Scan]) -> Iterator[Scan]:
        for done, scan in enumerate(scans):
            self._show(done / len(scans), f"reading scan {done + 1} of {len(scans)}")
            yield scan

    def attach(self, trainer: UniMedTrainer) -> None:
        trainer.add_event_handler(Events.STARTED, self._start)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._advance)
        trainer.add_event_handler(trainer.VALIDATED, self._validated)
        trainer.add_event_handler(Events.TERMINATE, self._conclude)

    def _show(self, progress: float, text: str) -> None:
        self._bar.update(self._task, completed=progress, description=text)
        if self._bar.disable and time.monotonic() - self._said > _LINE_EVERY:
            self._said = time.monotonic()
            self.say(f"{progress:.0%}, {text}")

    def _start(self, trainer: UniMedTrainer) -> None:
        for line in _describe(trainer.corpus):
            self.say(line)
        if trainer.schedule.step:
            self.say(f"Resuming from step {trainer.schedule.step}.")

    def _advance(self, trainer: UniMedTrainer) -> None:
        schedule, loss = trainer.schedule, trainer.state.output["loss"]
        left = timedelta(seconds=round(schedule.seconds_left or 0))
        self._show(schedule.progress, f"step {schedule.step}, loss {loss:.2f}, {left} left")

    def _validated(self, trainer: UniMedTrainer) -> None:
        row = trainer.history[-1]
        scores = [f"{k[4:]} {100 * v:.1f}" for k, v in row.items() if k.startswith("val ")]
        if scores:
            self.say(f"Step {row['step']}: {', '.join(scores)}{' (best)' * (row is trainer.best)}")

    def _conclude(self, trainer: UniMedTrainer) -> None:
        path = trainer.output.path
        self.say(f"The model of step {trainer.best['step']} is in {path}")
        self.say(f"  curves: {path / 'curves.svg'}")


def _describe(corpus: Corpus) -> Iterator[str]:
    split = corpus.split
    for one in (*corpus.sets, *corpus.validation_sets):
        parts = ", ".join(f"{len(names)} {part}" for part, names in split.get(one.name, {}).items())
        classes = ", ".join([*(label.name for label in one.labels), *one.tags])
        yield f"{one.name}: {parts or 'nothing to use'}{f'; classes: {classes}' * bool(classes)}"
        yield from (f"  {note}" for note in one.notes)
    for concept in corpus.vocabulary:
        yield f'Learning to {" and ".join(concept.tasks)} "{concept.name}"'
        homes = [s for s in corpus.sets if any(c.name == concept.name for c in s.labels)]
        if len(homes) > 1 and concept.name.startswith("class "):
            yield "  It counts as one class in all folders; if it is not, name it in labels.json."
    if not len(corpus.validation):
        yield "There are too few separate scans to validate on, so the last model will be kept."

"""The files that `monai-ccv tables` leaves."""

import csv
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..evaluation.folder import OutputFolder
from ..evaluation.table import cell
from .figure import stack
from .run import Trial
from .tables import markdown


def publish(trials: Sequence[Trial], output: Path) -> list[Path]:
    folder = OutputFolder(output)

    def write_tables(path: Path) -> None:
        path.write_text(markdown(trials), encoding="utf-8")

    return [
        folder.publish("tables.md", write_tables),
        folder.publish("cases.csv", partial(_write_cases, trials)),
        folder.publish("figure2.png", partial(_write_figure, trials), private=True),
    ]


def _write_cases(trials: Sequence[Trial], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["data_set", "case", "method", *trials[0].figures["CCV"]])
        for trial in trials:
            for method, figures in trial.figures.items():
                writer.writerow(map(cell, [trial.data_set, trial.case, method, *figures.values()]))


def _write_figure(trials: Sequence[Trial], path: Path) -> None:
    """The two queries that gained most, then the two that gained least."""
    ranked = sorted(
        trials, key=lambda t: t.figures["CCV"]["dice_before"] - t.figures["CCV"]["dice_after"]
    )
    stack([trial.picture for trial in ranked[:2] + ranked[2:][-2:]]).save(path)

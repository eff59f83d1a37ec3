"""A handler that averages an evaluation's scores, and compares them with an earlier one's."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from ..errors import InputError
from .bootstrap import Interval, paired_difference
from .engine import CaseEvaluator
from .folder import OutputFolder
from .jobs import Job
from .metrics import METRICS
from .records import Record, Status
from .scoring import Score
from .table import cell

_COLUMNS = ("class", "name", "metric", "cases", "mean", "pairs", "difference", "low", "high")

Scores = dict[tuple[int | None, str], dict[tuple[str, ...], float]]
"""By class and metric, then by case. The class None is each case's mean over its classes."""


class ScoreSummary:
    """Writes `summary.csv`, prints it, and puts `val_mean_dice` and the like in `state.metrics`.

    Args:
        baseline: the output of another evaluation. Cases pair up where their names, scans and
            known masks are the same.
    """

    def __init__(self, baseline: str | Path | None = None) -> None:
        found = OutputFolder(baseline).records() if baseline else ()
        self.baseline = [record for record in found if record.settings.get("job") == Score.name]
        if baseline and not self.baseline:
            raise InputError(f"{baseline} holds no scores; give the --output of `evaluate`.")

    def attach(self, engine: CaseEvaluator) -> None:
        engine.add_event_handler(engine.FINISHED, self)

    def __call__(self, engine: CaseEvaluator) -> None:
        if engine.summary is None or engine.summary.report is None:
            return
        records = engine.summary.records
        rows = self._rows(records, engine.job)
        engine.state.metrics |= {
            f"val_mean_{row['metric']}": row["mean"] for row in rows if row["class"] is None
        }
        print(f"  scores: {engine.folder.publish('summary.csv', partial(_write, rows))}")
        for row in rows:
            if len(engine.job.labels) > 1 or row["class"] is not None:
                print(_sentence(row))
        if unscored := sum(record.status != Status.DONE for record in records):
            print(f"These means leave out {unscored} of {len(records)} cases, which have no score.")
        if self.baseline and not any("pairs" in row for row in rows):
            print("The baseline has none of these cases with the same known masks.")

    def _rows(self, records: Iterable[Record], job: Job) -> list[dict[str, Any]]:
        tolerance = job.settings()["tolerance"]
        ours, theirs = _scores(records, tolerance), _scores(self.baseline, tolerance)
        names = {label.value: label.name for label in job.labels} | {None: "all classes"}
        rows = []
        for (value, name), metric in product(names.items(), METRICS):
            scores, baseline = ours[value, metric], theirs[value, metric]
            if not scores:
                continue
            row: dict[str, Any] = {"class": value, "name": name, "metric": metric}
            row |= {"cases": len(scores), "mean": fmean(scores.values())}
            if pairs := [(scores[case], baseline[case]) for case in scores if case in baseline]:
                change = paired_difference(*zip(*pairs, strict=True))
                row |= {"pairs": len(pairs), "difference": change.mean}
                row |= {"low": change.low, "high": change.high}
            rows.append(row)
        return rows


def _scores(records: Iterable[Record], tolerance: float) -> Scores:
    scores: Scores = defaultdict(dict)
    for record, metric in product(records, METRICS):
        comparable = metric != "surface_dice" or record.settings.get("tolerance") == tolerance
        found = {row.value: x for row in record.rows if (x := row.columns.get(metric)) is not None}
        if record.status == Status.DONE and comparable and found:
            case = (record.case, *record.input_hash.split("+")[:2])
            for value, score in (*found.items(), (None, fmean(found.values()))):
                scores[value, metric][case] = score
    return scores


def _write(rows: list[dict[str, Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *([cell(r.get(c)) for c in _COLUMNS] for r in rows)])


def _sentence(row: dict[str, Any]) -> str:
    text = f"{row['name']}: {METRICS[row['metric']]} {row['mean']:.3f} (n = {row['cases']})"
    if "pairs" not in row:
        return text
    change = Interval(row["difference"], row["low"], row["high"])
    return f"{text}, {change:.3f} against the baseline (n = {row['pairs']})"

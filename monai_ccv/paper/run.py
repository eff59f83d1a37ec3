"""Run methods over data sets, and gather each case's figures."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

from filelock import Timeout

from .experiment import Experiment
from .protocol import Method
from .store import Work


@dataclass(frozen=True)
class Trial:
    """One query's results. `figures[method]` holds `dice_before`, `dice_after` and the like."""

    data_set: str
    case: str
    figures: Mapping[str, Mapping[str, float]]
    picture: Path


def run(
    experiments: Sequence[Experiment],
    methods: Mapping[str, Method],
    *,
    part: Literal["test", "val"] = "test",
    limit: int | None = None,
    track: Callable[[Sequence[Work], str], Iterable[Work]] = lambda work, _: work,
) -> list[Trial]:
    """Do whatever is not on disk yet. Runs that share a folder share the work.

    Args:
        limit: take only so many queries from each data set.
        track: wraps a list of work and its title, to show progress.
    """
    trials = [
        [
            (one.data.name, q.name, one.trial(q, methods))
            for q in getattr(one.data.cases, part)[:limit]
        ]
        for one in experiments
    ]
    training = [work for one in experiments for work in one.training(methods)]
    # Data sets take turns, so that a run cut short can be read with a smaller limit.
    queries = [trial[-1] for trial in chain(*zip_longest(*trials)) if trial]
    for title, stage in (("Training VPR and InMeMo", training), ("Queries", queries)):
        for work in track([work for work in stage if not work.path.exists()], title):
            with suppress(Timeout):
                work.finish(wait=False)
    return [
        Trial(data_set, case, json.loads(work.finish().read_bytes()), work.path.with_suffix(".png"))
        for data_set, case, work in chain(*trials)
    ]

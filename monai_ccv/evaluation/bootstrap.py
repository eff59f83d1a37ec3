"""Whether a difference between two methods is more than the luck of the cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import bootstrap


@dataclass(frozen=True)
class Interval:
    """A mean with its 95% interval. `f"{interval:.1f}"` gives "+1.2 (+0.4 to +2.1)"."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        mean, low, high = (f"{x:+{spec or '.2f'}}" for x in (self.mean, self.low, self.high))
        return mean if np.isnan(self.low) else f"{mean} ({low} to {high})"


def paired_difference(
    scores: ArrayLike, baseline: ArrayLike, *, groups: ArrayLike | None = None
) -> Interval:
    """The mean of `scores - baseline`, with a seeded percentile bootstrap over the cases.

    Args:
        scores: one figure per case. Average repeats of a case first, as they are not independent.
        baseline: the same cases in the same order.
        groups: each case's task. Cases are then drawn within tasks, and tasks weigh the same.
    """
    differences = np.asarray(scores, float) - np.asarray(baseline, float)
    tasks = np.zeros(len(differences)) if groups is None else np.asarray(groups)
    samples = [differences[tasks == task] for task in np.unique(tasks)]
    mean = float(np.mean([sample.mean() for sample in samples]))
    if min(map(len, samples)) < 2:
        return Interval(mean, np.nan, np.nan)
    low, high = bootstrap(
        samples,
        lambda *drawn, axis: np.mean([sample.mean(axis) for sample in drawn], axis=0),
        method="percentile",
        batch=1000,
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return Interval(mean, float(low), float(high))

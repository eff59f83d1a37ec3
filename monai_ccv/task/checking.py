"""Will these examples do, and which of them is off?"""

import numpy as np
from scipy.special import expit

from ..context.examples import Examples
from ..result import ExampleCheck
from .encoder import Encoder
from .evidence import Evidence
from .fitting import folds_of
from .outliner import Viewing
from .reading import Reading
from .task import Task, in_turn
from .views import Scan

_SPREADS = {"edge": 0.43, "slope": 0.4, "cycle": 0.09, "coherence": 0.5}  # among examples
_SUSPECT = 4.0  # such spreads, in all, below the median example


def check(examples: Examples, task: Task, encoder: Encoder) -> list[ExampleCheck]:
    """Outline each example from the others, and ask how well its own mask fits the scan."""
    items, readings = in_turn(examples), []
    for index, item in enumerate(items):
        scan = Scan(*item.load(), framing=task.framing, device=encoder.device)
        folds = folds_of(scan, index, len(examples))
        if len(examples) == 1 and len(set(folds)) == 1:
            return [ExampleCheck(item.name, {}, 0.0)]
        reading = Reading(task, Viewing(task.outliner, encoder, scan, folds), rates_by_cycle=True)
        estimates, evidence = reading.judge()
        readings.append((reading.agreement, estimates, list(map(_fit, evidence))))
    agreements, judged, fits = np.transpose(readings, (1, 0, 2))
    below = np.ma.median(np.ma.masked_invalid(fits), 0).filled(np.nan) - fits
    # An empty mask has no edge to judge, so it is set against our own outline.
    suspicions = np.where(np.isnan(fits), 1 - judged, expit((below - _SUSPECT) / 2))
    checks = {}
    for item, agreement, suspicion in zip(items, agreements, suspicions, strict=True):
        known = np.flatnonzero(~np.isnan(agreement))
        reasons = tuple(
            f"Its {examples.labels[k].name} fits neither the scan nor the other examples, "
            f"whose outline overlaps it at Dice {agreement[k]:.2f}."
            for k in known
            if suspicion[k] > 0.5 and agreement[k] < 0.6
        )
        dice = {task.framing.values[k]: float(agreement[k]) for k in known}
        checks[item] = ExampleCheck(
            item.name, dice, float(suspicion[known].max(initial=0)), reasons
        )
    return [checks[item] for item in examples]


def _fit(evidence: Evidence) -> float:
    """How well a mask fits its scan. Our own outline has no say: it fails on hard scans too."""
    if not evidence:
        return np.nan
    return sum(evidence.get(name, 0) / spread for name, spread in _SPREADS.items())

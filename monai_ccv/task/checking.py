"""Will these examples do, and which of them is off?"""

import numpy as np

from ..context.examples import Examples
from ..result import ExampleCheck
from .encoder import Encoder
from .fitting import folds_of
from .outliner import Viewing
from .reading import Reading
from .task import Task, in_turn
from .views import Scan

_SUSPECT = 0.5


def check(examples: Examples, task: Task, encoder: Encoder) -> list[ExampleCheck]:
    """Outline each example from the others, and rate its own mask against that."""
    checks = {}
    for index, item in enumerate(in_turn(examples)):
        scan = Scan(*item.load(), framing=task.framing, device=encoder.device)
        folds = folds_of(scan, index, len(examples))
        if len(examples) == 1 and len(set(folds)) == 1:
            return [ExampleCheck(item.name, {}, 0.0)]
        reading = Reading(task, Viewing(task.outliner, encoder, scan, folds), rates_by_cycle=True)
        estimates = reading.judge()[0]
        known = [k for k, dice in enumerate(reading.agreement) if not np.isnan(dice)]
        reasons = tuple(
            f"Its {examples.labels[k].name} fits neither the scan nor the other examples, "
            f"whose outline overlaps it at Dice {reading.agreement[k]:.2f}."
            for k in known
            if max(estimates[k], reading.agreement[k]) < _SUSPECT
        )
        dice = {scan.values[k]: reading.agreement[k] for k in known}
        suspicion = 1 - min((estimates[k] for k in known), default=1.0)
        checks[item] = ExampleCheck(item.name, dice, suspicion, reasons)
    return [checks[item] for item in examples]

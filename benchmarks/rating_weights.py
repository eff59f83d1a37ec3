"""Fit the ratings' constants, `SIGNS` and `_USUAL`: python benchmarks/rating_weights.py

It outlines each 2D task's `val` and other `pool` scans from three sets of examples, and regresses
the Dice on the signs. Each class has its own intercept, as a user's examples give it a shift.
"""

from collections.abc import Iterator

import numpy as np
import torch
from episodes import PICTURES
from scans import pairs, taught
from scipy.optimize import minimize

from monai_ccv import backbones
from monai_ccv.context.annotation import Annotation
from monai_ccv.task.calibration import SIGNS
from monai_ccv.task.encoder import Encoder
from monai_ccv.task.outliner import Viewing
from monai_ccv.task.reading import Reading
from monai_ccv.task.views import Scan

QUERIES = 100  # at most, for each set of examples
RIDGE = 2.0

Row = tuple[str, float, dict[str, float]]


def outlined(task: str, first: int, network: backbones.Backbone) -> Iterator[Row]:
    """Each result's class, Dice and evidence."""
    pool = pairs(task, "pool", stop=QUERIES)
    fitted, encoder = taught(pool[first : first + 8]).fit(network), Encoder(network)
    others = pool[24:] + pool[:first] + pool[first + 8 : 24]
    for image, mask in (pairs(task, "val") + others)[:QUERIES]:
        scan = Scan(image, Annotation(mask[None]), framing=fitted.framing, device=encoder.device)
        reading = Reading(fitted, Viewing(fitted.outliner, encoder, scan), rates_by_cycle=True)
        for k, (dice, evidence) in enumerate(zip(reading.agreement, reading.evidence, strict=True)):
            if evidence:
                yield f"{task} {k}", dice, evidence


def fit(rows: list[Row]) -> None:
    names, dice, evidence = zip(*rows, strict=True)
    signs = np.array([[one[name] for name in SIGNS] for one in evidence])
    usual, spread = signs.mean(0), signs.std(0)
    classes = np.equal.outer(np.array(names), np.unique(names))
    table, count = np.hstack([(signs - usual) / spread, classes]), len(SIGNS)
    weight = classes @ (1 / classes.sum(0)) * len(rows) / classes.shape[1]

    def loss(weights: np.ndarray) -> float:
        logits = table @ weights
        entropy = np.logaddexp(0, logits) - np.array(dice) * logits
        return weight @ entropy + RIDGE * (weights[:count] ** 2).sum()

    weights = minimize(loss, np.zeros(table.shape[1])).x
    for name, centre, slope in zip(SIGNS, usual, weights[:count] / spread, strict=True):
        print(f'"{name}": ({centre:.2f}, {slope:.2f}),')
    print(f"_USUAL = {weights[count:].mean():.2f}")


if __name__ == "__main__":
    dino = backbones.Dino()
    with torch.no_grad():
        fit([row for t in PICTURES for first in (0, 8, 16) for row in outlined(t, first, dino)])

"""From evidence to an estimated Dice, a lower bound, and the reasons to look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from ..result import Rating
from .evidence import Evidence

FEWEST = 3
# Each sign's usual value, and its weight in the logit of the Dice. They are the same for every
# task, and come from a logistic regression on validation scans of five unlike tasks.
_SIGNS = {
    "strength": (-0.55, 0.8),
    "coarse": (-0.75, 0.35),
    "coherence": (0.986, 20.0),
    "whole": (0.84, 2.0),
    "ragged": (2.5, -0.4),
    "extra": (0.0, -0.9),
}
_USUAL = 2.0
_MOST_SAY = 2.0  # of any one sign, as other backbones' signs lie far from these
_PRIOR = 0.1  # holds a few examples' shift towards zero
_REVIEW_BELOW = 0.74
_STRANGE = 1.7


@dataclass(frozen=True)
class Trial:
    """One class of one example, outlined without that example."""

    dice: float
    evidence: Evidence
    strength: float
    present: bool


@dataclass(frozen=True)
class Calibration:
    """How one class's evidence is read.

    Args:
        cases: how many examples that hold the class it rests on.
        shift: how much better they were outlined than their evidence alone says, as a logit.
        typical: the strength of their finds.
        floor: a weaker find is nothing.
        taught_absence: whether examples without the class set that floor.
    """

    cases: int = 0
    shift: float = 0.0
    typical: float = 0.0
    floor: float = 0.0
    taught_absence: bool = False

    @classmethod
    def fit(cls, trials: Sequence[Trial]) -> "Calibration":
        found = [trial for trial in trials if trial.present and trial.evidence]
        if not found:
            return cls()
        guesses = np.array([_logit(trial.evidence) for trial in found])
        truth = np.array([trial.dice for trial in found])
        shifts = np.linspace(-5, 5, 201)
        estimates = expit(guesses + shifts[:, None])
        loss = -(truth * np.log(estimates) + (1 - truth) * np.log(1 - estimates)).sum(1)
        shift = shifts[np.argmin(loss + _PRIOR * shifts**2 / 2)]
        typical = float(np.median([trial.strength for trial in found]))
        false = [trial.strength for trial in trials if not trial.present]
        floor = _dividing([trial.strength for trial in found], false) if false else 0.2 * typical
        return cls(
            sum(trial.present for trial in trials), float(shift), typical, floor, bool(false)
        )

    def presence(self, strength: float) -> float:
        """The chance that a find of this strength is real."""
        if not self.taught_absence:
            return 1.0
        return float(expit(6 * np.log(max(strength, 1e-4) / max(self.floor, 1e-4))))

    def estimate(self, evidence: Evidence, strength: float) -> float:
        if not evidence:
            return 1 - self.presence(strength)
        return self.presence(strength) * float(expit(_logit(evidence) + self.shift))

    def rate(
        self, value: int, estimate: float, evidence: Evidence, strength: float, strange: bool
    ) -> Rating:
        reasons = []
        if strange:
            reasons.append("This scan is unlike any of the examples, so it cannot be rated.")
        if self.cases < FEWEST:
            reasons.append(
                f"Ratings need {FEWEST} examples that hold this structure; outline more."
            )
        if reasons:
            return Rating(value, None, None, evidence.get("cycle"), tuple(reasons))
        if not evidence:
            low = float(estimate > 0.9)  # an empty mask is either right or wholly wrong
            if not self.taught_absence:
                reasons.append("The mask is empty, but every example holds this structure.")
            elif estimate < _REVIEW_BELOW:
                reasons.append("The mask is empty, but something faint resembles the structure.")
            return Rating(value, estimate, low, None, tuple(reasons))
        low = max(0.0, estimate - 0.1 * (1 - estimate) - 2 * (1 - estimate) ** 2)
        if strength < 0.5 * self.typical:
            reasons.append("What was found is faint; the structure may be absent.")
        if estimate < _REVIEW_BELOW:
            reasons.append(f"The estimated Dice is only {estimate:.2f}.")
        if evidence["rival"] > 0.6:
            reasons.append("A second region resembles the structure, and was left out.")
        return Rating(value, estimate, low, evidence.get("cycle"), tuple(reasons))


def is_strange(embedding: Tensor, examples: Tensor) -> bool:
    """Whether a scan lies much farther from the examples than they lie from one another."""
    if len(examples) < FEWEST:
        return False
    among = (1 - examples @ examples.T + 2 * torch.eye(len(examples))).amin(1)
    return bool((1 - examples @ embedding).min() > _STRANGE * among.max().clamp(min=0.005))


def second_opinion(estimate: float, ours: Evidence, theirs: Evidence, agreement: float) -> float:
    """The Dice to expect of another's mask, from ours and how the two compare."""
    if not ours or not theirs:
        return estimate * agreement
    sharper = sum(theirs[name] - ours[name] for name in ("slope", "edge"))
    change = min(1.0, 1.3 * sharper) - 1.5 * (1 - agreement)
    # A mask far from ours can be right only as far as ours is wrong.
    most = agreement + 1.5 * (1 - estimate)
    return min(most, float(expit(logit(np.clip(estimate, 0.01, 0.99)) + change)))


def _logit(evidence: Evidence) -> float:
    return _USUAL + sum(
        float(np.clip(weight * (evidence.get(name, usual) - usual), -_MOST_SAY, _MOST_SAY))
        for name, (usual, weight) in _SIGNS.items()
    )


def _dividing(real: Sequence[float], false: Sequence[float]) -> float:
    """The strength that best parts real finds from false ones."""
    high, low = (np.log(np.clip(values, 0.02, None)) for values in (real, false))
    # Losing a real find costs more than keeping a false one, which is flagged anyway.
    return 0.8 * float(np.exp(np.median(low) + 0.33 * (np.median(high) - np.median(low))))

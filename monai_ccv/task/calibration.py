"""From evidence to an estimated Dice, a lower bound, and the reasons to look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from ..result import Rating
from .evidence import Evidence
from .familiarity import FEWEST, Likeness

# Each sign's usual value, and its weight in the logit of the Dice. They are the same for every
# task; benchmarks/rating_weights.py fits them again.
SIGNS = {
    "strength": (-0.54, 1.01),
    "coherence": (4.36, 0.52),
    "cycle": (0.61, 2.45),
    "ragged": (2.51, -0.63),
    "stray": (-2.08, -0.44),
    "extra": (0.06, -0.56),
    "rival": (0.16, -0.31),
}
_USUAL = 1.94
_MOST_SAY = 2.0  # of any one sign, as other backbones' signs lie far from these
_SHIFTS = np.linspace(-5, 5, 201)
_PRIOR = -2 * np.log1p((_SHIFTS / 0.3) ** 2 / 3)  # Student's t: tasks seldom differ much, but may
_SCATTER = 0.03  # counts as two examples
_REVIEW_BELOW, _SAFE_ABOVE = 0.74, 0.88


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
        scatter: the variance of their Dice about its estimate e, over e (1 − e).
        bar: a lower estimate is flagged. Most bad results look just a little worse than they did.
        typical: the strength of their finds.
        floor: a weaker find is nothing.
        taught_absence: whether examples without the class set that floor.
    """

    cases: int = 0
    shift: float = 0.0
    scatter: float = _SCATTER
    bar: float = _REVIEW_BELOW
    typical: float = 0.0
    floor: float = 0.0
    taught_absence: bool = False

    @classmethod
    def fit(cls, trials: Sequence[Trial]) -> "Calibration":
        found = [trial for trial in trials if trial.present and trial.evidence]
        if not found:
            return cls()
        guesses = np.array([_logit(trial.evidence) for trial in found])
        shift, scatter = _shift(guesses, np.array([trial.dice for trial in found]))
        bar = float(np.clip(expit(np.median(guesses) + shift - 0.2), _REVIEW_BELOW, _SAFE_ABOVE))
        typical = float(np.median([trial.strength for trial in found]))
        false = [trial.strength for trial in trials if not trial.present]
        floor = _dividing([trial.strength for trial in found], false) if false else 0.2 * typical
        cases = sum(trial.present for trial in trials)
        return cls(cases, shift, scatter, bar, typical, floor, bool(false))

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
        self, value: int, estimate: float, evidence: Evidence, strength: float, likeness: Likeness
    ) -> Rating:
        reasons = []
        if likeness == Likeness.OTHER_KIND:
            reasons.append("This scan is unlike any of the examples, so it cannot be rated.")
        if self.cases < FEWEST:
            reasons.append(
                f"Ratings need {FEWEST} examples that hold this structure; outline more."
            )
        if reasons:
            return Rating(value, None, None, evidence.get("cycle"), tuple(reasons))
        if likeness == Likeness.OTHER_DEVICE:
            reasons.append("This scan seems to come from another device than the examples.")
        if evidence:
            # The examples say little of how sure we can be on another device.
            doubt = 1 - estimate if likeness == Likeness.FAMILIAR else 2 * (1 - estimate)
            low = estimate * float(np.exp(-np.clip(65 * self.scatter**0.5, 6, 16) * doubt**2))
        else:
            low = float(estimate > 0.9 and not reasons)  # an empty mask is right or wholly wrong
        reasons += self._doubts(estimate, evidence, strength)
        return Rating(value, estimate, low, evidence.get("cycle"), tuple(reasons))

    def _doubts(self, estimate: float, evidence: Evidence, strength: float) -> Iterator[str]:
        if not evidence:
            if not self.taught_absence:
                yield "The mask is empty, but every example holds this structure."
            elif estimate < _REVIEW_BELOW:
                yield "The mask is empty, but something faint resembles the structure."
            return
        if strength < 0.5 * self.typical:
            yield "What was found is faint; the structure may be absent."
        if estimate < _REVIEW_BELOW:
            yield f"The estimated Dice is only {estimate:.2f}."
        elif estimate < self.bar:
            yield "The outline is less sure than those of the examples."
        if evidence["rival"] > 0.6:
            yield "A second region resembles the structure, and was left out."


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
        for name, (usual, weight) in SIGNS.items()
    )


def _shift(guesses: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """What to add to the logits, and the scatter. Examples that scatter widely move it less."""
    estimates = expit(guesses + _SHIFTS[:, None])
    fit = (truth * np.log(estimates) + (1 - truth) * np.log1p(-estimates)).sum(1)
    best = estimates[fit.argmax()]
    scatter = (((truth - best) ** 2 / (best * (1 - best))).sum() + 2 * _SCATTER) / (len(truth) + 1)
    return float(softmax(fit / scatter + _PRIOR) @ _SHIFTS), float(scatter)


def _dividing(real: Sequence[float], false: Sequence[float]) -> float:
    """The strength that best parts real finds from false ones."""
    high, low = (np.log(np.clip(values, 0.02, None)) for values in (real, false))
    # Losing a real find costs more than keeping a false one, which is flagged anyway.
    return 0.8 * float(np.exp(np.median(low) + 0.33 * (np.median(high) - np.median(low))))

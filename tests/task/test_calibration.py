import numpy as np
import pytest

from monai_ccv.task.calibration import SIGNS, Calibration, Trial
from monai_ccv.task.familiarity import Likeness

USUAL = {name: usual for name, (usual, _) in SIGNS.items()}


def fitted(*scores):
    return Calibration.fit([Trial(score, USUAL, 0.5, True) for score in scores])


def rated(calibration, **signs):
    evidence = USUAL | signs
    estimate = calibration.estimate(evidence, 0.5)
    return calibration.rate(1, estimate, evidence, 0.5, Likeness.FAMILIAR)


@pytest.mark.parametrize("score", [0.2, 0.6, 0.96])
def test_examples_that_agree_set_the_estimate(score):
    assert rated(fitted(*[score] * 8)).estimated_dice == pytest.approx(score, abs=0.02)


def test_two_failed_examples_move_the_estimate_less_than_the_mean_but_widen_the_bound():
    steady, erratic = rated(fitted(*[0.88] * 8)), rated(fitted(0, 0, *[0.88] * 6))
    assert 0.75 < erratic.estimated_dice < steady.estimated_dice
    assert erratic.estimated_dice_low < 0.6 < 0.75 < steady.estimated_dice_low


def test_a_result_less_sure_than_the_examples_is_flagged_unless_the_task_is_easy():
    weaker = {"strength": USUAL["strength"] - 0.4}
    assert not rated(fitted(*[0.87] * 8)).review
    assert "less sure" in rated(fitted(*[0.87] * 8), **weaker).reasons[0]
    assert not rated(fitted(*[0.96] * 8), **weaker).review


def test_the_bound_lies_below_the_estimate_whatever_the_examples():
    random = np.random.default_rng(0)
    for _ in range(200):
        calibration = fitted(*random.uniform(-0.3, 1.3, random.integers(3, 17)).clip(0, 1))
        rating = rated(calibration, **{name: random.normal(USUAL[name], 2) for name in USUAL})
        assert 0 <= rating.estimated_dice_low <= rating.estimated_dice <= 1

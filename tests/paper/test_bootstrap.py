import numpy as np
import pytest

from monai_ccv.evaluation.bootstrap import paired_difference


def test_the_interval_is_that_of_the_differences_not_of_the_cases():
    rng = np.random.default_rng(1)
    baseline, gain = rng.normal(60, 20, 400), rng.normal(1, 2, 400)
    interval = paired_difference(baseline + gain, baseline)
    margin = 1.96 * gain.std() / 20
    assert interval.low == pytest.approx(gain.mean() - margin, abs=0.02)
    assert interval.high == pytest.approx(gain.mean() + margin, abs=0.02)
    assert interval == paired_difference(baseline + gain, baseline)


def test_tasks_weigh_the_same_whatever_their_size():
    interval = paired_difference([1] * 8 + [5] * 2, [0] * 10, groups=["a"] * 8 + ["b"] * 2)
    assert f"{interval:.1f}" == "+3.0 (+3.0 to +3.0)"


def test_one_case_has_no_interval():
    assert np.isnan(paired_difference([2], [1]).low)

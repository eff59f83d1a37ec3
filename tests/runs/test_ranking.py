import numpy as np

from monai_ccv.evaluation.ranking import most_helpful

KINDS = np.eye(4)


def test_doubtful_cases_come_first_and_no_two_are_alike():
    kinds = [0, 0, 0, 1, 1, 1, 2, 2, 2]
    estimates = [0.95] * 3 + [0.4] * 3 + [0.7] * 3
    assert [kinds[i] for i in most_helpful(KINDS[kinds], estimates, 3)] == [1, 2, 0]


def test_a_doubtful_group_beats_a_lone_oddity():
    assert most_helpful(KINDS[[0, 1, 1, 1]], [0.1, 0.5, 0.5, 0.5], 1) != [0]


def test_cases_like_an_outlined_one_wait():
    assert most_helpful(KINDS[[0, 0, 1]], [None] * 3, 1, outlined=KINDS[:1]) == [2]


def test_each_case_is_offered_once():
    assert sorted(most_helpful(KINDS[[0, 0, 0]], [0.5] * 3, 9)) == [0, 1, 2]
    assert most_helpful([], [], 3) == []

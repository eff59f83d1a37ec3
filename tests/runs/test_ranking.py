import numpy as np

from monai_ccv.evaluation.ranking import most_helpful

KINDS = np.eye(4)


def choose(kinds, estimates, count=1, sizes=None, outlined=None):
    return most_helpful(KINDS[kinds], estimates, sizes or [9] * len(kinds), count, outlined)


def test_doubtful_cases_come_first_and_no_two_are_alike():
    kinds = [0, 0, 0, 1, 1, 1, 2, 2, 2]
    estimates = [0.95] * 3 + [0.4] * 3 + [0.7] * 3
    assert [kinds[i] for i in choose(kinds, estimates, 3)] == [1, 2, 0]


def test_even_a_well_outlined_group_beats_a_lone_oddity():
    assert choose([0, 1, 1, 1, 1], [0.1, *[0.9] * 4]) != [0]


def test_of_like_cases_the_one_with_the_smaller_find_comes_first_but_not_an_empty_one():
    assert choose([0, 0, 0, 0, 1], [0.5] * 5, sizes=[900, 0, 20, 100, 100]) == [2]


def test_cases_like_an_outlined_one_wait():
    assert choose([0, 0, 1], [None] * 3, outlined=KINDS[:1]) == [2]


def test_each_case_is_offered_once():
    assert sorted(choose([0, 0, 0], [0.5] * 3, 9, sizes=[0, 0, 0])) == [0, 1, 2]
    assert choose([], [], 3) == []

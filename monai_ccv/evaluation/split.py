"""The paper's split of a labelled data set."""

import random
from collections.abc import Sequence
from typing import NamedTuple


class Split[T](NamedTuple):
    test: Sequence[T]
    val: Sequence[T]
    pool: Sequence[T]


def split[T](cases: Sequence[T], seed: int = 0) -> Split[T]:
    """Shuffle, then divide 3:1:1. It knows nothing of patients: give each patient one case."""
    shuffled = random.Random(seed).sample(list(cases), len(cases))
    fifth = round(len(cases) / 5)
    return Split(test=shuffled[2 * fifth :], val=shuffled[fifth : 2 * fifth], pool=shuffled[:fifth])

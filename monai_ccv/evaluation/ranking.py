"""Which cases would help most if a person outlined them next."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_MOST_CANDIDATES = 2000  # similarities take memory by the square of this


def most_helpful(
    embeddings: ArrayLike,
    estimates: Sequence[float | None],
    sizes: Sequence[float],
    count: int,
    outlined: ArrayLike | None = None,
) -> list[int]:
    """Indices of the cases to outline, the most helpful first.

    A new example helps the cases that resemble it more than they resemble any example so far, and
    those with a low estimate have more to gain. Each turn takes the case c with the highest

        sum over j of (1.5 − estimate[j]) × max(0, similarity(j, c) − best similarity of j so far),

    over the root of its size. So a group of doubtful cases beats a lone oddity, and no two choices
    are alike. Doubt has only a part of the say: the worst cases are odd ones, and teach less than
    random ones do. So do cases with a very large find.

    Args:
        embeddings: (N, D) unit vectors of the cases that nobody has outlined.
        estimates: their estimated Dice; None where it is unknown.
        sizes: of their masks, in any one unit.
        count: how many to choose.
        outlined: (M, D) unit vectors of the cases that are outlined already.
    """
    if not len(estimates):
        return []
    need = np.array([1.5 - (dice or 0) for dice in estimates])
    size = np.asarray(sizes, float)
    usual = np.median(size[size > 0]) if size.any() else 1.0
    size = np.where(size > 0, size / usual, 1).clip(0.25, 4)
    candidates = np.arange(0, len(need), 1 + (len(need) - 1) // _MOST_CANDIDATES)
    vectors, need = np.asarray(embeddings, np.float32)[candidates], need[candidates]
    similarity = vectors @ vectors.T
    known = np.asarray([] if outlined is None else outlined, np.float32)
    best = (vectors @ known.T).max(1) if known.size else np.full(len(need), similarity.min())
    chosen: list[int] = []
    for _ in range(min(count, len(need))):
        gain = (similarity - best).clip(0) @ need / size[candidates] ** 0.5
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        best = np.maximum(best, similarity[chosen[-1]])
    return candidates[chosen].tolist()

"""Which cases would help most if a person outlined them next."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_MOST_CANDIDATES = 2000  # similarities take memory by the square of this


def most_helpful(
    embeddings: ArrayLike,
    estimates: Sequence[float | None],
    count: int,
    outlined: ArrayLike | None = None,
) -> list[int]:
    """Indices of the cases to outline, the most helpful first.

    A new example helps the cases that resemble it more than they resemble any example so far, and
    those with a low estimate have the most to gain. Each turn takes the case c with the highest

        sum over j of (1 − estimate[j]) × max(0, similarity(j, c) − best similarity of j so far),

    so a group of doubtful cases beats a lone oddity, and no two choices are alike.

    Args:
        embeddings: (N, D) unit vectors of the cases that nobody has outlined.
        estimates: their estimated Dice; None where it is unknown.
        count: how many to choose.
        outlined: (M, D) unit vectors of the cases that are outlined already.
    """
    if not len(estimates):
        return []
    need = np.array([1.0 if dice is None else max(1 - dice, 0.01) for dice in estimates])
    candidates = np.argsort(-need, kind="stable")[:_MOST_CANDIDATES]
    vectors, need = np.asarray(embeddings, np.float32)[candidates], need[candidates]
    similarity = vectors @ vectors.T
    known = np.asarray([] if outlined is None else outlined, np.float32)
    best = (vectors @ known.T).max(1) if known.size else np.full(len(need), similarity.min())
    chosen: list[int] = []
    for _ in range(min(count, len(need))):
        gain = (similarity - best).clip(0) @ need
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        best = np.maximum(best, similarity[chosen[-1]])
    return candidates[chosen].tolist()

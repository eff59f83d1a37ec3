"""Which examples to show for a query. Each function gives places in the pool, the best first."""

import random
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from ..cycle.verification import accuracy

SHORTLIST = 4
"""DualSC re-ranks this many candidates for each example that it needs."""


def at_random(pool_size: int, count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(pool_size), min(count, pool_size))


def nearest(query: Tensor, pool: Tensor, count: int) -> list[int]:
    """By the cosine between embeddings, (D,) and (P, D). VPR is this, after its trained head."""
    return cosine_similarity(query[None], pool).topk(min(count, len(pool))).indices.tolist()


def dual_similarity(
    query: Tensor,
    pool: Tensor,
    count: int,
    *,
    outline: Callable[[list[int]], Tensor],
    masks: Callable[[list[int]], Tensor],
) -> list[int]:
    """DualSC: retrieve by embedding, outline the query roughly, then prefer masks like that one.

    Candidates are ranked by their cosine plus their mask's Dice with the rough outline.

    Args:
        outline: the query's scores, (1, K, h, w), from the given examples.
        masks: the given examples' masks, (N, K, side, side).
    """
    shortlist = nearest(query, pool, SHORTLIST * count)
    rough = outline(shortlist[:count])
    alike = torch.stack([accuracy(rough, mask).mean() for mask in masks(shortlist).split(1)])
    merit = cosine_similarity(query[None], pool[shortlist]) + alike.to(pool.device)
    return [shortlist[place] for place in merit.argsort(descending=True, stable=True)[:count]]

"""Visual prompt retrieval (Zhang et al. 2023): learn which examples help which queries."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

NEIGHBOURS, EXTREMES, TEMPERATURE = 50, 5, 0.1
_STEPS, _BATCH, _RATE = 300, 64, 1e-3


def new_head(features: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, 512), nn.ReLU(), nn.Linear(512, 128))


def best_and_worst(
    embeddings: Tensor, one_shot: Callable[[int, list[int]], Tensor]
) -> tuple[Tensor, Tensor]:
    """For each picture, the five of its 50 neighbours that outline it best, and the five worst.

    Args:
        embeddings: (P, D), with P at least 3.
        one_shot: the IoU of each of several pictures, when outlined from one example.
    """
    unit = normalize(embeddings)
    similarity = (unit @ unit.T).fill_diagonal_(-2)
    neighbours = similarity.topk(min(NEIGHBOURS, len(unit) - 1)).indices
    quality = torch.zeros(neighbours.shape)
    for example in neighbours.unique().tolist():  # by example, so each context is made once
        queries, ranks = torch.where(neighbours == example)
        quality[queries, ranks] = one_shot(example, queries.tolist()).cpu()
    ranked = neighbours.gather(1, quality.argsort(dim=1, descending=True, stable=True))
    count = min(EXTREMES, ranked.shape[1] // 2)
    return ranked[:, :count], ranked[:, -count:]


def train_head(embeddings: Tensor, best: Tensor, worst: Tensor, seed: int = 0) -> nn.Sequential:
    """InfoNCE: each picture must pick a good example from among all those drawn for its batch."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        head = new_head(embeddings.shape[1])
        optimiser = torch.optim.Adam(head.parameters(), lr=_RATE)
        for _ in range(_STEPS):
            anchors = torch.randperm(len(embeddings))[:_BATCH]
            drawn = [
                one[anchors, torch.randint(one.shape[1], anchors.shape)] for one in (best, worst)
            ]
            candidates, places = torch.cat(drawn).unique(return_inverse=True)
            logits = (
                normalize(head(embeddings[anchors])) @ normalize(head(embeddings[candidates])).T
            )
            logits = logits.masked_fill(anchors[:, None] == candidates, -torch.inf)
            optimiser.zero_grad()
            cross_entropy(logits / TEMPERATURE, places[: len(anchors)]).backward()
            optimiser.step()
    return head.requires_grad_(False)

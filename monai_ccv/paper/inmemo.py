"""InMeMo (Zhang et al. 2024): one learned border on the examples' pictures and masks, per task."""

import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..backbones.base import Backbone
from ..cycle.prompts import BorderPrompt, bounded
from ..cycle.verification import accuracy

STEPS, CHECKS, QUERIES, RATE = 200, 4, 4, 0.01

Pairs = tuple[Tensor, Tensor]
"""Pictures and their masks."""


class InMeMo(nn.Module):
    """Makes a context like `backbone.condition`. Pass that to the loop to add the cycle."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.picture, self.mask = BorderPrompt((3, side, side)), BorderPrompt((1, side, side))

    def forward(self, backbone: Backbone, pictures: Tensor, masks: Tensor) -> Any:
        encoded = backbone.encode(self.picture.on_pixels(pictures))
        return backbone.condition(encoded, bounded(self.mask.on_pixels(masks)))

    def dice(self, backbone: Backbone, examples: Pairs, queries: Pairs, soft: bool) -> Tensor:
        scores = backbone.predict(backbone.encode(queries[0]), self(backbone, *examples))
        return accuracy(scores, queries[1], soft=soft).mean()

    def fit(
        self,
        backbone: Backbone,
        pool: Callable[[Sequence[int]], Pairs],
        *,
        pool_size: int,
        count: int,
        val: Sequence[Pairs],
        seed: int = 0,
    ) -> None:
        """Outline pictures of the pool from `count` others. Keep the border that is best on `val`.

        The empty border competes too, so on `val` this is never worse than no border.
        """
        draw = random.Random(seed)
        count = min(count, pool_size - 1)
        trials = [(draw.sample(range(pool_size), count), queries) for queries in val]

        @torch.no_grad()
        def checkpoint() -> tuple[float, dict[str, Tensor]]:
            score = sum(float(self.dice(backbone, pool(i), q, soft=False)) for i, q in trials)
            return score, deepcopy(self.state_dict())

        optimiser = torch.optim.Adam(self.parameters(), lr=RATE)
        checkpoints = [checkpoint()]
        for _ in range(CHECKS):
            for _ in range(STEPS // CHECKS):
                drawn = draw.sample(range(pool_size), min(pool_size, count + min(count, QUERIES)))
                with torch.enable_grad():
                    loss = 1 - self.dice(backbone, pool(drawn[:count]), pool(drawn[count:]), True)
                optimiser.zero_grad()
                loss.backward(inputs=list(self.parameters()))
                optimiser.step()
            checkpoints.append(checkpoint())
        self.load_state_dict(max(checkpoints, key=lambda kept: kept[0])[1])

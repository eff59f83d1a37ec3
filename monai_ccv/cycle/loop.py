"""Cycle Context Verification: optimise a prompt for one query (Hu et al. 2025, section 2)."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.special import entr

from ..errors import InputError
from .prompts import BorderPrompt, PixelPrompt, Prompt, ScorePrompt
from .settings import PAPER, Settings
from .verification import accuracy, harden, reverse

if TYPE_CHECKING:
    from ..backbones.base import Backbone

__all__ = ["PAPER", "Outcome", "Settings", "optimise"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the loop made of one query.

    Args:
        scores: (M, K, h, w), with the prompt.
        initial: the same, before the first update.
        prompt: the learned offset.
        before: (K,) cycle score of `initial`; NaN where there is no reverse pass.
        after: that of `scores`. It has been optimised, so it no longer rates the mask.
        steps: how many updates were made.
    """

    scores: Tensor
    initial: Tensor
    prompt: Tensor
    before: Tensor
    after: Tensor
    steps: int


def optimise(
    backbone: "Backbone",
    query: Tensor,
    examples: Tensor,
    masks: Tensor,
    weights: Tensor | None = None,
    context: Any = None,
    settings: Settings = PAPER,
    *,
    pictures: Tensor | None = None,
) -> Outcome:
    """Run the loop on one query. It works under `no_grad`, and changes none of its arguments.

    Args:
        query: (M, 3, side, side) in [0, 1]: one picture, or slices that are verified together.
        examples: N pictures from `backbone.encode`.
        masks: (N, K, side, side).
        weights: broadcasts to `masks`; 0 where the mask is unknown.
        context: from `backbone.condition`; made from the examples if None.
        pictures: the examples before encoding. Only `tune="model"` needs them.
    """
    prompt = _new_prompt(backbone, query, masks, settings)
    tuned: torch.nn.Module = prompt
    if settings.tune == "model":
        tuned = backbone = deepcopy(backbone).requires_grad_(True)
    elif context is None:
        with torch.no_grad():
            context = backbone.condition(examples, masks, weights)
    parameters = list(tuned.parameters())
    rate = settings.learning_rate or backbone.learning_rate
    optimiser = torch.optim.Adam([{"params": parameters}], lr=rate)
    last = settings.max_steps if parameters else 0  # a user's model may have nothing to tune

    for step in range(last + 1):
        with torch.enable_grad():
            if settings.tune == "model":
                assert pictures is not None, "tuning the model encodes the examples anew"
                examples = backbone.encode(pictures)
                context = backbone.condition(examples, masks, weights)
            encoded = backbone.encode(prompt.on_pixels(query))  # (4)
            scores = prompt.on_scores(backbone.predict(encoded, context))  # (1)
            if settings.objective == "cycle":
                recovered = reverse(backbone, *_swapped(encoded, scores, settings), examples)  # (2)
                score = accuracy(recovered, masks, weights)  # (3)
                loss = 1 - accuracy(recovered, masks, weights, soft=True).nanmean()  # (5)
            else:
                score, loss = scores.new_full(scores.shape[1:2], torch.nan), _entropy(scores)

        scores, offset = scores.detach(), prompt.offset.detach().clone()
        if step == 0:
            kept = Outcome(scores, scores, offset, before=score, after=score, steps=0)
        elif settings.keep == "last" or not score.nanmean() <= kept.after.nanmean():
            kept = replace(kept, scores=scores, prompt=offset, after=score)
        if score.nanmean() > settings.threshold or step == last:
            break
        optimiser.zero_grad()
        loss.backward(inputs=parameters)
        optimiser.step()
    return replace(kept, steps=step)


def _new_prompt(backbone: "Backbone", query: Tensor, masks: Tensor, settings: Settings) -> Prompt:
    place = "pixels" if settings.tune == "border" else settings.tune
    if place != "model" and place not in backbone.prompts:
        raise InputError(f"This backbone takes no prompt on its {place}; use --cycle auto or off.")
    kinds = {"pixels": PixelPrompt, "border": BorderPrompt, "scores": ScorePrompt, "model": Prompt}
    channels = masks.shape[1] if place == "scores" else query.shape[1]
    return kinds[settings.tune]((len(query), channels, *query.shape[2:])).to(query.device)


def _swapped(encoded: Tensor, scores: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """The query as an example. The first pass reaches the loss through its mask alone."""
    mask = harden(scores) if settings.mask == "hard" else scores
    return (
        encoded.detach() if settings.gradient == "first" else encoded,
        mask.detach() if settings.gradient == "second" else mask,
    )


def _entropy(scores: Tensor) -> Tensor:
    scores = scores.clamp(1e-6, 1 - 1e-6)
    return (entr(scores) + entr(1 - scores)).mean()

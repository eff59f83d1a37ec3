"""Swap the roles of query and examples, and score what comes back (equations 2 and 3)."""

from typing import TYPE_CHECKING

from torch import Tensor
from torch.nn.functional import interpolate

if TYPE_CHECKING:
    from ..backbones.base import Backbone

_SMOOTH = 1e-5  # gives an empty prediction of an empty mask a Dice of 1


def upsample(scores: Tensor, like: Tensor) -> Tensor:
    """(N, K, h, w) scores at the resolution of the masks `like`."""
    if scores.shape[-2:] == like.shape[-2:]:
        return scores
    return interpolate(scores, size=like.shape[-2:], mode="bilinear")


def harden(scores: Tensor) -> Tensor:
    """0 or 1 in value, with the gradient of the scores themselves."""
    return (scores > 0.5).to(scores.dtype) + (scores - scores.detach())


def reverse(backbone: "Backbone", query: Tensor, scores: Tensor, examples: Tensor) -> Tensor:
    """Equation 2: outline the examples from the query and its predicted mask.

    Args:
        query: M encoded pictures.
        scores: (M, K, h, w), the query's mask, soft or hard.
        examples: N encoded pictures.

    Returns:
        (N, K, h, w) scores.
    """
    if scores.shape[-2:] != (backbone.side, backbone.side):
        scores = interpolate(scores, size=backbone.side, mode="bilinear")
    return backbone.predict(examples, backbone.condition(query, scores))


def accuracy(
    recovered: Tensor, masks: Tensor, weights: Tensor | None = None, *, soft: bool = False
) -> Tensor:
    """Equation 3: each example's Dice over its known pixels, averaged over the examples.

    Args:
        recovered: (N, K, h, w), from `reverse`.
        masks: (N, K, side, side).
        weights: broadcasts to `masks`; 0 where the mask is unknown.
        soft: score the probabilities, which has a gradient, in place of the mask above 0.5.

    Returns:
        (K,); NaN for a class about which no example says anything.
    """
    found = upsample(recovered, masks)
    found = found if soft else (found > 0.5).to(found.dtype)
    known = (found.new_ones(()) if weights is None else weights).expand_as(masks)
    overlap = (known * found * masks).sum((2, 3))
    dice = (2 * overlap + _SMOOTH) / ((known * (found + masks)).sum((2, 3)) + _SMOOTH)
    counted = known.sum((2, 3)) > 0
    mean = (dice * counted).sum(0) / counted.sum(0).clamp(min=1)
    return mean.masked_fill(~counted.any(0), float("nan"))


def cycle_score(
    backbone: "Backbone",
    query: Tensor,
    scores: Tensor,
    examples: Tensor,
    masks: Tensor,
    weights: Tensor | None = None,
) -> Tensor:
    """How well the examples' masks are recovered from this mask of the query: (K,), 0 to 1."""
    return accuracy(reverse(backbone, query, scores, examples), masks, weights)

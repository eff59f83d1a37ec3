"""Verify many candidate masks of one query in a single reverse pass."""

from typing import TYPE_CHECKING

from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from .verification import reverse

if TYPE_CHECKING:
    from ..backbones.base import Backbone


def verify_candidates(
    backbone: "Backbone", query: Tensor, candidates: Tensor, examples: Tensor, masks: Tensor
) -> Tensor:
    """Each candidate's cycle score, (C,): the examples' mean Dice when outlined from it.

    Every example holds the structure, so each reverse prediction is cut halfway to its own peak.
    The score then tells where the prediction falls, and not how bold it is.

    Args:
        query: one encoded picture.
        candidates: (C, h, w) masks of it, all for one class.
        examples: N encoded pictures.
        masks: (N, 1, H, W), that class in the examples.
    """
    recovered = reverse(backbone, query, candidates[None], examples)
    truth = adaptive_avg_pool2d(masks, (recovered.shape[2], recovered.shape[3])).flatten(2)
    recovered = recovered.flatten(2)
    peak = recovered.topk(max(1, recovered.shape[2] // 64)).values.mean(2, keepdim=True)
    found = ((recovered / peak.clamp(min=1e-3) - 0.5) * 10).sigmoid()
    return (2 * (found * truth).sum(2) / (found + truth).sum(2)).mean(0)

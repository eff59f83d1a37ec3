"""What the cycle may change for one query. Every prompt starts out changing nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

BORDER = 0.134
"""The width of InMeMo's border as a share of the side: 30 pixels of 224."""


class Prompt(nn.Module):
    """A learnable offset. Subclasses say where it acts; this one acts nowhere."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.offset = nn.Parameter(torch.zeros(*shape))

    def on_pixels(self, images: Tensor) -> Tensor:
        return images

    def on_scores(self, scores: Tensor) -> Tensor:
        return scores


class PixelPrompt(Prompt):
    """Equation 4: x + P, for pictures of `shape` (M, 3, side, side)."""

    def on_pixels(self, images: Tensor) -> Tensor:
        return images + self.offset


class BorderPrompt(Prompt):
    """x + P on a frame around the picture. The middle is left alone."""

    frame: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        width = max(1, round(BORDER * shape[-1]))
        self.register_buffer("frame", torch.ones(*shape[-2:]))
        self.frame[width:-width, width:-width] = 0

    def on_pixels(self, images: Tensor) -> Tensor:
        return images + self.offset * self.frame


class ScorePrompt(Prompt):
    """An offset of `shape` (M, K, side, side) on the first pass's scores."""

    def on_scores(self, scores: Tensor) -> Tensor:
        return bounded(
            scores + adaptive_avg_pool2d(self.offset, (scores.shape[2], scores.shape[3]))
        )


def bounded(values: Tensor) -> Tensor:
    """Within [0, 1]. `clamp` passes no gradient at exactly 0 or 1, where a prompt starts."""
    clamped = values.clamp(0, 1)
    return torch.where(clamped == values, values, clamped)

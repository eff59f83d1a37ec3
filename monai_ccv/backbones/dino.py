"""Frozen DINOv2 features, with a ridge head solved in closed form from the examples."""

from functools import cached_property
from itertools import accumulate
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ..weights import DINOV2_SMALL, locate
from .base import Backbone
from .int8 import Int8Layers

PATCH = 14
_LAYERS = (4, 6, 8, 10)


class Dino(Backbone):
    """DINOv2-small. The head is W = (XᵀX + λI)⁻¹ XᵀY, from patch features X to mask shares Y.

    Args:
        weights: a folder that `monai-ccv fetch` prepared. By default they download once.
        fast: give up some accuracy for speed.

    Attributes:
        int8: whether the CPU may use 8-bit products where no gradient is wanted.
    """

    side = 336
    learning_rate = 0.002

    def __init__(self, weights: str | Path | None = None, *, fast: bool = False) -> None:
        super().__init__()
        self.fast = fast
        self.int8 = True
        folder = locate(DINOV2_SMALL, weights)
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        self.model = Dinov2Model.from_pretrained(folder, local_files_only=True)
        del self.model.encoder.layer[_LAYERS[-1] :]
        self.requires_grad_(False).eval()

    @property
    def fingerprint(self) -> str:
        return f"dino:{DINOV2_SMALL.revision}:fast={self.fast}:int8={self.int8}"

    @cached_property
    def _int8(self) -> Int8Layers:
        return Int8Layers(self.model.encoder.layer, self.model.config.num_attention_heads, _LAYERS)

    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, h, w) to (N, h / 14, w / 14, features)."""
        norms = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
        mean, std = images.new_tensor(norms)[..., None, None]
        tokens = self.model.embeddings((images - mean) / std)
        if self.int8 and tokens.is_cpu and not tokens.requires_grad:
            states = self._int8(tokens)
        else:
            every = accumulate(self.model.encoder.layer, lambda x, layer: layer(x), initial=tokens)
            states = [state for depth, state in enumerate(every) if depth in _LAYERS]
        features = [F.normalize(self.model.layernorm(state[:, 1:]), dim=-1) for state in states]
        return torch.cat(features, -1).unflatten(1, (images.shape[-2] // PATCH, -1))

    def condition(self, encoded: Tensor, masks: Tensor, weights: Tensor | None = None) -> Tensor:
        """The head, (features + 1, K). Its last row is the intercept."""
        x, y = encoded.flatten(0, 2), per_patch(masks, encoded)
        w = (
            torch.ones_like(y[:, :1])
            if weights is None
            else per_patch(weights.expand_as(masks), encoded)
        )
        if (w == w[:, :1]).all():
            return _ridge(x, y, w[:, :1])
        return torch.cat([_ridge(x, y[:, [k]], w[:, [k]]) for k in range(y.shape[1])], 1)

    def predict(self, encoded: Tensor, context: Tensor) -> Tensor:
        return (encoded @ context[:-1] + context[-1]).movedim(-1, 1).clamp(0, 1)


def per_patch(masks: Tensor, encoded: Tensor) -> Tensor:
    """(N, K, H, W) to each patch's share of each mask, (patches, K)."""
    return F.adaptive_avg_pool2d(masks.float(), encoded.shape[1]).movedim(1, -1).flatten(0, 2)


def _ridge(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    x_mean, y_mean = (weight.T @ v / weight.sum().clamp(min=1e-6) for v in (x, y))
    x, y = (x - x_mean) * weight.sqrt(), (y - y_mean) * weight.sqrt()
    identity = torch.eye(min(x.shape), device=x.device)
    if len(x) < x.shape[1]:  # the dual form is the smaller system for a single picture
        head = x.T @ torch.linalg.solve(x @ x.T + identity, y)
    else:
        head = torch.linalg.solve(x.T @ x + identity, x.T @ y)
    return torch.cat([head, y_mean - x_mean @ head])

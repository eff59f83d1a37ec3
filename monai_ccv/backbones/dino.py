"""Frozen DINOv2 features, with a ridge head solved in closed form from the examples."""

import copy
import warnings
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..weights import DINOV2_SMALL, locate
from .base import Backbone

PATCH = 14
_LAYERS = (3, 6, 9, 12)
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Dino(Backbone):
    """DINOv2-small. The head is W = (XᵀX + λI)⁻¹ XᵀY, from patch features X to mask shares Y.

    Args:
        weights: a folder that `monai-ccv fetch` prepared. By default they download once.
        fast: give up some accuracy for speed.
    """

    side = 336
    prompts = frozenset({"pixels", "features", "scores"})
    learning_rate = 0.002

    def __init__(self, weights: str | Path | None = None, *, fast: bool = False) -> None:
        super().__init__()
        self.fast = fast
        folder = locate(DINOV2_SMALL, weights)
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        self.model = Dinov2Model.from_pretrained(folder, local_files_only=True)
        self.requires_grad_(False).eval()

    @property
    def fingerprint(self) -> str:
        return f"dino:{DINOV2_SMALL.sha256['model.safetensors']}:{'fast' if self.fast else 'full'}"

    @cached_property
    def _int8(self) -> tuple[nn.Module]:
        """In a tuple, so that it stays out of the state dict."""
        with warnings.catch_warnings(action="ignore"):
            layers = copy.deepcopy(self.model.encoder.layer)
            config = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
            return (torch.ao.quantization.quantize_dynamic(layers, config, inplace=True),)

    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, h, w) to (N, h / 14, w / 14, features)."""
        mean, std = (images.new_tensor(values)[:, None, None] for values in (_MEAN, _STD))
        pixels = (images - mean) / std
        if images.is_cpu and not pixels.requires_grad:
            # One at a time: int8 takes its scale from the whole batch.
            return torch.cat([self._features(one, *self._int8) for one in pixels.split(1)])
        return self._features(pixels, self.model.encoder.layer)

    def _features(self, pixels: Tensor, layers: nn.Module) -> Tensor:
        tokens, kept = self.model.embeddings(pixels), []
        for depth, layer in enumerate(layers.children(), 1):
            tokens = layer(tokens)
            if depth in _LAYERS:
                kept.append(F.normalize(self.model.layernorm(tokens[:, 1:]), dim=-1))
        return torch.cat(kept, -1).unflatten(1, (pixels.shape[-2] // PATCH, -1))

    def condition(self, encoded: Tensor, masks: Tensor, weights: Tensor | None = None) -> Tensor:
        x = F.pad(encoded.flatten(0, 2), (0, 1), value=1.0)
        y = F.adaptive_avg_pool2d(masks, encoded.shape[1:3]).movedim(1, -1).flatten(0, 2)
        return torch.linalg.solve(x.T @ x + torch.eye(x.shape[1], device=x.device), x.T @ y)

    def predict(self, encoded: Tensor, context: Tensor) -> Tensor:
        return (encoded @ context[:-1] + context[-1]).movedim(-1, 1).clamp(0, 1)

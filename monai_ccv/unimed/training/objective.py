"""Equation 10, as one module, so that several processes can share it."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from ..data.batches import Batch, Views
from ..model.network import UniMed
from ..recipe import Recipe
from .contrast import Contrast
from .losses import labelled_losses


def mixed_precision(device: torch.device, precision: str = "auto") -> torch.autocast:
    """bfloat16 where the hardware has it. Elsewhere it would be emulated, and slower."""
    if precision == "float32":
        native = False
    elif device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = device.type == "cpu" and wide and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native, cache_enabled=False)


def _freeze_start(encoder: nn.Module, share: float) -> None:
    """The first layers hold few weights, but work on the most pixels and need the least change."""
    sizes = list(accumulate(weight.numel() for weight in encoder.parameters()))
    for weight, so_far in zip(encoder.parameters(), sizes, strict=True):
        weight.requires_grad_(so_far > share * sizes[-1])


class Objective(nn.Module):
    """L = L_s + L_p + λ (L_c + L_dc), by term."""

    def __init__(self, network: UniMed, recipe: Recipe, *, unlabelled: bool) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        _freeze_start(network.encoder, recipe.frozen)
        self.contrast = None
        if unlabelled:
            self.contrast = Contrast(network.encoder, recipe.momentum, recipe.queue)

    def forward(self, batch: Batch, views: Views | None = None) -> dict[str, Tensor]:
        precision = mixed_precision(batch.images.device, self.recipe.precision)
        with precision:
            outputs = self.network(batch.images, batch.named)
        terms = labelled_losses(self.network, outputs, batch)
        if self.contrast is not None and views is not None:
            first, second = map(self.network.normalise, views[:2])
            losses = self.contrast(
                self.network.encoder, Views(first, second, views.sources), precision
            )
            terms |= {name: self.recipe.unlabelled_weight * loss for name, loss in losses.items()}
        return terms

    def optimiser(self) -> torch.optim.Optimizer:
        """AdamW. Each group notes its `peak` rate; norms, biases and embeddings do not decay."""
        recipe, groups = self.recipe, dict[tuple[float, float], list[nn.Parameter]]()
        for name, weight in self.named_parameters():
            rate = (
                recipe.encoder_rate if name.startswith("network.encoder.") else recipe.learning_rate
            )
            decays = weight.ndim > 1 and name.endswith("weight") and "embedding" not in name
            if weight.requires_grad:
                groups.setdefault((rate, recipe.weight_decay * decays), []).append(weight)
        settings = [{"params": p, "peak": r, "weight_decay": d} for (r, d), p in groups.items()]
        return torch.optim.AdamW(settings, fused=True)

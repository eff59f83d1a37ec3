"""SegGPT (Wang et al. 2023): colour pictures of 448 × 448, and one example."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ..errors import InputError
from ..weights import sha256
from .binary import BinaryBackbone
from .saved import load_saved

REPO = "BAAI/seggpt-vit-large"
_FILES = ["config.json", "*.safetensors"]
_REMEDY = f"run `hf download {REPO} --local-dir FOLDER` and pass that folder as --weights"


class SegGPT(BinaryBackbone):
    """The transformers model, with its processor's arithmetic redone so that it has a gradient.

    Each class is painted white on black in a pass of its own, so classes may overlap.

    Args:
        weights: a folder with the model's `config.json` and `model.safetensors`. By default they
            download once.
    """

    context_size = 1
    learning_rate = 0.01
    mean: Tensor
    std: Tensor

    def __init__(self, weights: str | Path | None = None) -> None:
        super().__init__()
        folder = Path(weights).expanduser() if weights else _download()
        self.folder = folder.parent if folder.is_file() else folder
        self.model = load_saved(self.folder, "SegGptForImageSegmentation", ["seggpt"], _REMEDY)
        self.side = self.model.config.image_size[1]
        encoder = self.model.model.encoder
        encoder.layers = nn.ModuleList(map(_Recomputed, encoder.layers))
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN)[:, None, None])
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None])
        self.requires_grad_(False).eval()

    @cached_property
    def fingerprint(self) -> str:
        files = sorted(path for pattern in _FILES for path in self.folder.glob(pattern))
        return "seggpt:" + hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()

    def encode(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    def outline(self, queries: Tensor, examples: Tensor, masks: Tensor) -> Tensor:
        painted = self.encode(masks)
        # One query at a time, because the ensemble over examples mixes the items of a batch.
        canvases = [
            self.model(
                pixel_values=query.expand_as(examples),
                prompt_pixel_values=examples,
                prompt_masks=painted,
                feature_ensemble=len(examples) > 1,
            ).pred_masks.mean(0)
            for query in queries.split(1)
        ]
        colours = torch.stack(canvases)[:, :, self.side :] * self.std + self.mean
        return colours.clamp(0, 1).mean(1, keepdim=True)


class _Recomputed(nn.Module):
    """Gradient checkpointing, which transformers applies only in training mode."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return checkpoint(self.layer, *args, use_reentrant=False, **kwargs)


def _download() -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPO, "model.safetensors"), str):
        return Path(cached).parent
    try:
        return Path(snapshot_download(REPO, allow_patterns=_FILES))
    except Exception as error:  # the hub passes on its HTTP client's own errors
        raise InputError(
            f"SegGPT's weights could not be downloaded ({type(error).__name__}); "
            f"on a machine with a network, {_REMEDY}."
        ) from error

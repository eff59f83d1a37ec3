"""The frozen picture encoder by which examples are retrieved."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from .. import io
from ..backbones.saved import load_saved
from ..weights import DINOV2_SMALL, locate
from .datasets import resize

_IMAGENET = {"image_mean": IMAGENET_DEFAULT_MEAN, "image_std": IMAGENET_DEFAULT_STD}


class Encoder:
    """Pictures to embeddings, by the pooled output of a transformers model.

    Args:
        folder: a saved CLIP, which the paper uses, or DINOv2. By default DINOv2-small.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or locate(DINOV2_SMALL)
        if (self.folder / DINOV2_SMALL.name).is_dir():  # as `fetch` lays it out
            self.folder = locate(DINOV2_SMALL, self.folder)
        self.fingerprint = io.fingerprint(sorted(self.folder.glob("*.safetensors")))

    @cached_property
    def _model(self) -> Any:
        remedy = "give --encoder a folder with its config.json and model.safetensors"
        model = load_saved(self.folder, "AutoModel", ["clip", "dinov2"], remedy)
        return getattr(model, "vision_model", model)

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        """(N, 3, h, w) in [0, 1], on any device, to (N, D) on the CPU."""
        saved = self.folder / "preprocessor_config.json"
        norms = _IMAGENET | (json.loads(saved.read_bytes()) if saved.is_file() else {})
        mean, std = (pictures.new_tensor(norms[name])[:, None, None] for name in _IMAGENET)
        config = self._model.config
        side = 224 if config.model_type == "dinov2" else config.image_size
        model = self._model.to(pictures.device)
        return model(pixel_values=(resize(pictures, side) - mean) / std).pooler_output.cpu()

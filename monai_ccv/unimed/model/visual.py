"""The visual encoder, and the pyramid that the decoder reads from it (equation 1)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig
from transformers.utils import logging

from ... import weights
from ...errors import InputError

_PINNED = {"swin": weights.SWIN_TINY, "dinov2": weights.DINOV2_SMALL}
STRIDES = (4, 8, 16, 32)


def locate_encoder(name: str, folder: str | Path | None = None) -> str | Path:
    """Where transformers finds a recipe's `encoder`; `folder` is one that `fetch` prepared."""
    if name in _PINNED:
        return weights.locate(_PINNED[name], folder)
    return Path(folder) / Path(name).name if folder and not Path(name).is_dir() else name


def load_encoder(source: str | Path, drop_path: float) -> Any:
    """A transformers backbone that gives four maps, from shallow to deep."""
    try:
        with quiet_transformers():
            config = AutoConfig.from_pretrained(source, drop_path_rate=drop_path)
            last = len(config.stage_names) - 1
            config.out_indices = [last * quarter // 4 for quarter in (1, 2, 3, 4)]
            # `AutoBackbone` would ask the hub even about a folder.
            backbone: Any = MODEL_FOR_BACKBONE_MAPPING[type(config)]
            encoder, report = backbone.from_pretrained(
                source, config=config, dtype=torch.float32, output_loading_info=True
            )
        # A backbone adds a norm to each map. Any other missing weight would be left random.
        if any("norm" not in name for name in report["missing_keys"]):
            raise KeyError(report["missing_keys"])
        return encoder
    except Exception as error:  # transformers and safetensors have many kinds of their own
        raise InputError(
            f"The encoder {source} could not be loaded ({type(error).__name__}); name swin, "
            "dinov2, or a folder that holds a transformers backbone such as FocalNet."
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide its progress bars, and its report that a classifier's head went unused."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Plain bilinear resizing of (N, C, H, W) features, which works in bfloat16 too."""
    if tuple(maps.shape[-2:]) == tuple(size):
        return maps
    return functional.interpolate(maps, tuple(size), mode="bilinear")


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.GELU())


class Pyramid(nn.Module):
    """Merges the encoder's maps from deep to shallow, and adds edges from the pixels."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        fine = width // 2
        widths = (fine, width, width, width)
        self.lateral = nn.ModuleList(_block(c, w, 1) for c, w in zip(channels, widths, strict=True))
        self.merge = nn.ModuleList(_block(w, w, 3) for w in widths)
        self.narrow = nn.Conv2d(width, fine, 1)
        self.edges = nn.Sequential(_block(3, 16, 4, 2), _block(16, fine, 4, 2))
        self.pixels = nn.Sequential(_block(fine, fine, 3), nn.Conv2d(fine, fine, 1))

    def forward(self, images: Tensor, maps: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """The levels at strides 32, 16 and 8, and the features of the masks at stride 4."""
        levels: list[Tensor] = []
        for depth in (3, 2, 1, 0):
            size = [side // STRIDES[depth] for side in images.shape[-2:]]
            level = resize(self.lateral[depth](maps[depth]), size)
            if depth == 0:
                level = level + self.edges(images) + resize(self.narrow(levels[-1]), size)
            elif levels:
                level = level + resize(levels[-1], size)
            levels.append(self.merge[depth](level))
        return levels[:3], self.pixels(levels[3])

"""The decomposed decoder: queries in, pixel and semantic outputs out (equations 3 to 5)."""

import warnings

import torch
from monai.networks.blocks import MLPBlock
from monai.networks.blocks.pos_embed_utils import build_sincos_position_embedding
from torch import Tensor, nn
from torch.nn import functional

from ..recipe import Architecture
from .visual import STRIDES, resize


class DecoderLayer(nn.Module):
    """Masked cross-attention to the picture, then self-attention among the queries."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.cross = nn.MultiheadAttention(width, heads, batch_first=True)
        self.among = nn.MultiheadAttention(width, heads, batch_first=True)
        self.feed = MLPBlock(width, 4 * width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, queries: Tensor, visual: Tensor, hidden: Tensor, unused: Tensor) -> Tensor:
        """`hidden` (B, queries, pixels) and `unused` (B, queries) are True where none may look."""
        hidden = hidden.repeat_interleave(self.cross.num_heads, 0)
        q = self.norms[0](queries)
        queries = queries + self.cross(q, visual, visual, attn_mask=hidden, need_weights=False)[0]
        q = self.norms[1](queries)
        queries = queries + self.among(q, q, q, key_padding_mask=unused, need_weights=False)[0]
        return queries + self.feed(self.norms[2](queries))


class DecomposedDecoder(nn.Module):
    """The general queries are one for each object and a last one for the whole picture."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        width = shape.width
        self.objects = shape.queries
        self.general = nn.Parameter(torch.randn(shape.queries + 1, width))
        self.layers = nn.ModuleList(DecoderLayer(width, shape.heads) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(width)
        self.to_pixels = nn.Sequential(MLPBlock(width, width), nn.Linear(width, width // 2))
        with warnings.catch_warnings(action="ignore"):  # MONAI's own call of meshgrid warns
            self.positions = nn.ParameterList(
                build_sincos_position_embedding([shape.side // stride] * 2, channels, 2, 100.0)
                for stride, channels in zip(STRIDES[::-1], [width] * 3 + [width // 2], strict=True)
            )

    def forward(
        self, levels: list[Tensor], pixels: Tensor, text: Tensor, named: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Outputs before the first layer and after each.

        Args:
            text: (C, width), a query for each class.
            named: (B, C), which of them each picture's text names.

        Returns:
            Pixel outputs (layers + 1, B, objects, h, w) and semantic outputs
            (layers + 1, B, objects + 1 + C, width).
        """
        queries = torch.cat([self.general, text]).expand(len(pixels), -1, -1)
        unused = functional.pad(~named, (len(self.general), 0))
        visual = [level.flatten(2).mT + self.positions[i] for i, level in enumerate(levels)]
        located = pixels.flatten(2) + 0.1 * self.positions[3].mT

        semantic, masks = [self.norm(queries)], []
        for depth in range(len(self.layers) + 1):
            kernels = self.to_pixels(semantic[-1][:, : self.objects])
            masks.append((kernels @ located).unflatten(2, pixels.shape[2:]))
            if depth < len(self.layers):
                hidden = _outside(masks[-1], levels[depth % 3], queries.shape[1])
                queries = self.layers[depth](queries, visual[depth % 3], hidden, unused)
                semantic.append(self.norm(queries))
        return torch.stack(masks), torch.stack(semantic)


def _outside(masks: Tensor, level: Tensor, queries: int) -> Tensor:
    """An object's query sees its own mask. Other queries, and one with no mask, see it all."""
    outside = resize(masks.detach(), level.shape[2:]).flatten(2) < 0
    outside = outside & ~outside.all(-1, keepdim=True)
    return functional.pad(outside, (0, 0, 0, queries - masks.shape[1]))

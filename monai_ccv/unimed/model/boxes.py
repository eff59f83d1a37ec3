"""A box as four coordinate tokens (left, top, right, bottom), decoded one after another."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .text import CausalTransformer

BINS = 1000
_WAVES = 32
_BLUR = 5.0  # bins


class BoxDecoder(nn.Module):
    """Scores each of the 1,000 tokens from the query, its mask and the tokens so far.

    Learning 1,000 unrelated embeddings takes far more boxes than users have. So a token's
    embedding is a smooth function of its position, and each step attends to the edges of the
    query's own mask.
    """

    waves: Tensor
    blur: Tensor

    def __init__(self, width: int, heads: int, layers: int) -> None:
        super().__init__()
        bins = torch.arange(BINS).float()
        phase = torch.pi * bins[:, None] / BINS * torch.logspace(0, 6, _WAVES, base=2)
        self.register_buffer("waves", torch.cat([phase.sin(), phase.cos()], 1), persistent=False)
        blur = (-0.5 * ((bins[:, None] - bins) / _BLUR) ** 2).softmax(-1)
        self.register_buffer("blur", blur, persistent=False)
        self.embed_token = nn.Linear(2 * _WAVES, width)
        self.embed_edge = nn.Linear(2 * _WAVES, width)
        self.steps = nn.Parameter(torch.randn(4, width))
        self.transformer = CausalTransformer(width, heads, layers)
        self.output = nn.Linear(width, 2 * _WAVES + 1)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, objects: Tensor, masks: Tensor, tokens: Tensor) -> Tensor:
        """Logits (N, 4, BINS) of each token, given those before it in `tokens` (N, 4).

        Args:
            objects: (N, width), the queries' semantic outputs.
            masks: (N, h, w), their pixel outputs.
        """
        return self._logits(objects, self._edges(masks), tokens)

    def generate(self, objects: Tensor, masks: Tensor) -> Tensor:
        """The likeliest token at each step: (N, 4)."""
        edges = self._edges(masks)
        tokens = torch.zeros(len(objects), 4, dtype=torch.long, device=objects.device)
        bins = torch.arange(BINS, device=objects.device)
        for step in range(4):
            logits = self._logits(objects, edges, tokens)[:, step]
            if step >= 2:
                logits = logits.masked_fill(bins < tokens[:, step - 2, None], -torch.inf)
            tokens[:, step] = logits.argmax(-1)
        return tokens

    def _logits(self, objects: Tensor, edges: Tensor, tokens: Tensor) -> Tensor:
        before = functional.pad(self.embed_token(self.waves[tokens[:, :3]]), (0, 0, 1, 0))
        sequence = objects[:, None] + self.steps + before + self.embed_edge(edges @ self.waves)
        output = self.output(self.transformer(sequence))
        trust, position = 1 + 0.3 * output[..., :1], 0.1 * output[..., 1:]
        return position @ self.waves.T + trust * (edges + 1e-5).log()

    def _edges(self, masks: Tensor) -> Tensor:
        """(N, 4, BINS): the chance that a sweep from each side first meets the mask there."""
        masks = masks.detach().float()
        profiles = torch.stack([masks.amax(1), masks.amax(2)], 1)
        profiles = functional.interpolate(profiles, BINS, mode="linear")
        met = torch.cat([profiles, profiles.flip(-1)], 1).cummax(-1).values.clamp(min=-20).sigmoid()
        first = functional.pad(met, (1, 0)).diff().clamp(min=0) / met[..., -1:]
        return torch.cat([first[:, :2], first[:, 2:].flip(-1)], 1) @ self.blur


def to_tokens(boxes: Tensor) -> Tensor:
    """Corners, from 0 to 1 across the picture, to tokens."""
    return (boxes * (BINS - 1)).round().long().clamp(0, BINS - 1)


def from_tokens(tokens: Tensor) -> Tensor:
    return tokens / (BINS - 1)

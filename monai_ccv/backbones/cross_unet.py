"""UniverSeg's network (Butoi et al. 2023), rearranged to give the same numbers in fewer steps.

A block crosses the query t with each example sᵢ, then convolves both:

    xᵢ = W ∗ [t, sᵢ] + b        t' = act(T ∗ mean xᵢ)        sᵢ' = act(S ∗ xᵢ)

xᵢ is linear, which allows three savings. The query's half of W is applied once for all examples.
The last block needs only mean xᵢ, so it averages the examples first. In the first block, where
the inputs have few channels, W is folded into T and S.

Feature maps are (batch, pictures, height, width, channels), the fastest order for convolutions.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_CACHED = 2**20  # numbers in a map that still fits the processor's cache

Maps = tuple[Tensor, Tensor]
"""The query's maps and the examples'."""


def _each(operation: Callable[..., Tensor], maps: Tensor, *args: Tensor | None) -> Tensor:
    result = operation(maps.flatten(0, 1).permute(0, 3, 1, 2), *args)
    return result.permute(0, 2, 3, 1).contiguous().unflatten(0, maps.shape[:2])


_convolve = partial(_each, partial(F.conv2d, padding=1))
_shrink = partial(_each, partial(F.max_pool2d, kernel_size=2))
_grow = partial(_each, partial(F.interpolate, scale_factor=2, mode="bilinear", align_corners=True))


def _mean(maps: Tensor) -> Tensor:
    return maps if maps.shape[1] == 1 else maps.mean(1, keepdim=True)


def _folded(maps: Tensor, first: Tensor, second: Tensor, bias: Tensor | None = None) -> Tensor:
    """second ∗ (first ∗ maps) as one convolution over each pixel's 3 × 3 neighbourhood.

    A plain 5 × 5 kernel would be wrong at the edge, where the middle result is padded with zeros.
    """
    padded = F.pad(maps, (0, 0, 1, 1, 1, 1))
    neighbourhoods = padded.unfold(2, 3, 1).unfold(3, 3, 1).flatten(4)
    return _convolve(neighbourhoods, torch.einsum("omyx,mi->oiyx", second, first.flatten(1)), bias)


class CrossBlock(nn.Module):
    """The nesting gives the parameters the names that the released weights have."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.cross = nn.ModuleDict({"cross_conv": nn.Conv2d(inputs, width, 3)})
        self.target, self.support = (
            nn.ModuleDict({"vmapped": nn.ModuleDict({"conv": nn.Conv2d(width, width, 3)})})
            for _ in range(2)
        )

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        """The weight and bias of "cross", "target" or "support"."""
        weight, bias = self.get_submodule(name).parameters()
        return weight, bias

    def crossed(self, targets: Sequence[Tensor], supports: Sequence[Tensor]) -> Tensor:
        """xᵢ. Each side comes as groups of channels, which are never copied into one."""
        weight, bias = self.layer("cross")
        groups = [*targets, *supports]
        kernels = weight.chunk(len(groups), dim=1)
        total = _convolve(groups[0], kernels[0], bias)
        for maps, kernel in zip(groups[1:], kernels[1:], strict=True):
            total = total + _convolve(maps, kernel)
        return total

    def branch(self, name: str, crossed: Tensor) -> Tensor:
        return F.leaky_relu(_convolve(crossed, *self.layer(name)))

    def forward(self, targets: Sequence[Tensor], supports: Sequence[Tensor]) -> Maps:
        crossed = self.crossed(targets, supports)
        return self.branch("target", _mean(crossed)), self.branch("support", crossed)


class CrossUNet(nn.Module):
    """The released model has `width` 64 and 4 `levels`."""

    def __init__(self, width: int = 64, levels: int = 4) -> None:
        super().__init__()
        self.down = [CrossBlock(2 * width if level else 3, width) for level in range(levels)]
        self.up = [CrossBlock(4 * width, width) for _ in range(levels - 1)]
        self.enc_blocks, self.dec_blocks = nn.ModuleList(self.down), nn.ModuleList(self.up)
        self.out_conv = nn.ModuleDict({"conv": nn.Conv2d(width, 1, 1)})

    def forward(self, queries: Tensor, examples: Tensor, masks: Tensor) -> Tensor:
        """Logits, (B, 1, H, W).

        Args:
            queries: (B, 1, H, W).
            examples: (B, S, 1, H, W), or (1, S, 1, H, W) where all queries share them.
            masks: like `examples`.
        """
        shares = self._examples_shares(torch.cat([examples, masks], dim=2).movedim(2, -1))
        targets = queries.unsqueeze(-1)
        if queries.is_cpu and len(examples) == 1:
            at_once = max(1, _CACHED // shares[1].numel())
            return torch.cat([self._logits(some, shares) for some in targets.split(at_once)])
        return self._logits(targets, shares)

    def _examples_shares(self, pairs: Tensor) -> Maps:
        """What the examples add to the first block's two branches, with all the biases."""
        weight, bias = self.down[0].layer("cross")
        # A channel of ones carries the bias, so that it too is zero beyond the edge.
        pairs = F.pad(pairs, (0, 1), value=1.0)
        kernel = torch.cat([weight[:, 1:], F.pad(bias[:, None, None, None], (1, 1, 1, 1))], dim=1)
        return (
            _folded(_mean(pairs), kernel, *self.down[0].layer("target")),
            _folded(pairs, kernel, *self.down[0].layer("support")),
        )

    def _logits(self, queries: Tensor, shares: Maps) -> Tensor:
        first = self.down[0]
        kernel = first.layer("cross")[0][:, :1]
        target, support = (
            F.leaky_relu(_folded(queries, kernel, first.layer(name)[0]) + share, inplace=True)
            for name, share in zip(("target", "support"), shares, strict=True)
        )
        skips = []
        for block in self.down[1:]:
            skips.append((target, support))
            target, support = block([_shrink(target)], [_shrink(support)])
        for block in self.up[:-1]:
            target_skip, support_skip = skips.pop()
            target, support = block([_grow(target), target_skip], [_grow(support), support_skip])
        last, (target_skip, support_skip) = self.up[-1], skips.pop()
        crossed = last.crossed(
            [_grow(target), target_skip], [_grow(_mean(support)), _mean(support_skip)]
        )
        weight, bias = self.out_conv.parameters()
        return last.branch("target", crossed) @ weight.flatten() + bias

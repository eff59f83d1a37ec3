"""The unlabelled part of equation 10: global and dense contrast (Wang et al., DenseCL)."""

import copy
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from ..data.batches import Views

_TEMPERATURE = 0.2
_SIZE = 128


class _Heads(nn.Module):
    """Projects (B, positions, channels) to unit vectors: one for the picture, one a position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.whole, self.dense = (
            nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, _SIZE))
            for _ in range(2)
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        whole, dense = self.whole(features.mean(1, keepdim=True)), self.dense(features)
        return functional.normalize(whole, dim=-1), functional.normalize(dense, dim=-1)


class Contrast(nn.Module):
    """Two views of a picture should agree, as wholes and at each position.

    The keys come from a momentum copy of the encoder, and the negatives from a queue of earlier
    keys, less those of the same scan or video. None of this is saved with the model.
    """

    queue: Tensor
    sources: Tensor

    def __init__(self, encoder: Any, momentum: float, length: int) -> None:
        super().__init__()
        self.momentum = momentum
        self.heads = _Heads(encoder.channels[-1])
        self.key_encoder = copy.deepcopy(encoder).requires_grad_(False)
        self.key_heads = copy.deepcopy(self.heads).requires_grad_(False)
        noise = functional.normalize(torch.randn(2, length, _SIZE), dim=-1)
        self.register_buffer("queue", noise)
        self.register_buffer("sources", torch.full((length,), -1))

    def forward(
        self, encoder: nn.Module, views: Views, precision: torch.autocast
    ) -> dict[str, Tensor]:
        """The two losses, for views that are already normalised."""
        with precision:
            features = _deepest(encoder, views.first)
            with torch.no_grad():
                self._follow(encoder)
                key_features = _deepest(self.key_encoder.eval(), views.second)
        whole, dense = self.heads(features)
        key_whole, key_dense = self.key_heads(key_features)

        alike = (
            functional.normalize(features, dim=-1) @ functional.normalize(key_features, dim=-1).mT
        )
        partners = key_dense.take_along_dim(alike.argmax(-1, keepdim=True), 1)
        same = (views.sources[:, None] == self.sources)[:, None]
        losses = {
            "contrast": _info_nce(whole, key_whole, self.queue[0], same),
            "dense contrast": _info_nce(dense, partners, self.queue[1], same),
        }
        keys = torch.stack([key_whole[:, 0], functional.normalize(key_dense.mean(1), dim=-1)], 1)
        length = len(self.sources)
        self.queue = torch.cat([_from_all(keys).transpose(0, 1), self.queue], 1)[:, :length]
        self.sources = torch.cat([_from_all(views.sources), self.sources])[:length]
        return losses

    def _follow(self, encoder: nn.Module) -> None:
        average = torch.optim.swa_utils.get_ema_multi_avg_fn(self.momentum)
        keys = [*self.key_encoder.parameters(), *self.key_heads.parameters()]
        average(keys, [*encoder.parameters(), *self.heads.parameters()], None)


def _deepest(encoder: nn.Module, images: Tensor) -> Tensor:
    return encoder(images).feature_maps[-1].flatten(2).mT.float()


def _info_nce(queries: Tensor, keys: Tensor, negatives: Tensor, same: Tensor) -> Tensor:
    against = (queries @ negatives.T).masked_fill(same, -torch.inf)
    logits = torch.cat([(queries * keys).sum(-1, keepdim=True), against], -1) / _TEMPERATURE
    return -logits.log_softmax(-1)[..., 0].mean()


def _from_all(share: Tensor) -> Tensor:
    """Every process's rows, in the order of the whole batch."""
    if not distributed.is_initialized():
        return share
    shares = [torch.empty_like(share) for _ in range(distributed.get_world_size())]
    distributed.all_gather(shares, share.contiguous())
    return torch.stack(shares, 1).flatten(0, 1)

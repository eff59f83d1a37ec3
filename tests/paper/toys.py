"""A small in-context model and pictures for it, cheap enough for every test."""

import torch
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d

from monai_ccv.backbones.base import Backbone


class Prototypes(Backbone):
    """Calls a patch inside when it is nearer to the examples' inside than to their outside."""

    side = 16
    fingerprint = "prototypes"
    learning_rate = 0.02

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 1, 2, stride=2, bias=False)
        nn.init.constant_(self.patches.weight, 1 / 12)

    def encode(self, images):
        return self.patches(images)

    def condition(self, encoded, masks, weights=None):
        known = 1 if weights is None else weights
        regions = (adaptive_avg_pool2d(known * m, 8) for m in (masks, 1 - masks))
        return [(encoded * r).sum((0, 2, 3)) / (r.sum((0, 2, 3)) + 1e-6) for r in regions]

    def predict(self, encoded, context):
        inside, outside = ((encoded - mean[:, None, None]) ** 2 for mean in context)
        return torch.sigmoid(30 * (outside - inside))


def squares(count, noise=0.0, seed=0, side=16):
    """Pictures of one bright square each, and their masks."""
    generator = torch.Generator().manual_seed(seed)
    masks = torch.zeros(count, 1, side, side)
    for mask in masks:
        top, left = (2 * torch.randint(side // 4 + 1, (2,), generator=generator)).tolist()
        mask[:, top : top + side // 2, left : left + side // 2] = 1
    grain = torch.randn(masks.shape, generator=generator)
    return (0.2 + 0.6 * masks + noise * grain).clamp(0, 1).repeat(1, 3, 1, 1), masks

"""A small in-context model and pictures for it, cheap enough for every test."""

import torch
from PIL import Image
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


def write_data_set(folder, count, seed=0, classes=1):
    """PNGs of 32 × 32 that vary in brightness. A second class is the square's upper half."""
    pictures, masks = squares(count, noise=0.12, seed=seed, side=32)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for index, (picture, mask) in enumerate(zip(pictures, masks, strict=True)):
        pixels = picture[0] * (255 if index % 3 else 110)
        labels = mask[0] * (1 + (mask[0].cumsum(0) <= 8) * (classes - 1))
        for part, array in (("images", pixels), ("masks", labels)):
            Image.fromarray(array.byte().numpy()).save(folder / part / f"case{index:02}.png")
    return folder

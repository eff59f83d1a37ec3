"""UniverSeg just as its paper describes it, with no thought for speed: the reference."""

import torch
from torch import nn
from torch.nn.functional import interpolate, leaky_relu, max_pool2d

from monai_ccv.backbones.base import Backbone


def each(operation, x):
    """Apply to every picture of (B, S, C, H, W)."""
    return operation(x.flatten(0, 1)).unflatten(0, x.shape[:2])


def shrink(x):
    return each(lambda y: max_pool2d(y, 2), x)


def grow(x):
    return each(lambda y: interpolate(y, scale_factor=2, mode="bilinear", align_corners=True), x)


class Block(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.cross = nn.ModuleDict({"cross_conv": nn.Conv2d(inputs, width, 3, padding=1)})
        self.target, self.support = (
            nn.ModuleDict({"vmapped": nn.ModuleDict({"conv": nn.Conv2d(width, width, 3, 1, 1)})})
            for _ in range(2)
        )

    def forward(self, target, support):
        pairs = torch.cat([target.expand(-1, support.shape[1], -1, -1, -1), support], dim=2)
        crossed = each(self.cross.cross_conv, pairs)
        target = each(self.target.vmapped.conv, crossed.mean(1, keepdim=True))
        return leaky_relu(target), leaky_relu(each(self.support.vmapped.conv, crossed))


class Literal(Backbone):
    fingerprint = "literal"

    def __init__(self, width=64, levels=4, side=128):
        super().__init__()
        self.side = side
        self.enc_blocks = nn.ModuleList(Block(2 * width if i else 3, width) for i in range(levels))
        self.dec_blocks = nn.ModuleList(Block(4 * width, width) for _ in range(levels - 1))
        self.out_conv = nn.ModuleDict({"conv": nn.Conv2d(width, 1, 1)})
        for name, parameter in self.named_parameters():
            if name.endswith("weight"):  # keeps the signal alive through all the layers
                nn.init.kaiming_normal_(parameter, a=1 if "cross" in name or "out" in name else 0)
        self.requires_grad_(False)

    def forward(self, target, images, masks):
        """(B, 1, H, W), and (B, S, 1, H, W) twice, to logits."""
        target, support, skips = target[:, None], torch.cat([images, masks], dim=2), []
        for block in self.enc_blocks[:-1]:
            skips.append(block(target, support))
            target, support = map(shrink, skips[-1])
        target, support = self.enc_blocks[-1](target, support)
        for block, (target_skip, support_skip) in zip(self.dec_blocks, skips[::-1], strict=True):
            target, support = block(
                torch.cat([grow(target), target_skip], dim=2),
                torch.cat([grow(support), support_skip], dim=2),
            )
        return self.out_conv.conv(target[:, 0])

    def encode(self, images):
        return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]

    def condition(self, encoded, masks, weights=None):
        return encoded, masks

    def predict(self, encoded, context):
        images, masks = (x.expand(len(encoded), *x.shape) for x in context)
        return torch.cat([self(encoded, images, m) for m in masks.split(1, dim=2)], 1).sigmoid()

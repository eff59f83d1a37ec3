"""Noisy scans with bright round targets, whose true masks are known."""

import numpy as np
import torch
from monai.data import MetaTensor
from scipy import ndimage

from monai_ccv import CycleContextInferer, Examples
from monai_ccv.task.evidence import dice


def scene(seed, centres, radius=14, shape=(160, 160), spacing=None, values=None):
    """A (1, *shape) scan and its label map. `radius` is one number, or one for each axis."""
    random = np.random.default_rng(seed)
    tissue = ndimage.gaussian_filter(random.normal(size=shape), (6, 6, 1)[: len(shape)])
    image, mask = 80 + 10 * tissue / tissue.std(), np.zeros(shape, np.uint8)
    grid, radii = np.ogrid[*map(slice, shape)], np.broadcast_to(radius, len(shape))
    for centre, value in zip(centres, values or [1] * len(centres), strict=True):
        mask[sum(((g - c) / r) ** 2 for g, c, r in zip(grid, centre, radii, strict=True)) < 1] = (
            value
        )
    image = image + 90 * (mask > 0) + random.normal(0, 5, shape)
    affine = np.diag([*(spacing or (1, 1, 1)), 1.0])
    return MetaTensor(image[None].astype(np.float32), affine=affine), torch.from_numpy(mask)


def scattered(count, **options):
    places = np.random.default_rng(0).uniform(30, 130, (count, 2))
    return [scene(seed, [place], **options) for seed, place in enumerate(places)]


def taught(pairs, cycle="auto", sparse=False):
    images, masks = zip(*pairs, strict=True)
    return CycleContextInferer(Examples.from_tensors(images, masks, sparse=sparse), cycle=cycle)


def score(result, truth, value=1):
    return dice(result.mask.mask(value), truth == value)

"""Episodes for `train_universeg`: (episodes, pictures, 2, side, side), a grey picture and its mask.

Everything is drawn in batches on the default device, so that a GPU does not wait for data.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from monai_ccv import Examples
from monai_ccv.paper.datasets import resize

REGIONS = 5


class RealTasks:
    """A task is one class of one folder, or all its classes together, seen along one axis."""

    def __init__(self, folders: Sequence[Path], side: int, device: str) -> None:
        tasks, shares = [], []
        for folder in folders:
            found = self._slices(Examples.from_folder(folder), side)
            tasks += found
            shares += [1 / len(found)] * len(found)
        self.bank = torch.cat(tasks).to(device)
        self.shares = torch.tensor(shares, device=device)
        self.sizes = torch.tensor([len(task) for task in tasks], device=device)
        self.starts = self.sizes.cumsum(0) - self.sizes

    @staticmethod
    def _slices(examples: Examples, side: int) -> list[Tensor]:
        tasks = defaultdict(list)
        for example in examples:
            scan, annotation = example.load()
            image = scan.as_tensor().mean(0)
            masks = [annotation.mask(label.value) for label in examples.labels]
            masks += [annotation.layers[0] > 0] * (len(masks) > 1)
            for index, mask in enumerate(masks):
                volume = torch.stack([image, mask]).reshape(2, *image.shape[:2], -1)
                for axis in (1, 2, 3):
                    slices = volume.movedim(axis, 0)
                    slices = slices[slices[:, 1].mean((1, 2)) > 0.004]
                    if len(slices) and min(slices.shape[2:]) >= 24:
                        tasks[index, axis].append(resize(slices, side))
        return [torch.cat(parts) for parts in tasks.values()]

    def draw(self, episodes: int, pictures: int) -> Tensor:
        task = torch.multinomial(self.shares, episodes, replacement=True)[:, None]
        places = (torch.rand(episodes, pictures) * self.sizes[task]).long()
        return self.bank[self.starts[task] + places]


def synthetic(episodes: int, pictures: int, side: int) -> Tensor:
    """Smooth regions, with an object that has a core, and a decoy. The target is one of them."""

    def per_task(low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(episodes, 1, channels, 1, 1)

    def per_picture(channels: int = 1) -> Tensor:
        return torch.randn(episodes, pictures, channels, 1, 1)

    def noise(grid: int, channels: int = 1, count: int = pictures) -> Tensor:
        coarse = torch.randn(episodes, count * channels, grid, grid)
        return F.interpolate(coarse, side, mode="bilinear").unflatten(1, (count, channels))

    freedom = per_task(0, 1) ** 2  # from fixed anatomy to a target that may be anywhere
    fields = (noise(4, REGIONS, 1) + 0.3 * noise(8, REGIONS, 1)).lerp(noise(5, REGIONS), freedom)
    labels = fields.argmax(2, keepdim=True)

    axis = torch.linspace(-1, 1, side)
    points = torch.stack(torch.meshgrid(axis, axis, indexing="ij")) + 0.07 * noise(6, 2)
    for label in (REGIONS, REGIONS + 1):
        centre = per_task(-0.4, 0.4, 2) + (0.03 + 0.25 * freedom) * per_picture(2)
        radii = per_task(0.15, 0.55) * per_task(0.7, 1.3, 2) * (0.2 * per_picture()).exp()
        distance = ((points - centre) / radii).square().sum(2, keepdim=True)
        labels = labels.masked_fill(distance < 1, label)
    core = (distance < 0.9) & (distance + 0.2 * noise(10) < per_task(-0.2, 0.6))
    labels = labels.masked_fill(core, REGIONS + 2)

    def paint(values: Tensor) -> Tensor:
        return (
            values.flatten(2).expand(-1, pictures, -1).gather(2, labels.flatten(2)).view_as(labels)
        )

    kinds = REGIONS + 3
    image = paint(per_task(0, 1, kinds) + per_task(0, 0.08) * per_picture(kinds))
    blurred = F.avg_pool2d(image.flatten(0, 1), 5, 1, 2, count_include_pad=False).view_as(image)
    image = image.lerp(blurred, per_task(0, 1)) + per_task(0, 0.12) * noise(4)
    for grid in (side // 6, side // 2):
        image = image + per_task(0, 0.2) * paint(per_task(0, 1, kinds)) * noise(grid)

    kind = per_task(0, 1)
    inside = (labels == REGIONS + 1) | (core & (kind > 0.5))
    has_core = core.flatten(1).float().mean(1).view_as(kind) > 0.005
    mask = torch.where(kind < 0.35, labels == 0, torch.where((kind > 0.8) & has_core, core, inside))
    return torch.cat([image, mask], dim=2)


def augment(episodes: Tensor) -> Tensor:
    """Turn, flip and invert whole episodes, which makes new tasks, and jitter each picture."""
    count, pictures, _, side, _ = episodes.shape
    angle = 2 * torch.pi * torch.rand(count, 1) + 0.1 * torch.randn(count, pictures)
    zoom = 0.7 + 0.4 * torch.rand(count, 1) + 0.05 * torch.randn(count, pictures)
    flip = torch.randn(count, 1).sign()
    cos, sin, shift = zoom * angle.cos(), zoom * angle.sin(), 0.05 * torch.randn(2, count, pictures)
    affine = torch.stack([flip * cos, -sin, shift[0], flip * sin, cos, shift[1]], dim=-1)
    axis = torch.linspace(-1, 1, side)
    points = F.pad(torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1), (0, 1), value=1)
    grid = (affine.view(-1, 1, 1, 2, 3) * points[:, :, None]).sum(-1)
    moved = F.grid_sample(episodes.flatten(0, 1), grid, padding_mode="border", align_corners=True)
    image, mask = moved.view_as(episodes).split(1, dim=2)

    low, high = image.amin((3, 4), keepdim=True), image.amax((3, 4), keepdim=True)
    gamma = 0.25 * torch.randn(count, 1, 1, 1, 1) + 0.05 * torch.randn_like(low)
    image = ((image - low) / (high - low + 1e-6)) ** gamma.exp()
    image = torch.where(torch.rand(count, 1, 1, 1, 1) < 0.5, 1 - image, image)
    return torch.cat([image, mask.round()], dim=2)

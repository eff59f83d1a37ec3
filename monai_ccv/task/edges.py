"""Features find a structure; pixels draw its edge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .looks import Look
from .views import Scan, Turn

FREE = [0.3]
SZ = [(3, 6, 32), (4, 1, 48)]
_WIDTH = 16
_REACH = 4  # slices that the network sees on either side
_SHARPNESS = 10.0  # from scores to logits
_WORTH_TRYING = 0.7  # below this Dice the faults are not at the edge, and the network overfits


class EdgeNet(nn.Module):
    """A few convolutions that correct a look's scores from its pixels and their position."""

    def __init__(self, classes: int, volumes: bool) -> None:
        super().__init__()
        self.classes, self.volumes = classes, volumes
        layers: list[nn.Module] = []
        channels = 6 + 2 * classes
        for dilation, deep in ((1, True), (2, True), (4, False), (1, True), (1, False)):
            depth = 3 if deep and volumes else 1
            padding = (depth // 2, dilation, dilation)
            spread = (1, dilation, dilation)
            layers += [
                nn.Conv3d(channels, _WIDTH, (depth, 3, 3), 1, padding, spread),
                nn.LeakyReLU(0.1),
            ]
            nn.init.kaiming_normal_(layers[-2].weight, 0.1)  # type: ignore[arg-type]
            channels = _WIDTH
        self.body, self.out = nn.Sequential(*layers), nn.Conv3d(_WIDTH, classes, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)  # type: ignore[arg-type]

    def forward(self, inputs: Tensor) -> Tensor:
        """(N, scores + own scores + pixels + places, slices, h, w) to new scores."""
        features = self.body(inputs.contiguous(memory_format=torch.channels_last_3d))
        return (inputs[:, : self.classes] + self.out(features)) / 2

    def inputs(self, look: Look, places: Tensor, index: tuple[slice, ...]) -> Tensor:
        pixels = look.pixels.transpose(0, 1)
        every = (slice(None), *index)
        maps = torch.zeros(2, self.classes, *pixels[every].shape[1:])
        maps[:, list(look.classes)] = torch.stack([look.scores[every], look.own[every]])
        return torch.cat([*(2 * maps), pixels[every], places.transpose(0, 1)[every]])

    def refine(self, look: Look, places: Tensor) -> Look:
        chunks = []
        for z in range(0, len(places), 48):
            start = max(0, z - _REACH)
            inputs = self.inputs(look, places, (slice(start, z + 48 + _REACH),))
            chunks.append(self(inputs[None])[0, list(look.classes), z - start :][:, :48])
        return replace(look, scores=torch.cat(chunks, 1))


@dataclass(frozen=True, eq=False)
class Lesson:
    """A look at an example, made without that example, and the truth about it.

    `truth` and `known` are (classes, slices, r, r); `folds` has one entry for each slice.
    """

    look: Look
    places: Tensor
    truth: Tensor
    known: Tensor
    folds: Tensor

    @classmethod
    def of(cls, look: Look, scan: Scan, folds: Sequence[int]) -> "Lesson":
        box, side = look.box, look.pixels.shape[-1]
        declared = scan.declared()[list(look.classes), None, None, None]
        return cls(
            look,
            scan.places(box, side).cpu(),
            scan.masks(box, side, look.classes).transpose(0, 1).cpu(),
            scan.known(box, side).transpose(0, 1).cpu() * declared,
            torch.tensor(folds[box.index[0]]),
        )

    def only(self, folds: Tensor) -> "Lesson":
        return replace(self, known=self.known * torch.isin(self.folds, folds)[:, None, None])

    @cached_property
    def _interest(self) -> Tensor:
        """By the scores alone: to seek out their errors would teach the network to doubt them."""
        scores = self.look.scores.clamp(0, 1)
        return (self.known * (scores**2 * (1.2 - scores) + 0.002)).sum(0).flatten().cumsum(0)

    def spot(self, random: np.random.Generator) -> tuple[int, float, float]:
        """A place worth learning from: its slice, then its row and column from −1 to 1."""
        flat = int(torch.searchsorted(self._interest, random.random() * self._interest[-1]))
        z, y, x = np.unravel_index(flat, self.truth.shape[1:])
        return int(z), 2 * y / self.truth.shape[2] - 1, 2 * x / self.truth.shape[3] - 1

    @property
    def teaches(self) -> bool:
        return bool((self.truth * self.known).sum() > 0)


def fit_edges(
    lessons: list[Lesson], classes: int, volumes: bool, turns: Sequence[Turn], effort: float
) -> tuple[EdgeNet | None, float]:
    """Train a network, and keep it only if it helps on folds that it has not seen.

    Returns:
        The network, and the share of the error that it left on those folds.
    """
    lessons = [lesson for lesson in lessons if lesson.teaches]
    if not lessons:
        return None, 1.0
    folds = torch.cat(
        [one.folds[(one.truth * one.known).sum((0, 2, 3)) > 0] for one in lessons]
    ).unique()
    plain = [lesson.look for lesson in lessons]
    if len(folds) < 2 or 1 - _error(plain, lessons) < _WORTH_TRYING:
        return None, 1.0
    held = folds[1::3]
    seen = [
        one for lesson in lessons if (one := lesson.only(folds[~torch.isin(folds, held)])).teaches
    ]
    unseen = [lesson.only(held) for lesson in lessons]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = EdgeNet(classes, volumes)
    steps, random = round(effort * (400 if volumes else 240)), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 0.006, steps + 1, pct_start=0.15, cycle_momentum=False
    )

    def train(pupils: list[Lesson], count: int) -> None:
        for _ in range(count):
            with torch.enable_grad():
                inputs, truth, known = _batch(network, pupils, turns, random)
                loss = _loss((network(inputs) - 0.5) * _SHARPNESS, truth, known)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()

    def left() -> float:
        refined = [network.refine(one.look, one.places) for one in unseen]
        return _error(refined, unseen) / max(_error(plain, unseen), 1e-6)

    train(seen, steps // 3)
    share = left()
    import os

    if os.environ.get("DBG"):
        print("edge", round(1 - _error(plain, lessons), 3), round(share, 2), end=" ")
    if share > float(os.environ.get("GATE", 0.92)):
        return None, 1.0
    train(lessons, steps - steps // 3)
    return network.requires_grad_(False), share


def _batch(
    network: EdgeNet, lessons: list[Lesson], turns: Sequence[Turn], random: np.random.Generator
) -> list[Tensor]:
    """Patches from around the structures: turned, scaled, and with their brightness disturbed."""
    count, depth, side = SZ[0] if network.volumes else SZ[1]
    freely = any(turn.quarters % 2 for turn in turns)
    mirrors = (-1, 1) if any(turn.mirrored for turn in turns) else (1,)
    cells = torch.linspace(-1, 1, side)
    square = torch.stack(torch.meshgrid(cells, cells, indexing="xy"), -1)
    patches = []
    for i in random.integers(len(lessons), size=count):
        lesson = lessons[i]
        slices, detail = lesson.truth.shape[1:3]
        z, y, x = lesson.spot(random)
        z = int(np.clip(z - random.integers(depth), 0, max(0, slices - depth)))
        index = (slice(z, z + depth),)
        wanted = torch.zeros(2, network.classes, *lesson.truth[:, index[0]].shape[1:])
        wanted[:, list(lesson.look.classes)] = torch.stack(
            [lesson.truth[:, index[0]], lesson.known[:, index[0]]]
        )
        whole = torch.cat([network.inputs(lesson.look, lesson.places, index), *wanted])
        angle = random.uniform(-1, 1) * (np.pi if freely and random.random() < FREE[0] else 0.2)
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        stretch = np.exp(random.uniform(-0.15, 0.15) + random.uniform(-0.1, 0.1, 2)) * (
            random.choice(mirrors),
            1,
        )
        reach = side / detail
        centre = (np.array([x, y]) + random.uniform(-0.4, 0.4, 2) * reach).clip(
            0.7 * reach - 1, 1 - 0.7 * reach
        )
        grid = (
            square @ torch.tensor(reach * stretch[:, None] * rotation).float()
            + torch.tensor(centre).float()
        )
        patch = F.grid_sample(whole.flatten(0, 1)[None], grid[None], align_corners=False)[
            0
        ].unflatten(0, whole.shape[:2])
        k = network.classes
        patch[: 2 * k] *= random.uniform(0.85, 1.15)
        patch[2 * k : 2 * k + 3].mul_(random.uniform(0.75, 1.3)).add_(random.uniform(-0.3, 0.3))
        patches.append(F.pad(patch, (0, 0, 0, 0, 0, depth - patch.shape[1])))
    return list(
        torch.stack(patches).split([2 * network.classes + 6, network.classes, network.classes], 1)
    )


def _loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    entropy = F.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")
    overlap, total = (
        (known * one).sum((0, 2, 3, 4))
        for one in (logits.sigmoid() * truth, logits.sigmoid() + truth)
    )
    return entropy / known.sum().clamp(min=1) + (1 - (2 * overlap + 1) / (total + 1)).mean()


def _error(looks: list[Look], lessons: list[Lesson]) -> float:
    """One less the mean Dice, over the looks and classes that hold something."""
    scores = []
    for look, lesson in zip(looks, lessons, strict=True):
        found, truth = ((one > 0.5) * lesson.known for one in (look.scores, lesson.truth))
        dice = 2 * (found * truth).sum((1, 2, 3)) / (found + truth).sum((1, 2, 3))
        scores += dice[truth.sum((1, 2, 3)) > 0].tolist()
    return 1 - float(np.mean(scores)) if scores else 1.0

"""Train the edge network on the rehearsed examples, and keep it only where it helps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .edges import EdgeNet, cues
from .looks import Look
from .search import margin
from .views import Scan, Turn

_WORTH_TRYING = 0.7  # below this Dice the faults are not at the edge, and the network overfits
_NEARLY_RIGHT = 0.88
_GOOD_ENOUGH = 0.97


@dataclass(frozen=True, eq=False)
class Lesson:
    """A look at an example, made without that example, and the truth about it.

    `truth` and `known` are (classes, slices, r, r); `folds` has one entry for each slice.
    """

    look: Look
    cues: Tensor
    truth: Tensor
    known: Tensor
    folds: Tensor

    @classmethod
    def of(cls, look: Look, scan: Scan, folds: Sequence[int]) -> "Lesson":
        box, side = look.box, look.pixels.shape[-1]
        declared = scan.declared()[list(look.classes), None, None, None]
        return cls(
            look,
            cues(look, scan),
            scan.masks(box, side, look.classes).transpose(0, 1).cpu(),
            scan.known(box, side).transpose(0, 1).cpu() * declared,
            torch.tensor(folds[box.index[0]]),
        )

    def levelled(self, look: Look) -> "Lesson":
        """The same lesson for the look with its scores shifted."""
        self.cues[: len(look.classes)] = 2 * look.scores - 1
        return replace(self, look=look)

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
    lessons: list[Lesson],
    rivalry: Sequence[int],
    volumes: bool,
    turns: Sequence[Turn],
    effort: float,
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
    before = 1 - _error(plain, lessons, rivalry)
    if len(folds) < 2 or not _WORTH_TRYING < before < _GOOD_ENOUGH:
        return None, 1.0
    held = folds[1::3]
    seen = [
        one for lesson in lessons if (one := lesson.only(folds[~torch.isin(folds, held)])).teaches
    ]
    unseen = [lesson.only(held) for lesson in lessons]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = EdgeNet(rivalry, volumes)
    steps, random = round(effort * (720 if volumes else 480)), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, betas=(0.9, 0.95))

    def train(pupils: list[Lesson], count: int) -> None:
        for step in range(count):
            optimiser.param_groups[0]["lr"] = 0.005 * min(
                1, (step + 1) / 15, 2 * (1 - step / count)
            )
            with torch.enable_grad():
                inputs, truth, known = _batch(network, pupils, turns, random)
                loss = _loss(network(inputs), truth, known)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    def left() -> float:
        refined = [network.refine(one.look, one.cues) for one in unseen]
        return _error(refined, unseen, rivalry) / max(_error(plain, unseen, rivalry), 1e-6)

    train(seen, steps // 3)
    share = left()
    # A few pictures with faults away from the edge are the easiest to overfit. Elsewhere the
    # rest of the training makes up for a small loss now.
    if share > (1.1 if volumes or before > _NEARLY_RIGHT else 0.92):
        return None, 1.0
    train(lessons, steps - steps // 3)
    return network.requires_grad_(False), min(share, 1.0)


def _batch(
    network: EdgeNet, lessons: list[Lesson], turns: Sequence[Turn], random: np.random.Generator
) -> list[Tensor]:
    """Patches from around the structures: turned, scaled, and with their brightness disturbed."""
    count, depth, side = (3, 6, 32) if network.volumes else (4, 1, 48)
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
        whole = torch.cat([network.inputs(lesson.look.classes, lesson.cues[:, index[0]]), *wanted])
        angle = random.uniform(-1, 1) * (np.pi if freely and random.random() < 0.3 else 0.2)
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
        # One class's scores often leak into another's on a scan that differs from the examples.
        leak = torch.from_numpy(np.eye(k) + 0.15 * random.uniform(-1, 1, (k, k))).float()
        for maps in patch[: 2 * k].split(k):
            maps.copy_(torch.tensordot(leak, maps + 1, 1) - 1 + 0.1 * random.uniform(-1, 1))
        patch[3 * k : 3 * k + 3].mul_(1 + 0.2 * random.uniform(-1, 1)).add_(
            0.2 * random.uniform(-1, 1)
        )
        patches.append(F.pad(patch, (0, 0, 0, 0, 0, depth - patch.shape[1])))
    return list(
        torch.stack(patches).split([3 * network.classes + 7, network.classes, network.classes], 1)
    )


def _loss(chances: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    safe = 1e-5 + (1 - 2e-5) * chances
    entropy = F.binary_cross_entropy(safe, truth.clamp(0, 1), known, reduction="sum")
    overlap, total = ((known * one).sum((0, 2, 3, 4)) for one in (chances * truth, chances + truth))
    return entropy / known.sum().clamp(min=1) + (1 - (2 * overlap + 1) / (total + 1)).mean()


def _error(looks: list[Look], lessons: list[Lesson], rivalry: Sequence[int]) -> float:
    """One less the Dice over all the looks, averaged over the classes."""
    sums: dict[int, Tensor] = {}
    for look, lesson in zip(looks, lessons, strict=True):
        here = [rivalry[k] for k in look.classes]
        found = torch.stack([margin(look.scores, i, here) > 0 for i in range(len(here))])
        found, truth = found * lesson.known, (lesson.truth > 0.5) * lesson.known
        for k, a, b in zip(look.classes, found, truth, strict=True):
            if b.any():
                sums[k] = torch.stack([2 * (a * b).sum(), (a + b).sum()]) + sums.get(k, 0)
    return 1 - float(np.mean([both / total for both, total in sums.values()])) if sums else 1.0

"""From the closer looks to one class's outline: which parts to keep, and where to cut them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from .looks import Look
from .search import margin
from .survey import CONNECTED, IN_PLANE, Structure

Verifier = Callable[[Look, int, Tensor], Tensor]
"""The cycle scores of (C, r, r) candidate masks on one slice of a look."""

_KEPT, _KEPT_IF_SCATTERED = 0.72, 0.5  # of the best part's merit
_OFFSETS = torch.linspace(-0.24, 0.24, 7)
_VERIFIED = 4  # the strongest parts get a reverse pass each


@dataclass(frozen=True, eq=False)
class Piece:
    """What one look adds to an outline: positive `margin`, (slices, r, r), is inside."""

    look: Look
    margin: Tensor
    offset: float = 0.0
    kept: bool = True

    @property
    def mask(self) -> Tensor:
        return self.margin > 0


@dataclass(frozen=True, eq=False)
class Outline:
    """One class in one scan.

    Args:
        pieces: the strongest first.
        strength: how much the best part resembles the examples, by the forward passes alone.
        rival: the best part that was left out, as a share of the best that was kept.
    """

    pieces: list[Piece] = field(default_factory=list)
    strength: float = 0.0
    rival: float = 0.0


@dataclass(eq=False)
class _Part:
    look: Look
    labels: np.ndarray
    label: int
    strength: float
    merit: float


def decide(
    k: int,
    looks: Sequence[Look],
    structures: Sequence[Structure],
    *,
    verifier: Verifier | None,
    tune: bool,
    sure: float = np.inf,
) -> Outline:
    """Outline class `k`.

    Args:
        verifier: the reverse pass; without one, the forward passes decide alone.
        tune: whether to move each look's threshold.
        sure: a part of this strength is kept, however much stronger another is.
    """
    structure, layers = structures[k], [one.layer for one in structures]
    margins = {
        look: margin(look.scores, look.classes.index(k), [layers[j] for j in look.classes])
        for look in looks
        if k in look.classes
    }
    parts = [part for look, inside in margins.items() for part in _parts(look, k, inside)]
    if not parts:
        return Outline()
    parts.sort(key=lambda part: -part.merit)
    if verifier and not structure.scattered:
        _reweigh([part for part in parts if part.merit > 0.5 * parts[0].merit], verifier)
        parts.sort(key=lambda part: -part.merit)
    least = parts[0].merit * (_KEPT_IF_SCATTERED if structure.scattered else _KEPT)
    kept = [part for part in parts if part.merit >= least or part.strength >= sure]
    pieces = []
    for look in dict.fromkeys(part.look for part in kept):
        here = [part for part in kept if part.look is look]
        seeds = np.isin(here[0].labels, [part.label for part in here])
        alone = sum(layers[j] == layers[k] for j in look.classes) == 1
        offset = _offset(look, margins[look], seeds, verifier) if tune and alone else 0.0
        grown = touching(margins[look] + offset, seeds)
        if alone and not structure.hollow:
            holes = ndimage.binary_fill_holes(grown.numpy() > 0, IN_PLANE)
            grown = torch.where(torch.from_numpy(holes), grown.abs(), grown)
        pieces.append(Piece(look, grown, offset))
    rival = max((part.merit for part in set(parts) - set(kept)), default=0.0) / parts[0].merit
    return Outline(pieces, float(parts[0].strength), float(min(1.0, rival)))


def widest_slice(mask: Tensor | np.ndarray) -> int:
    return int(mask.sum((1, 2)).argmax())


def rim(masks: Tensor) -> Tensor:
    """(N, h, w) masks to the pixels on either side of their edges."""
    return dilated(masks) + dilated(-masks)


def dilated(masks: Tensor) -> Tensor:
    """(N, h, w) masks grown by a pixel. Shifts take a fraction of the time of max pooling."""
    wide = F.pad(masks, (1, 1, 1, 1), value=-torch.inf)
    rows = wide[:, :-2].maximum(wide[:, 1:-1]).maximum(wide[:, 2:])
    return rows[..., :-2].maximum(rows[..., 1:-1]).maximum(rows[..., 2:])


def steepness(maps: Tensor, masks: Tensor) -> Tensor:
    """How fast (C, h, w) maps change, on average, along each of (N, h, w) masks' edges."""
    slope, edges = torch.hypot(*torch.gradient(maps, dim=(1, 2))).mean(0), rim(masks)
    return (edges * slope).sum((1, 2)) / edges.sum((1, 2)).clamp(min=1)


def _parts(look: Look, k: int, inside: Tensor) -> list[_Part]:
    i = look.classes.index(k)
    labels, count = ndimage.label(inside.numpy() > 0, CONNECTED)
    flat = labels.ravel()
    cells = np.bincount(flat)[1:]
    coarse, close = (
        (np.bincount(flat, scores.numpy().ravel())[1:] / cells).clip(1e-3)
        for scores in (look.coarse[i], look.scores[i].clamp(max=1) * look.peaks[i])
    )
    strength = np.sqrt(coarse * close)
    merit = strength * (cells * look.box.size.prod() / labels.size) ** 0.1
    return [_Part(look, labels, j + 1, strength[j], merit[j]) for j in range(count)]


def _reweigh(parts: list[_Part], verifier: Verifier) -> None:
    """Lower the merit of those strong parts from which the examples are recovered less well."""
    if len(parts) < 2:
        return
    scores = []
    for part in parts[:_VERIFIED]:
        mask = torch.from_numpy(part.labels == part.label)
        z = widest_slice(mask)
        scores.append(max(1e-3, float(verifier(part.look, z, mask[[z]].float()))))
    scores += [float(np.mean(scores))] * (len(parts) - len(scores))
    for part, score in zip(parts, scores, strict=True):
        part.merit *= score / max(scores)


def _offset(look: Look, inside: Tensor, seeds: np.ndarray, verifier: Verifier | None) -> float:
    """The prompt: one number added to the look's scores, too little freedom to cheat with.

    It is the mean of a few offsets, each weighed by how sharp an edge it gives in the scores and
    in the pixels, and by its cycle score.
    """
    z = widest_slice(seeds)
    masks = torch.cat([touching(inside[[z]] + o, seeds[[z]]) > 0 for o in _OFFSETS]).float()
    smooth = F.avg_pool2d(look.pixels[z], 3, 1, 1, count_include_pad=False)
    evidence = [(10, steepness(inside[[z]], masks)), (5, steepness(smooth, masks))]
    if verifier:
        evidence.append((25, verifier(look, z, masks)))
    belief = -((_OFFSETS / 0.12) ** 2) / 2
    for power, values in evidence:
        belief = belief + power * values.clamp(min=1e-3).log()
    return float(belief.softmax(0) @ _OFFSETS)


def touching(inside: Tensor, seeds: np.ndarray) -> Tensor:
    """The margin, with every part that touches no seed turned to background."""
    labels, _ = ndimage.label(inside.numpy() > 0, CONNECTED)
    wanted = torch.from_numpy(np.isin(labels, np.unique(labels[seeds])))
    return torch.where(wanted, inside, -inside.abs())

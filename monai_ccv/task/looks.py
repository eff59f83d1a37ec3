"""The second pass: a closer look at each find, in which the structure fills the view."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .search import Search, Site, relative
from .views import Box, Scan, resize

_CONTEXT = 0.45  # the first pass saw the surroundings, and has this much of a say
_FAINTEST = 0.6  # of the strongest class in a look
_MOST_SLICES = 40  # a deeper look skips slices, and interpolates between them


@dataclass(frozen=True, eq=False)
class Look:
    """One box, resampled to (slices, r, r). Maps have one row for each of `classes`.

    Args:
        pixels: (slices, 3, r, r), standardised.
        coarse: the first pass's scores.
        own: each patch's own score, from 0 at the background to 1 at the peak.
        shared: the same, averaged among like patches and with the first pass.
        scores: the best that is known so far, on the same scale; above 0.5 is inside.
        peaks: how high each class's peak was before scaling.
    """

    box: Box
    classes: tuple[int, ...]
    pixels: Tensor
    coarse: Tensor
    own: Tensor
    shared: Tensor
    scores: Tensor
    peaks: tuple[float, ...]

    @classmethod
    def at(
        cls, site: Site, scan: Scan, search: Search, score: Callable[[Box], Tensor], side: int
    ) -> "Look":
        """`score` gives a head's (2, K, h, w) for a box on one slice."""
        box, classes = site
        slices = seen_slices(box)
        maps = torch.stack([score(box.at(z))[:, list(classes)].cpu() for z in slices], 2)
        size = (int(box.size[0]), *maps.shape[3:])
        maps = _blend_slices(
            F.interpolate(maps, size, mode="trilinear", align_corners=True), box, scan
        )
        (own, _), (shared, peaks) = (_scaled(resize(m, side, "bicubic")) for m in maps)
        coarse = search.within(box, classes, side)
        shared = shared.lerp(_scaled(coarse)[0], _CONTEXT)
        pixels = scan.pixels(box, side).cpu()
        spread, mean = torch.std_mean(pixels, (0, 2, 3), keepdim=True)
        return cls(
            box,
            classes,
            pixels=(pixels - mean) / spread.mean().clamp(min=0.01),
            coarse=coarse,
            own=own,
            shared=shared,
            scores=shared,
            peaks=peaks,
        )


def _scaled(maps: Tensor) -> tuple[Tensor, tuple[float, ...]]:
    """Each class up to its own peak, but a faint one is not raised to swamp its neighbours."""
    scores, peaks = zip(*map(relative, maps), strict=True)
    scales = [max(peak, _FAINTEST * max(peaks)) for peak in peaks]
    shrink = torch.tensor(peaks) / torch.tensor(scales)
    return torch.stack(scores) * shrink[:, None, None, None], tuple(scales)


def seen_slices(box: Box) -> list[int]:
    count = min(int(box.size[0]), _MOST_SLICES)
    return torch.linspace(box.start[0], box.stop[0] - 1, count).round().int().tolist()


def _blend_slices(maps: Tensor, box: Box, scan: Scan) -> Tensor:
    """Average with the neighbouring slices, as far as they are nearer than a patch is wide."""
    patch = box.size[2] * scan.layout.spacing[2] / maps.shape[-1]
    share = 0.25 * min(1.0, patch / scan.layout.spacing[0]) ** 2
    padded = F.pad(maps, (0, 0, 0, 0, 1, 1), mode="replicate")
    return (1 - 2 * share) * maps + share * (padded[:, :, 2:] + padded[:, :, :-2])

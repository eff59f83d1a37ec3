"""How a model is shown a scan, and how its answers are read. Training fits this."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from torch import Tensor
from torch.nn import functional

from ..task.geometry import Layout
from ..task.intensity import Intensity
from ..task.views import resize


@dataclass(frozen=True)
class Reading:
    """What is fitted to the data, beside the weights.

    Args:
        mirror: whether left and right are alike, so that a mirrored view may also be asked.
        exclusive: sets of class names whose masks never overlapped.
        thresholds: by class name, the score from which it counts as found; 0.5 if not listed.
    """

    intensity: Intensity = field(default_factory=Intensity)
    mirror: bool = False
    exclusive: tuple[tuple[str, ...], ...] = ()
    thresholds: dict[str, float] = field(default_factory=dict)

    def threshold(self, name: str) -> float:
        return self.thresholds.get(name, 0.5)


def slices_of(image: Tensor, intensity: Intensity) -> Iterator[Tensor]:
    """A scan's upright slices, each (3, H, W) in [0, 1]. More channels are averaged into three."""
    for plane in Layout.of(image).to_slices(intensity(image)):
        if len(plane) in (1, 3):
            yield plane.expand(3, -1, -1)
        else:
            yield functional.adaptive_avg_pool3d(plane[None], (3, None, None))[0]


def rescale(planes: Tensor, size: tuple[int, ...]) -> Tensor:
    """(C, H, W) at another size, without aliasing."""
    return resize(planes[None].float(), size)[0]

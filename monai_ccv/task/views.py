"""Boxes in a scan, and the square pictures that a backbone sees of them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..context.annotation import Annotation
from ..errors import InputError
from .geometry import Layout
from .intensity import Intensity


@dataclass(frozen=True)
class Box:
    """Voxels from `start` up to `stop`, as (slice, row, column)."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, index: Sequence[slice]) -> "Box":
        return cls(tuple(one.start for one in index), tuple(one.stop for one in index))

    @classmethod
    def around(cls, centre: Iterable[float], size: Iterable[float], shape: Sequence[int]) -> "Box":
        """A box of this size, moved and cut so that it lies within `shape`."""
        sides = np.clip(np.round(list(size)), 1, shape).astype(int)
        start = np.clip(np.round(np.array(list(centre)) - sides / 2), 0, shape - sides).astype(int)
        return cls(tuple(start.tolist()), tuple((start + sides).tolist()))

    @property
    def index(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))

    @property
    def size(self) -> np.ndarray:
        return np.subtract(self.stop, self.start)

    @property
    def centre(self) -> np.ndarray:
        return np.add(self.start, self.stop) / 2

    def __or__(self, other: "Box") -> "Box":
        start, stop = map(min, self.start, other.start), map(max, self.stop, other.stop)
        return Box(tuple(start), tuple(stop))

    def at(self, slice_index: int) -> "Box":
        """The same rows and columns on one slice."""
        return Box((slice_index, *self.start[1:]), (slice_index + 1, *self.stop[1:]))


@dataclass(frozen=True)
class Turn:
    """Another way to show the same square picture."""

    quarters: int = 0
    mirrored: bool = False
    shrunk: bool = False

    def __call__(self, pictures: Tensor, padding: str = "constant") -> Tensor:
        if self.shrunk:
            side = pictures.shape[-1]
            near, far = side // 7, 2 * (side // 7)
            small = resize(pictures, side - near - far)
            pictures = F.pad(small, (far, near, near, far), mode=padding)
        pictures = pictures.rot90(self.quarters, (-2, -1))
        return pictures.flip(-1) if self.mirrored else pictures


def resize(pictures: Tensor, size: int | Sequence[int], mode: str = "bilinear") -> Tensor:
    """(N, C, H, W) to another size, averaging where it shrinks."""
    size = (size, size) if isinstance(size, int) else tuple(map(int, size))
    if pictures.shape[-2:] == size:
        return pictures
    shrinks = pictures.shape[-1] > size[-1] or pictures.shape[-2] > size[-2]
    return F.interpolate(pictures, size, mode=mode, antialias=shrinks)


@dataclass(frozen=True)
class Framing:
    """How a task turns every scan into slices.

    Args:
        values: the label values, in the order of axis K.
        across: the patient axis that volumes are sliced across; None if the examples are pictures.
        channels: how many the examples have.
        extent: the width of a typical example, in the units of `Scan.unit`.
    """

    values: tuple[int, ...]
    intensity: Intensity
    across: int | None
    channels: int
    extent: float = 1.0


class Scan:
    """A (C, *spatial) image as upright, windowed slices, with whatever is known of its classes.

    Attributes:
        unit: a voxel's sides. They are in mm where both the scan and the examples are volumes.
            A picture has no scale, so it is taken to be as wide as a typical example.
    """

    def __init__(
        self,
        image: Tensor,
        annotation: Annotation | None = None,
        *,
        framing: Framing,
        device: torch.device,
        name: str = "The scan",
    ) -> None:
        if len(image) != framing.channels and not (
            image.ndim == 3 and {len(image), framing.channels} <= {1, 3}
        ):
            raise InputError(
                f"{name} has {len(image)} channels and the examples have {framing.channels}; "
                "give every scan the same channels, first in its shape."
            )
        self.layout, self.values, self.device = (
            Layout.of(image, framing.across),
            framing.values,
            device,
        )
        self._slices = self.layout.to_slices(image).detach()
        self._intensity = framing.intensity
        self._last_view: tuple[tuple[Box, int], Tensor] | None = None
        self.shape = (len(self._slices), *self._slices.shape[2:])
        self.annotation = annotation and self.upright(annotation)
        self.unit = np.array(self.layout.spacing)
        if framing.across is None or self.layout.across is None:
            self.unit *= framing.extent / np.prod(self.shape[1:] * self.unit[1:]) ** 0.5
            self.unit[0] = 1.0

    @cached_property
    def digest(self) -> str:
        """The same for the same scan, however it was stored."""
        digest = hashlib.sha256(repr((self._slices.shape, self.layout.spacing)).encode())
        for one in self._slices:
            digest.update(one.to("cpu", torch.float32).contiguous().numpy())
        return digest.hexdigest()

    @cached_property
    def _window(self) -> Tensor:
        windows = self._intensity.windows(self._slices, colour=self.layout.across is None)
        return torch.tensor(windows, device=self.device).T[..., None, None]

    def upright(self, annotation: Annotation) -> Annotation:
        """An annotation of the image, on these slices. Its weight still broadcasts."""
        layers = self.layout.to_slices(annotation.layers.cpu()).transpose(0, 1)
        weight = annotation.weight
        if weight is not None:
            weight = self.layout.to_slices(weight.cpu()[None] > 0)[:, 0]
        return Annotation(layers, weight, annotation.undeclared)

    def _crop(self, box: Box) -> Tensor:
        depth, rows, columns = box.index
        return self._slices[depth, :, rows, columns]

    def grey(self, box: Box) -> np.ndarray:
        """The box's own voxels, averaged over the channels."""
        return self._crop(box).float().mean(1).cpu().numpy()

    def pixels(self, box: Box, side: int) -> Tensor:
        """(slices, 3, side, side) in [0, 1]."""
        if self._last_view is None or self._last_view[0] != (box, side):
            planes = []
            for one in self._crop(box):
                for plane, low, high in zip(one, *self._window, strict=True):  # to spare memory
                    plane = (plane.to(self.device) - low).div_(high - low).float()
                    plane = plane.nan_to_num_(0).clamp_(0, 1).contiguous()
                    planes.append(resize(plane[None, None], side, "bicubic").clamp_(0, 1))
            self._last_view = (box, side), torch.cat(planes).view(box.size[0], -1, side, side)
        stack = self._last_view[1]
        if stack.shape[1] in (1, 3):
            return stack.expand(-1, 3, -1, -1)
        return F.adaptive_avg_pool3d(stack, (3, side, side))

    def masks(self, box: Box, side: int, classes: Iterable[int] | None = None) -> Tensor:
        """(slices, classes, side, side): how much of each pixel each class covers."""
        assert self.annotation is not None
        inside = Annotation(self.annotation.layers[(slice(None), *box.index)])
        values = self.values if classes is None else [self.values[k] for k in classes]
        masks = [
            torch.cat([resize(part.float(), side) for part in inside.mask(v)[:, None].split(16)])
            for v in values
        ]
        return torch.cat(masks, 1).to(self.device)

    def known(self, box: Box, side: int) -> Tensor:
        """(slices, 1, side, side): how much of each pixel the annotation speaks for."""
        assert self.annotation is not None
        if self.annotation.weight is None:
            return torch.ones(box.size[0], 1, side, side, device=self.device)
        weight = self.annotation.weight.expand(self.shape)[box.index]
        return resize(weight[:, None].float(), side).to(self.device)

    def declared(self) -> Tensor:
        """(K,) bool: the classes that the annotation speaks for."""
        assert self.annotation is not None
        return torch.tensor([value not in self.annotation.undeclared for value in self.values])

    def places(self, box: Box, side: int) -> Tensor:
        """(slices, 3, side, side): where each pixel lies in the scan, from −1 to 1."""
        axes = [
            (start + (torch.arange(count) + 0.5) * size / count) / whole * 2 - 1
            for start, size, whole, count in zip(
                box.start, box.size, self.shape, (box.size[0], side, side), strict=True
            )
        ]
        return torch.stack(torch.meshgrid(*axes, indexing="ij"), 1).float().to(self.device)

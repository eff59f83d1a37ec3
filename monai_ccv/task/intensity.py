"""Intensities to [0, 1], from the voxels alone: files often do not name their modality."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from monai.data import MetaTensor
from scipy import ndimage
from torch import Tensor

from ..context.annotation import Annotation
from .geometry import Layout

_SAMPLE = 1_000_000  # voxels that a percentile is taken from
_NARROWEST_HU = 350.0  # a tighter window shows mostly noise
_WHOLE_BODY_HU = (-500.0, 700.0)


@dataclass(frozen=True)
class Intensity:
    """A window. CT gets one in Hounsfield units; any other scan is scaled by its own range.

    Args:
        hounsfield: the CT window; None for the unfitted default.
        headroom: how far above a scan's 99.5th percentile the window reaches, as a multiple of
            its range. It keeps a hot spot in PET from saturating.
    """

    hounsfield: tuple[float, float] | None = None
    headroom: float = 1.0

    @classmethod
    def fit(cls, examples: Iterable[tuple[Tensor, Annotation]]) -> "Intensity":
        """Choose the window that shows the outlined structures against their surroundings."""
        windows, peaks = [], []
        for image, annotation in examples:
            layout = Layout.of(image)
            slices = layout.to_slices(image)[:, 0].cpu().numpy()
            inside = layout.to_slices(annotation.layers).any(1).bool().cpu().numpy()
            if not inside.any():
                continue
            sample, target = _sample(slices), _finite(slices[inside])
            if _is_ct(sample):
                around = _sample(slices[ndimage.find_objects(inside.view(np.uint8))[0]])
                ends = [*np.percentile(target, [1, 99]), *np.percentile(around, [10, 90])]
                windows.append((min(ends), max(ends)))
            else:
                low, high = _range(sample)
                peaks.append((np.percentile(target, 90) - low) / (high - low))
        window = None
        if windows:
            low, high = np.median(windows, axis=0)
            reach = max(_NARROWEST_HU, 1.3 * (high - low)) / 2
            window = (float((low + high) / 2 - reach), float((low + high) / 2 + reach))
        return cls(window, max(1.0, float(np.median(peaks))) if peaks else 1.0)

    def __call__(self, image: Tensor) -> Tensor:
        """(C, *spatial) to the same shape in [0, 1], as a plain tensor."""
        data = image.as_tensor() if isinstance(image, MetaTensor) else image
        slices = Layout.of(image).to_slices(image)
        windows = torch.tensor(self.windows(slices, colour=image.ndim == 3), device=image.device)
        low, high = windows.T.reshape(2, -1, *[1] * (image.ndim - 1))
        return (data - low).div_(high - low).nan_to_num_(0).clamp_(0, 1).float()

    def windows(self, upright: Tensor, *, colour: bool) -> list[tuple[float, float]]:
        """Each channel's (low, high) in (slices, C, H, W). With `colour`, three share one."""
        slices = upright.detach().cpu().numpy()
        if colour and slices.shape[1] == 3:
            colours = np.ascontiguousarray(_thinned(slices[0]))
            return [self._window(_finite(colours.mean(0)), _finite(colours.max(0)))] * 3
        samples = [_sample(slices[:, channel]) for channel in range(slices.shape[1])]
        return [self._window(sample, sample) for sample in samples]

    def _window(self, grey: np.ndarray, brightest: np.ndarray) -> tuple[float, float]:
        if _is_ct(grey):
            return self.hounsfield or _WHOLE_BODY_HU
        low, high = _range(grey)[0], _range(brightest)[1]
        return low, low + (high - low) * self.headroom


def _finite(values: np.ndarray) -> np.ndarray:
    values = values[np.isfinite(values)]
    return values if values.size else np.zeros(1, np.float32)


def _thinned(slices: np.ndarray) -> np.ndarray:
    step = max(1, round((slices.size / _SAMPLE) ** 0.5))
    return slices[..., ::step, ::step]


def _sample(slices: np.ndarray) -> np.ndarray:
    return _finite(_thinned(slices))


def _range(sample: np.ndarray) -> tuple[float, float]:
    for low, high in (np.percentile(sample, [0.5, 99.5]), (sample.min(), sample.max())):
        if high > low:
            return float(low), float(high)
    return float(sample[0]), float(sample[0]) + 1


def _is_ct(sample: np.ndarray) -> bool:
    """CT has air near −1000 and soft tissue near 0; other signed scans have no such pair."""
    air = ((sample > -1100) & (sample < -700)).mean()
    between = ((sample > -600) & (sample < -200)).mean()
    tissue = ((sample > -200) & (sample < 200)).mean()
    return bool(air > 0.005 and tissue > 0.02 and air > between / 2)

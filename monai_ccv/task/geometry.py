"""A scan as a stack of upright slices, whatever order its voxels were stored in."""

from dataclasses import dataclass

import numpy as np
import torch
from monai.data import MetaTensor
from nibabel.orientations import io_orientation
from scipy.spatial.transform import Rotation
from torch import Tensor

# Patient axes (0 right, 1 front, 2 head) as (slices, rows, columns), by the axis sliced across.
_PLANES = {0: (0, 2, 1), 1: (1, 2, 0), 2: (2, 1, 0)}
# An axis at exactly 45° would otherwise be named by storage order.
_TIE_BREAK = Rotation.from_rotvec([0.003, 0.005, 0.007]).as_matrix()
_EQUALLY_THICK = 0.95


@dataclass(frozen=True)
class Layout:
    """How a scan's axes map to (slices, rows, columns), as a radiologist would hang them.

    Args:
        order: the scan's spatial axis behind each output axis; two of them for a picture.
        flipped: the scan's spatial axes that run backwards.
        spacing: of (slices, rows, columns), in mm where that is known.
        across: the patient axis that is sliced across; None for a picture.
    """

    order: tuple[int, ...]
    flipped: tuple[int, ...] = ()
    spacing: tuple[float, float, float] = (1.0, 1.0, 1.0)
    across: int | None = None

    @classmethod
    def of(cls, image: Tensor, across: int | None = None) -> "Layout":
        """Lay out (C, *spatial). A volume is cut across its thickest axis, unless told."""
        if image.ndim == 3:
            # MONAI's own picture reader, which alone records these keys, gives (C, W, H).
            sideways = {"format", "width", "height"} <= set(getattr(image, "meta", ()))
            stored = tuple(image.shape[1:])
            if sideways and stored == (image.meta["width"], image.meta["height"]):  # type: ignore[attr-defined]
                return cls(order=(1, 0))
            return cls(order=(0, 1))
        affine = image.affine.cpu().numpy() if isinstance(image, MetaTensor) else np.eye(4)
        nudged = np.eye(4)
        nudged[:3, :3] = _TIE_BREAK @ affine[:3, :3]
        patient_axis, direction = io_orientation(nudged).T
        stored_axis = np.argsort(patient_axis)
        # Rounded, as formats keep different numbers of digits.
        mm = [float(f"{np.linalg.norm(affine[:3, axis]):.4g}") for axis in stored_axis]
        if across is None:
            flat = [axis for axis in range(3) if image.shape[1 + stored_axis[axis]] == 1]
            across = max(flat or [a for a in range(3) if mm[a] >= _EQUALLY_THICK * max(mm)])
        slices, rows, columns = _PLANES[across]
        wanted = {slices: 1, rows: -1, columns: -1}
        return cls(
            order=tuple(int(stored_axis[axis]) for axis in (slices, rows, columns)),
            flipped=tuple(a for a in range(3) if direction[a] != wanted[int(patient_axis[a])]),
            spacing=(mm[slices], mm[rows], mm[columns]),
            across=across,
        )

    def to_slices(self, data: Tensor) -> Tensor:
        """(C, *spatial) to (slices, C, H, W). A picture is one slice."""
        data = data.as_tensor() if isinstance(data, MetaTensor) else data
        if self.flipped:
            data = torch.flip(data, [1 + axis for axis in self.flipped])
        data = data.permute(0, *(1 + axis for axis in self.order))
        return data[None] if self.across is None else data.transpose(0, 1)

    def from_slices(self, slices: Tensor) -> Tensor:
        """The inverse of `to_slices`."""
        data = slices[0] if self.across is None else slices.transpose(0, 1)
        data = data.permute(0, *(1 + np.argsort(self.order)).tolist())
        return torch.flip(data, [1 + axis for axis in self.flipped]) if self.flipped else data

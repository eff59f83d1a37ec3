"""Where a scan's voxels lie."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from monai.data import MetaTensor
from nibabel.affines import apply_affine, voxel_sizes
from torch import Tensor

from ..errors import InputError

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Turns DICOM's and ITK's patient axes into RAS, and back."""
ROWS_FIRST = np.eye(4)[:, [1, 0, 2, 3]]
"""Turns a picture's (row, column) into the (column, row) of volume formats, and back."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxels of a picture, (H, W), or of a volume, (I, J, K).

    Args:
        affine: from voxel to RAS mm. A picture lies where ITK puts it, unless DICOM says where.
        measured: whether the spacing is known.
        placed: whether the position and direction are known.
        rival: where some other tools put it: a NIfTI qform that the sform overrules.
    """

    shape: tuple[int, ...]
    affine: np.ndarray = field(default_factory=lambda: LPS @ ROWS_FIRST)
    measured: bool = False
    placed: bool = False
    rival: np.ndarray | None = None

    @classmethod
    def of(cls, image: Tensor) -> "Grid":
        """The grid of a (C, *spatial) scan."""
        shape = tuple(image.shape[1:])
        if not isinstance(image, MetaTensor):
            return cls(shape) if len(shape) == 2 else cls(shape, np.eye(4))
        affine = image.affine.cpu().numpy()
        if affine.shape != (4, 4):
            return cls(shape)
        solid = len(shape) == 3
        measured, placed = (bool(image.meta.get(key, solid)) for key in ("measured", "placed"))
        return cls(shape, affine, measured, placed)

    @property
    def solid_shape(self) -> tuple[int, ...]:
        return (*self.shape, 1)[:3]

    @property
    def spacing(self) -> np.ndarray:
        return np.asarray(voxel_sizes(self.affine))

    def corners(self) -> np.ndarray:
        return np.array(list(itertools.product(*[(0, n - 1) for n in self.solid_shape])))

    def same_as(self, other: "Grid") -> bool:
        """Whether every voxel lies within a tenth of a voxel of its twin."""
        moved = apply_affine(np.linalg.inv(other.affine) @ self.affine, self.corners())
        return self.shape == other.shape and bool(np.abs(moved - self.corners()).max() < 0.1)

    def as_volume(self, layers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(L, I, J, K) layers and their affine, as volume formats store them."""
        if len(self.shape) == 3:
            return layers, self.affine
        return layers.transpose(0, 2, 1)[..., None], self.affine @ ROWS_FIRST


def checked_affine(affine: np.ndarray, path: object) -> np.ndarray:
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(
            f"{path} has no usable spacing or direction in its header; export it again."
        )
    return affine

"""How large a class is."""

import numpy as np
from torch import Tensor

from ..context.annotation import Annotation
from .grid import Grid


def measure(annotation: Annotation, value: int, image: Tensor) -> tuple[float, str]:
    """A class's whole size and its unit: `mL` or `mm²` if the spacing is known, else `pixels`."""
    count, grid = int(annotation.mask(value).count_nonzero()), Grid.of(image)
    if not grid.measured:
        return float(count), "pixels"
    if len(grid.shape) == 2:
        return count * float(np.linalg.norm(np.cross(*grid.affine[:3, :2].T))), "mm²"
    return count * abs(float(np.linalg.det(grid.affine[:3, :3]))) / 1000, "mL"

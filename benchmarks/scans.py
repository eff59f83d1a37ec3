"""The public tasks as tensors, for the benchmarks that call the inferer."""

from episodes import SHARED
from torch import Tensor

from monai_ccv import CycleContextInferer, Examples, io

Pair = tuple[Tensor, Tensor]


def pairs(task: str, split: str, start: int = 0, stop: int | None = None) -> list[Pair]:
    """Each scan with its label map."""
    images, masks = (
        sorted((SHARED / "data" / task / split / kind).iterdir()) for kind in ("images", "masks")
    )
    scans = map(io.read_image, images[start:stop])
    return [
        (scan, io.read_mask(mask, image=scan).layers[0])
        for scan, mask in zip(scans, masks[start:stop], strict=True)
    ]


def taught(examples: list[Pair], *, sparse: bool = False) -> CycleContextInferer:
    images, masks = zip(*examples, strict=True)
    return CycleContextInferer(Examples.from_tensors(images, masks, sparse=sparse))

"""One class of one mask, against the known one."""

from collections.abc import Sequence
from typing import Any

from monai.metrics import compute_dice, compute_hausdorff_distance, compute_surface_dice
from monai.transforms.utils import generate_spatial_bounding_box
from torch import Tensor

METRICS = {"dice": "Dice", "surface_dice": "surface Dice", "hd95": "HD95"}
"""Each column's name, and its title."""


def compare(
    found: Tensor,
    truth: Tensor,
    *,
    spacing: Sequence[float],
    tolerance: float,
    known: Tensor | None = None,
) -> dict[str, float | None]:
    """Dice, surface Dice and the 95th percentile of the Hausdorff distance.

    Two empty masks agree fully. If only one is empty, both Dices are 0 and there is no distance.

    Args:
        found: bool, (*spatial), like `truth`.
        spacing: of the voxels, in the unit of `tolerance` and of the distance.
        tolerance: how far apart two surfaces may lie and still count as one.
        known: where `truth` can be trusted, if not everywhere. It then has no surface to measure.
    """
    if known is not None:
        inside = known > 0
        scores = compare(found & inside, truth & inside, spacing=spacing, tolerance=tolerance)
        return scores | {"surface_dice": None, "hd95": None}
    if not (found.any() and truth.any()):
        agree = found.any() == truth.any()
        return {"dice": float(agree), "surface_dice": float(agree), "hd95": 0.0 if agree else None}
    box = tuple(map(slice, *generate_spatial_bounding_box((found | truth)[None])))
    ours, theirs = found[box][None, None], truth[box][None, None]
    both: dict[str, Any] = {"include_background": True, "spacing": list(map(float, spacing))}
    return {
        "dice": float(compute_dice(ours, theirs)),
        "surface_dice": float(compute_surface_dice(ours, theirs, [tolerance], **both)),
        "hd95": float(compute_hausdorff_distance(ours, theirs, percentile=95, **both)),
    }

"""What the product says about one scan."""

from dataclasses import dataclass

from torch import Tensor

from .context.annotation import Annotation


@dataclass(frozen=True)
class Rating:
    """How far one class's mask can be trusted. Figures run from 0 to 1; None means unknown.

    Args:
        value: the class's label value.
        estimated_dice: the Dice to expect against a careful outline.
        estimated_dice_low: a 90% lower bound on that Dice.
        cycle_score: how well the examples are recovered from this mask.
        reasons: plain sentences on why a person should look. Empty when there is no need.
    """

    value: int
    estimated_dice: float | None
    estimated_dice_low: float | None
    cycle_score: float | None
    reasons: tuple[str, ...] = ()

    @property
    def review(self) -> bool:
        return bool(self.reasons)


@dataclass(frozen=True, eq=False)
class Result:
    """One scan's mask and ratings.

    Args:
        mask: on the scan's own grid, with the examples' label values.
        ratings: one per class, in the label table's order.
        scores: (K, slices, h, w) at the working resolution; above 0.5 is inside.
        prompt: what the cycle learned for this scan, if it ran.
        embedding: a unit vector that lies close to those of scans with similar finds.
    """

    mask: Annotation
    ratings: tuple[Rating, ...]
    scores: Tensor | None = None
    prompt: Tensor | None = None
    embedding: Tensor | None = None


@dataclass(frozen=True)
class ExampleCheck:
    """One example, outlined from the others and compared with its own mask.

    Args:
        name: the example's name.
        dice: by label value; empty where there is nothing else to outline it from.
        suspicion: from 0 to 1; the highest is the likeliest to be mislabelled.
        reasons: plain sentences on why it looks mislabelled. Empty when it does not.
    """

    name: str
    dice: dict[int, float]
    suspicion: float
    reasons: tuple[str, ...] = ()

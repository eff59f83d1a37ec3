"""The loop's constants, and the paper's ablations as changes to them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are the published loop.

    Args:
        threshold: stop once the cycle score is above this.
        max_steps: stop after this many updates.
        learning_rate: Adam's rate. None takes the backbone's own.
        tune: what is updated: a prompt on the query's "pixels", "border" or "scores", or a copy
            of the whole "model".
        objective: raise the "cycle" score, or lower the first pass's "entropy", with no cycle.
        gradient: the passes that the gradient flows through. Both always see the prompt.
        mask: whether the reverse pass is shown "soft" scores or a "hard" mask.
        keep: return the "last" step, or the one with the "best" cycle score.
    """

    threshold: float = 0.9
    max_steps: int = 20
    learning_rate: float | None = None
    tune: Literal["pixels", "border", "scores", "model"] = "pixels"
    objective: Literal["cycle", "entropy"] = "cycle"
    gradient: Literal["both", "first", "second"] = "both"
    mask: Literal["soft", "hard"] = "soft"
    keep: Literal["last", "best"] = "last"


PAPER = Settings()

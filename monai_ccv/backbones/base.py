"""The one interface behind which every in-context model sits."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn


class Backbone(nn.Module, ABC):
    """A frozen in-context model. It is differentiable, and keeps no state about a task.

    The forward pass is `predict(encode(query), condition(encode(examples), masks))`. The reverse
    pass is the same calls with the roles swapped.

    Attributes:
        side: pictures reach `encode` as squares of this many pixels.
        context_size: the most pictures that `condition` should get; None if there is no limit.
        prompts: where a prompt may act, out of "pixels" and "scores".
        learning_rate: Adam's rate for a prompt on the pixels.
    """

    side: int
    context_size: int | None = None
    prompts: frozenset[str] = frozenset({"pixels", "scores"})
    learning_rate: float = 0.01

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes whenever the weights, or a setting that affects the scores, do."""

    @abstractmethod
    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, side, side) in [0, 1] to (N, ...). Each picture's code depends on it alone."""

    @abstractmethod
    def condition(self, encoded: Tensor, masks: Tensor, weights: Tensor | None = None) -> Any:
        """Make a context from N encoded examples.

        Args:
            encoded: from `encode`.
            masks: (N, K, side, side), from 0 to 1. Classes may overlap.
            weights: broadcasts to `masks`; 0 where the mask is unknown.
        """

    @abstractmethod
    def predict(self, encoded: Tensor, context: Any) -> Tensor:
        """Scores for M encoded queries: (M, K, h, w), from 0 to 1, where above 0.5 is inside.

        h and w are the model's own, and at most `side`.
        """

"""`--cycle paper`: the published loop, run on each view of each closer look."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..cycle.loop import optimise
from .heads import stack
from .outliner import Viewing
from .views import Box


class PromptedViewing(Viewing):
    """Scores each view with the pixel prompt that the loop learned for it."""

    @cached_property
    def prompts(self) -> list[Tensor]:
        return []

    @cached_property
    def _examples(self) -> tuple[Tensor, Tensor, Tensor, Any]:
        backbone = self.encoder.backbone
        by_rank = sorted(
            (rank, k)
            for k, some in enumerate(self.outliner.references)
            for rank in range(len(some))
        )
        samples = list(dict.fromkeys(self.outliner.references[k][rank] for rank, k in by_rank))
        examples = stack(samples[: backbone.context_size or 8], self.encoder.look_side)
        return *examples, backbone.condition(*examples)

    def score(self, box: Box) -> Tensor:
        backbone, pixels = self.encoder.backbone, self.scan.pixels(box, self.encoder.look_side)
        prompt = optimise(backbone, pixels, *self._examples).prompt
        self.prompts.append(prompt.cpu())
        return self.outliner.look_head.scores(backbone, self.encoder(pixels + prompt))

    def prompt(self, outlines: Any) -> Tensor | None:
        return torch.cat(self.prompts) if self.prompts else None

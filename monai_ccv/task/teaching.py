"""Choose views of the examples, and fit a head to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F

from .encoder import Encoder
from .heads import ContextHead, Head, RidgeHead, Sample
from .search import Site
from .survey import Survey, labelled_slices, true_parts
from .views import Box, Scan, Turn, resize

_VIEWS = 32  # of all the examples together, unless that leaves too few for each
_TURNS = (
    Turn(quarters=1),
    Turn(mirrored=True),
    Turn(quarters=2),
    Turn(quarters=3, mirrored=True),
    Turn(quarters=3),
    Turn(quarters=2, mirrored=True),
)


def turns_for(encoder: Encoder, examples: int) -> Sequence[Turn]:
    """The fewer the examples that hold a structure, the more ways in which each is shown."""
    if not encoder.linear or examples > 24:
        return ()
    count = 6 if examples <= 2 else 4 if examples <= 8 else 2 if examples <= 12 else 1
    return _TURNS[: max(1, count // 3) if encoder.fast else count]


def quota(examples: int) -> int:
    """How many views of one example's structure to take, and as many of its background."""
    return max(3, _VIEWS // examples)


def spread(boxes: Sequence[Box], count: int, phase: float = 0.5) -> list[Box]:
    """At most `count` of the boxes, evenly spaced."""
    count = min(count, len(boxes))
    return [boxes[int((i + phase) * len(boxes) / count)] for i in range(count)]


def search_views(scan: Scan, survey: Survey) -> tuple[list[list[Box]], list[Box]]:
    """The labelled tiles that hold each class, and those that hold none."""
    views = [tile.at(z) for z in labelled_slices(scan) for tile in survey.tiles(scan)]
    assert scan.annotation is not None
    held = [np.unique(scan.annotation.layers[(slice(None), *v.index)].numpy()) for v in views]
    pairs = list(zip(views, held, strict=True))
    holding = [[view for view, values in pairs if value in values] for value in scan.values]
    return holding, [view for view, values in pairs if not values.any()]


def true_finds(scan: Scan, survey: Survey) -> list[Site]:
    return [(box, group) for group in survey.groups for box, _ in true_parts(scan, group)]


def shaken(box: Box, scan: Scan, random: np.random.Generator) -> Box:
    """The box a little moved and resized, as the first pass would place it."""
    centre = box.centre + box.size * (0, *random.uniform(-0.1, 0.1, 2))
    return Box.around(centre, box.size * (1, *[random.uniform(0.85, 1.3)] * 2), scan.shape)


@dataclass(eq=False)
class Teacher:
    """Feeds one head. Turned views wait until the upright ones have shown them to be harmless."""

    encoder: Encoder
    side: int
    split: int = 1
    head: Head = field(init=False)
    _waiting: dict[Turn, list[tuple[Sample, torch.Tensor]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.head = RidgeHead(self.split) if self.encoder.linear else ContextHead()

    def sample(self, scan: Scan, box: Box, fold: int, turn: Turn = Turn()) -> Sample:  # noqa: B008
        detail = self.side // 3.5 if self.encoder.linear else self.side
        masks, known = (turn(read(box, int(detail))) for read in (scan.masks, scan.known))
        encoded = self.encoder(turn(scan.pixels(box, self.side), "replicate"))
        return Sample(encoded, masks, known, scan.declared(), fold)

    def show(self, scan: Scan, boxes: Iterable[Box], folds: Sequence[int]) -> None:
        self.head.add([self.sample(scan, box, folds[box.start[0]]) for box in dict.fromkeys(boxes)])

    def show_turned(
        self, scan: Scan, boxes: Iterable[Box], folds: Sequence[int], turn: Turn
    ) -> None:
        for box in dict.fromkeys(boxes):
            sample = self.sample(scan, box, folds[box.start[0]], turn)
            upright = Turn(shrunk=turn.shrunk)(scan.masks(box, sample.masks.shape[-1]))
            self._waiting.setdefault(turn, []).append((sample, upright))

    def finish(self) -> list[Turn]:
        """Finish the head, and return the turns that it was shown."""
        safe = [turn for turn, pairs in self._waiting.items() if self._follows(pairs)]
        self.head.add([sample for turn in safe for sample, _ in self._waiting[turn]])
        self.head.finish()
        return safe

    def _follows(self, pairs: list[tuple[Sample, torch.Tensor]]) -> bool:
        """Whether every class turns with the picture. A left lung stays on the left instead."""
        scores = torch.stack(
            [self.head.scores(self.encoder.backbone, s.encoded)[0] for s, _ in pairs]
        )
        turned, upright = (
            resize(torch.cat(masks), scores.shape[-1])
            for masks in ([s.masks for s, _ in pairs], [mask for _, mask in pairs])
        )
        for k in range(scores.shape[1]):
            where = torch.stack([turned[:, k].flatten(), upright[:, k].flatten()], 1)
            where = F.pad(where, (0, 1), value=1.0)
            identity = torch.eye(3, device=where.device)
            follows, stays, _ = torch.linalg.solve(
                where.T @ where + identity, where.T @ scores[:, k].flatten()
            )
            if stays > 0.6 * follows:
                return False
        return True

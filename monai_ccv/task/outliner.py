"""The passes over one scan: search, look closer, decide, and paint the mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..cycle.selection import verify_candidates
from .deciding import Outline, Verifier, decide
from .edges import EdgeNet, cues
from .encoder import Encoder
from .heads import Head, Sample
from .looks import Look
from .search import Search, Site, closer_looks
from .survey import Survey
from .views import Box, Scan, resize


@dataclass(eq=False)
class Outliner:
    """The fitted parts that draw an outline.

    Args:
        detail: cells across a closer look.
        references: for each class, closer looks at the examples, for the reverse pass.
        offsets: for each class, what to add to its scores.
        verifies: whether the reverse pass has a say in the outline.
        sure: for each class, the strength at which a part is kept whatever else was found.
    """

    survey: Survey
    search_head: Head
    look_head: Head
    detail: int
    references: list[list[Sample]]
    offsets: list[float] | None = None
    edges: EdgeNet | None = None
    verifies: bool = False
    sure: dict[int, float] = field(default_factory=dict)

    def levelled(self, look: Look) -> Look:
        if self.offsets is None:
            return look
        offsets = torch.tensor(self.offsets)[list(look.classes), None, None, None]
        return replace(look, scores=look.shared + offsets)


def search(
    scan: Scan, survey: Survey, head: Head, encoder: Encoder, folds: Sequence[int] | None
) -> Search:
    """The first pass. With `folds`, each slice is scored without the fold that it belongs to."""
    summaries = []

    def score(box: Box) -> Tensor:
        encoded = encoder(scan.pixels(box, encoder.search_side))
        scores = head.scores(encoder.backbone, encoded, folds[box.start[0]] if folds else None)[1]
        summaries.append(encoder.summary(encoded, scores.amax(0).clamp(min=1e-3) ** 2))
        return scores

    scores = Search.of(scan, survey, score)
    return replace(scores, embedding=F.normalize(torch.stack(summaries).mean(0), dim=0).cpu())


class Viewing:
    """One scan, seen through an outliner. With `folds`, it is an example left out of the fit."""

    def __init__(
        self,
        outliner: Outliner,
        encoder: Encoder,
        scan: Scan,
        folds: Sequence[int] | None = None,
        searched: Search | None = None,
    ) -> None:
        self.outliner, self.encoder, self.scan, self.folds = outliner, encoder, scan, folds
        self.search = searched or search(
            scan, outliner.survey, outliner.search_head, encoder, folds
        )
        self._last: tuple[Box, Tensor] | None = None
        self._extra: dict[Site, Look] = {}

    def _without(self, box: Box) -> int | None:
        return self.folds[box.start[0]] if self.folds else None

    def encode(self, box: Box) -> Tensor:
        """A closer look's view of a box on one slice."""
        if self._last is None or self._last[0] != box:
            self._last = (box, self.encoder(self.scan.pixels(box, self.encoder.look_side)))
        return self._last[1]

    def score(self, box: Box) -> Tensor:
        return self.outliner.look_head.scores(
            self.encoder.backbone, self.encode(box), self._without(box)
        )

    def sites(self) -> list[Site]:
        survey = self.outliner.survey
        return closer_looks(self.search.finds(survey, self.scan), self.scan, survey, self.encoder)

    def look(self, site: Site) -> Look:
        return Look.at(site, self.scan, self.search, self.score, self.outliner.detail)

    def sharpened(self, site: Site) -> Look:
        """A finished look at a site that the first pass did not offer. It is made once."""
        if site not in self._extra:
            self._extra[site] = self.sharpen(self.look(site))
        return self._extra[site]

    def sharpen(self, look: Look) -> Look:
        look = self.outliner.levelled(look)
        if self.outliner.edges is None:
            return look
        return self.outliner.edges.refine(look, cues(look, self.scan))

    def verifier(self, k: int) -> Verifier | None:
        """The reverse pass for a class; None if no other example holds it."""
        left_out = set(self.folds or ())
        references = [one for one in self.outliner.references[k] if one.fold not in left_out]
        if not references:
            return None
        return partial(self._verify, references, k)

    def _verify(
        self, references: list[Sample], k: int, look: Look, z: int, candidates: Tensor
    ) -> Tensor:
        query = self.encode(look.box.at(look.box.start[0] + z))
        examples = torch.cat([one.encoded for one in references])
        masks = torch.cat([one.masks[:, [k]] for one in references])
        return verify_candidates(
            self.encoder.backbone, query, candidates.to(query.device), examples, masks
        ).cpu()

    def decide(self, looks: Sequence[Look], verifies: bool) -> list[Outline]:
        return [
            decide(
                k,
                looks,
                self.outliner.survey.structures,
                verifier=self.verifier(k) if verifies else None,
                tune=self.outliner.edges is None,
                sure=self.outliner.sure.get(k, np.inf),
            )
            for k in range(len(self.scan.values))
        ]

    def paint(self, outlines: Sequence[Outline]) -> Tensor:
        """Label maps on the scan's upright slices: (L, slices, H, W)."""
        layers = [structure.layer for structure in self.outliner.survey.structures]
        dtype = torch.uint8 if max(self.scan.values) < 256 else torch.int32
        canvas = torch.zeros((max(layers) + 1, *self.scan.shape), dtype=dtype)
        widths = [structure.width for structure in self.outliner.survey.structures]
        for k in sorted(range(len(widths)), key=lambda k: -widths[k]):  # the smaller class wins
            for piece in outlines[k].pieces:
                place = canvas[layers[k]][piece.look.box.index]
                for z in piece.mask.flatten(1).any(1).nonzero()[:, 0]:
                    inside = resize(piece.margin[z][None, None], place.shape[1:])[0, 0] > 0
                    place[z].masked_fill_(inside, self.scan.values[k])
        return canvas

    def scores(self, outlines: Sequence[Outline]) -> Tensor:
        """(K, slices, h, w), on the first pass's grid; above 0.5 is inside."""
        size = self.search.scores.shape[2:]
        canvas = torch.zeros(len(outlines), self.scan.shape[0], *size)
        scale = np.divide(canvas.shape[1:], self.scan.shape)
        for k, outline in enumerate(outlines):
            for piece in outline.pieces:
                box = piece.look.box
                place = canvas[k][
                    Box.around(box.centre * scale, box.size * scale, canvas.shape[1:]).index
                ]
                place.clamp_(min=resize(piece.margin[None], place.shape[1:])[0] + 0.5)
        return canvas.clamp_(max=1)

    def prompt(self, outlines: Sequence[Outline]) -> Tensor | None:
        """(K,): what was added to each class's scores in its main look."""
        return torch.tensor([one.pieces[0].offset if one.pieces else 0.0 for one in outlines])

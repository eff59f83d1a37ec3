"""One scan's outlines and ratings under a task, which hints and other masks are set against."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from ..context.annotation import Annotation
from ..result import Rating, Result
from .calibration import second_opinion
from .deciding import Outline, Piece
from .evidence import Evidence, gather
from .familiarity import appearance
from .filling import drawn_planes, fill
from .outliner import Viewing
from .rehearsal import scores
from .search import closer_looks
from .steering import steer
from .task import Task
from .teaching import true_finds


class Reading:
    """Outline and rate a scan.

    Args:
        rates_by_cycle: whether the reverse pass may serve as evidence.
    """

    def __init__(self, task: Task, viewing: Viewing, *, rates_by_cycle: bool) -> None:
        self.task, self.viewing, self.scan = task, viewing, viewing.scan
        self._rates_by_cycle = rates_by_cycle
        self._likeness = task.familiarity.judge(
            appearance(self.scan, task.outliner.survey, viewing.encoder)
        )
        looks = [viewing.sharpen(viewing.look(site)) for site in viewing.sites()]
        self.outlines = [
            outline if outline.strength >= calibration.floor else Outline(strength=outline.strength)
            for outline, calibration in zip(
                viewing.decide(looks, task.outliner.verifies), task.calibrations, strict=True
            )
        ]
        self.evidence = self._gather(self.outlines)
        self.estimates = [
            calibration.estimate(evidence, outline.strength)
            for calibration, evidence, outline in zip(
                task.calibrations, self.evidence, self.outlines, strict=True
            )
        ]

    def result(self, hints: Annotation | None = None) -> Result:
        """The mask, made to agree with whatever the user has said about its upright slices."""
        outlines = self.outlines
        if hints is None:
            layers = self.viewing.paint(outlines)
        else:
            weight = torch.ones(1, 1, 1, dtype=torch.bool) if hints.weight is None else hints.weight
            hints = replace(hints, weight=weight)
            planes = drawn_planes(weight, self.scan.shape)
            if not planes and not weight.all():
                outlines = steer(self.viewing, outlines, hints)
            layers = self._obey(self.viewing.paint(outlines), hints, planes)
        return Result(
            mask=Annotation(self.scan.layout.from_slices(layers.transpose(0, 1))),
            ratings=self._rate(self.estimates, self.evidence),
            scores=self.viewing.scores(outlines),
            prompt=self.viewing.prompt(outlines),
            embedding=self.viewing.search.embedding,
        )

    def judge(self) -> tuple[list[float], list[Evidence]]:
        """The estimate and evidence for each class of the scan's own annotation."""
        viewing, given, survey = self.viewing, self.scan.annotation, self.task.outliner.survey
        assert given is not None
        sites = closer_looks(true_finds(self.scan, survey), self.scan, survey, viewing.encoder)
        looks = [viewing.look(site) for site in sites]
        outlines = []
        for k in range(len(self.scan.values)):
            pieces = [
                Piece(
                    look, self.scan.masks(look.box, viewing.outliner.detail, [k])[:, 0].cpu() - 0.49
                )
                for look in looks
                if k in look.classes
            ]
            outlines.append(
                Outline(
                    sorted(
                        pieces,
                        key=lambda piece: -piece.mask.float().mean() * piece.look.box.size.prod(),
                    )
                )
            )
        evidence = self._gather(outlines)
        return [
            second_opinion(*each)
            for each in zip(self.estimates, self.evidence, evidence, self.agreement, strict=True)
        ], evidence

    def verify(self) -> tuple[Rating, ...]:
        return self._rate(*self.judge())

    @cached_property
    def agreement(self) -> list[float]:
        """Each class's Dice against the scan's own annotation."""
        return scores(self.viewing, self.outlines)

    def _gather(self, outlines: Sequence[Outline]) -> list[Evidence]:
        return [
            gather(self.viewing, k, one, verifies=self._rates_by_cycle)
            for k, one in enumerate(outlines)
        ]

    def _rate(self, estimates: Sequence[float], evidence: Sequence[Evidence]) -> tuple[Rating, ...]:
        return tuple(
            calibration.rate(
                self.scan.values[k],
                estimates[k],
                evidence[k],
                self.outlines[k].strength,
                self._likeness,
            )
            for k, calibration in enumerate(self.task.calibrations)
        )

    def _obey(
        self, layers: torch.Tensor, hints: Annotation, planes: dict[int, np.ndarray]
    ) -> torch.Tensor:
        """Fill in between drawn slices, and put back every voxel that the user marked."""
        assert hints.weight is not None
        found, obeyed = Annotation(layers), torch.zeros_like(layers)
        labelled = hints.label_map() > 0
        places = [structure.layer for structure in self.task.outliner.survey.structures]
        for value, layer in zip(self.scan.values, places, strict=True):
            mask = found.mask(value)
            if value not in hints.undeclared:
                if planes:
                    mask = fill(mask, hints.mask(value), labelled, planes, self.scan)
                mask &= ~hints.weight
            obeyed[layer].masked_fill_(mask, value)
        for value, layer in zip(self.scan.values, places, strict=True):
            obeyed[layer].masked_fill_(hints.mask(value) & hints.weight, value)
        return obeyed

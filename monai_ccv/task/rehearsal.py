"""Outline each example without it. What differs between tasks is learned from how that goes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from ..context.annotation import Annotation
from .calibration import Calibration, Trial
from .deciding import Outline
from .edge_training import Lesson, fit_edges
from .encoder import Encoder
from .evidence import dice, gather
from .fitting import Scans, each, rehearsed
from .looks import Look
from .outliner import Outliner, Viewing
from .views import Turn

_OFFSETS = torch.linspace(-0.15, 0.15, 13)


def rehearse(
    outliner: Outliner, encoder: Encoder, scans: Scans, turns: Sequence[Turn], verifies: bool
) -> list[Calibration]:
    """Settle the outliner's thresholds, edges and cycle, in place, and calibrate each class."""
    count, classes = rehearsed(scans[0]()), range(len(outliner.survey.structures))
    searches, lessons = [], []
    for scan, folds in each(scans, count):
        viewing = Viewing(outliner, encoder, scan, folds)
        searches.append(viewing.search)
        lessons.append([Lesson.of(viewing.look(site), scan, folds) for site in viewing.sites()])
    every = [lesson for some in lessons for lesson in some]
    outliner.offsets = [_offset(every, k) for k in classes]
    every = [lesson.levelled(outliner.levelled(lesson.look)) for lesson in every]
    rivalry = [structure.layer for structure in outliner.survey.structures]
    effort = 0.4 if encoder.fast else 1.0
    outliner.edges, share = fit_edges(every, rivalry, scan.shape[0] > 1, turns, effort)
    del scan, viewing  # or a large example would be held beside each of the others

    def views() -> Iterator[tuple[Viewing, list[Lesson], list[Look]]]:
        for (scan, folds), search, some in zip(each(scans, count), searches, lessons, strict=True):
            viewing = Viewing(outliner, encoder, scan, folds, search)
            yield viewing, some, [viewing.sharpen(lesson.look) for lesson in some]

    if outliner.edges:
        gains = np.array([_gain_by_islands(viewing, looks) for viewing, _, looks in views()])
        outliner.sure = {k: 0.0 for k in classes if _helps(gains[:, k])}

    trials: dict[bool, list[list[Trial]]] = {False: [], True: []}
    for viewing, some, looks in views():
        # The edge network has now seen these examples, so it is credited only with what it
        # gained on those that it had not.
        plain = [outliner.levelled(lesson.look) for lesson in some]
        ceiling = (
            [1 - share * (1 - one) for one in scores(viewing, viewing.decide(plain, False))]
            if outliner.edges
            else [1.0] * len(classes)
        )
        for cycle in {False, verifies}:
            trials[cycle].append(_trials(viewing, looks, cycle, ceiling, verifies))
    outliner.verifies = verifies and not _hurts(trials[True], trials[False])
    kept = trials[outliner.verifies]
    calibrations = [
        Calibration.fit([row[k] for row in kept if not np.isnan(row[k].dice)]) for k in classes
    ]
    typical = {k: one.typical for k, one in enumerate(calibrations) if one.cases}
    outliner.sure = typical | outliner.sure
    return calibrations


def scores(viewing: Viewing, outlines: Sequence[Outline]) -> list[float]:
    """Each class's Dice against the scan's own annotation; NaN where that says nothing."""
    truth, found = viewing.scan.annotation, Annotation(viewing.paint(outlines))
    assert truth is not None
    known = True if truth.weight is None else truth.weight
    return [
        np.nan
        if value in truth.undeclared
        else dice(found.mask(value) & known, truth.mask(value) & known)
        for value in viewing.scan.values
    ]


def _gain_by_islands(viewing: Viewing, looks: list[Look]) -> np.ndarray:
    """Each class's gain in Dice if every part is kept.

    The edge network draws islands that are smaller than a patch, which the features call weak.
    """
    lenient = replace(viewing.outliner, sure=dict.fromkeys(range(len(viewing.scan.values)), 0.0))
    other = Viewing(lenient, viewing.encoder, viewing.scan, viewing.folds, viewing.search)
    return np.subtract(*(scores(one, one.decide(looks, False)) for one in (other, viewing)))


def _helps(gains: np.ndarray) -> bool:
    """Whether the examples gain on average, and not through just one of them."""
    return bool((gains > 0.001).sum() >= 2 and np.nanmean(gains) > 0)


def _trials(
    viewing: Viewing, looks: list[Look], cycle: bool, ceiling: list[float], verifies: bool
) -> list[Trial]:
    outlines, truth = viewing.decide(looks, cycle), viewing.scan.annotation
    assert truth is not None
    return [
        Trial(
            dice=min(score, ceiling[k]),
            evidence=gather(viewing, k, outlines[k], verifies=verifies),
            strength=outlines[k].strength,
            present=bool(truth.mask(viewing.scan.values[k]).any()),
        )
        for k, score in enumerate(scores(viewing, outlines))
    ]


def _hurts(cycled: list[list[Trial]], plain: list[list[Trial]]) -> bool:
    """Whether the examples lose by the cycle, by a point and by more than chance would explain.

    Its gains come from the odd scan, which a few examples seldom include.
    """
    gains = np.array(
        [
            a.dice - b.dice
            for rows in zip(cycled, plain, strict=True)
            for a, b in zip(*rows, strict=True)
            if a.present
        ]
    )
    gains = gains[~np.isnan(gains)]
    if len(gains) < 2:
        return False
    return bool(-gains.mean() > max(0.01, 2 * gains.std(ddof=1) / len(gains) ** 0.5))


def _offset(lessons: Sequence[Lesson], k: int) -> float:
    """What to add to a class's scores: the mean of a few offsets, by how well each one does."""
    belief = -((_OFFSETS / 0.05) ** 2) / 2
    for lesson in lessons:
        if k in lesson.look.classes:
            i = lesson.look.classes.index(k)
            known = lesson.known[i] > 0.5
            truth, found = lesson.truth[i][known] > 0.5, lesson.look.scores[i][known]
            if truth.any():
                errors = torch.tensor(
                    [1 - dice(found + offset > 0.5, truth) for offset in _OFFSETS]
                )
                # One picture says little: its best threshold is mostly its own.
                belief -= (3 if len(lesson.folds) > 1 else 0.75) * (errors + 0.02).log()
    return float(belief.softmax(0) @ _OFFSETS)

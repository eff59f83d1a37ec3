"""Fit an outliner to the examples, and rehearse it on each example without that example."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from .encoder import Encoder
from .familiarity import Familiarity, appearance
from .heads import Head, Sample
from .outliner import Outliner, search
from .search import Site, closer_looks
from .survey import Survey, labelled_slices
from .teaching import Teacher, quota, search_views, shaken, spread, true_finds
from .views import Box, Scan, Turn

FOLDS = 8
_REFERENCES = 8

Scans = Sequence[Callable[[], Scan]]
"""The examples, each read when it is called."""


def folds_of(scan: Scan, index: int, examples: int) -> list[int]:
    """Each slice's fold: its example's, or a slab's where a single volume is all there is."""
    if examples > 1 or scan.shape[0] == 1:
        return [index % FOLDS] * scan.shape[0]
    assert scan.annotation is not None
    drawn = scan.annotation.layers.any(0).flatten(1).any(1).nonzero()[:, 0].numpy()
    drawn = np.intersect1d(drawn, labelled_slices(scan))
    starts = [slab[0] for slab in np.array_split(drawn, min(FOLDS, len(drawn)))][1:]
    return np.searchsorted(starts, np.arange(scan.shape[0]), side="right").tolist()


def each(scans: Scans, most: int | None = None) -> Iterator[tuple[Scan, list[int]]]:
    for index, load in enumerate(scans[:most]):
        scan = load()
        yield scan, folds_of(scan, index, len(scans))


def can_leave_out(scans: Scans) -> bool:
    return len(scans) > 1 or len(set(next(each(scans))[1])) > 1


def fit_outliner(
    scans: Scans, survey: Survey, encoder: Encoder, turns: Sequence[Turn]
) -> tuple[Outliner, list[Turn], Familiarity]:
    """Both heads, the turns that the second took no harm from, and how the examples look."""
    search_head, familiarity = _fit_search(scans, survey, encoder, turns)
    teacher, count = Teacher(encoder, encoder.look_side, 2), quota(len(scans))
    left_out = can_leave_out(scans)
    references: list[list[Sample]] = [[] for _ in survey.structures]
    widths = []
    for index, (scan, folds) in enumerate(each(scans)):
        sites = closer_looks(true_finds(scan, survey), scan, survey, encoder)
        widths += [box.size[1:].max() for box, _ in sites]
        views = _by_class(sites, scan)
        teacher.show(scan, (v for boxes in views for v in spread(boxes, count)), folds)
        random = np.random.default_rng(sum(int(box.size.sum()) for box, _ in sites))
        for i, turn in enumerate(turns):
            chosen = (v for boxes in views for v in spread(boxes, min(4, count // 2), _phase(i)))
            teacher.show_turned(
                scan, [shaken(v, scan, random) for v in dict.fromkeys(chosen)], folds, turn
            )
        if left_out and index < rehearsed(scan):
            # The first pass's own finds, false ones too, are what the second will be shown.
            finds = search(scan, survey, search_head, encoder, folds).finds(survey, scan)
            found = _by_class(closer_looks(finds, scan, survey, encoder), scan)
            teacher.show(scan, (v for boxes in found for v in spread(boxes, count, 0.1)), folds)
        sample = cache(lambda box: teacher.sample(scan, box, folds[box.start[0]]))  # noqa: B023
        for k, boxes in enumerate(views):
            if boxes and len(references[k]) < _REFERENCES:
                widest = max(boxes, key=lambda box: float(scan.masks(box, 16, [k]).sum()))
                references[k].append(sample(widest))
    safe = teacher.finish()
    detail = int(np.clip(np.median(widths), 48, 96 if encoder.fast else 128))
    return Outliner(survey, search_head, teacher.head, detail, references), safe, familiarity


def rehearsed(scan: Scan) -> int:
    """How many examples to rehearse on. A volume costs as much as many pictures."""
    return 16 if scan.shape[0] == 1 else 4


def _fit_search(
    scans: Scans, survey: Survey, encoder: Encoder, turns: Sequence[Turn]
) -> tuple[Head, Familiarity]:
    teacher, count = Teacher(encoder, encoder.search_side), quota(len(scans))
    turns = [replace(t, shrunk=i % 2 == 1) for i, t in enumerate(turns)]
    appearances = []
    for scan, folds in each(scans):
        appearances.append(appearance(scan, survey, encoder))
        holding, empty = search_views(scan, survey)
        share = max(2, count // len(holding))
        teacher.show(scan, (v for boxes in holding for v in spread(boxes, share)), folds)
        teacher.show(scan, spread(empty, count), folds)
        for i, turn in enumerate(turns):
            chosen = (
                v
                for boxes in holding
                for v in spread(boxes, max(1, share // len(turns)), _phase(i))
            )
            teacher.show_turned(scan, chosen, folds, turn)
    teacher.finish()
    return teacher.head, Familiarity.of(appearances)


def _phase(turn: int) -> float:
    """Each turn takes other slices of a volume."""
    return (0.3 + 0.38 * turn) % 1


def _by_class(sites: list[Site], scan: Scan) -> list[list[Box]]:
    """For each class, the labelled slices of the looks that are about it."""
    labelled = set(labelled_slices(scan))
    return [
        [
            box.at(z)
            for box, about in sites
            if k in about
            for z in range(box.start[0], box.stop[0])
            if z in labelled
        ]
        for k in range(len(scan.values))
    ]

"""Scoring a model on one set's labelled pictures, and choosing its thresholds from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit

from .data.scans import Picture, Scan, ScanSet
from .decoding import Decoded, decode, pool_slices
from .metrics import BoxPrecision, dice, mean_class_accuracy
from .model.network import UniMed

_FEWEST = 3  # pictures with a class, and without it, that a threshold may be chosen from


@dataclass(frozen=True)
class _Seen:
    """One class in one picture: its score, and pixel counts as if it had been found."""

    scan: Scan
    picture: int
    place: int
    score: float
    present: bool
    boxes: list[tuple[float, list[float]]]
    counts: tuple[int, int, int] | None  # shared, found, true


class Tally:
    """Keeps just enough of each answer to score the set under any thresholds.

    Args:
        referring: name the set's classes in the text, as opposed to giving none.
    """

    def __init__(self, network: UniMed, scans: ScanSet, referring: bool = True) -> None:
        self.network, self.vocabulary = network, network.vocabulary
        self.tags = self._places(scans.tags, "classify")
        objects = self._places([label.name for label in scans.labels], "detect", "segment")
        self.named = sorted({*objects, *self.tags}) if referring else []
        self.seen: list[_Seen] = []
        self._truth: list[tuple[int, int, Sequence[float], bool]] = []
        self._pictures: list[tuple[Scan, torch.Tensor, bool]] = []

    def add(self, pictures: Sequence[Picture]) -> None:
        answers = decode(self.network, [picture.image for picture in pictures], self.named)
        for picture, answer in zip(pictures, answers, strict=True):
            self.seen.extend(self._compare(picture, answer))
            self._pictures.append((picture.scan, answer.picture, bool(answer.found(self.network))))

    def scores(self) -> dict[str, float]:
        """`dice` (per scan and class, then the mean), `map` and `accuracy`, where they apply."""
        totals: dict[tuple[Scan, int], np.ndarray] = defaultdict(lambda: np.zeros(2))
        precision = BoxPrecision()
        for box in self._truth:
            precision.add_truth(*box)
        for seen in self.seen:
            is_found = seen.score >= self.network.reading.threshold(
                self.vocabulary[seen.place].name
            )
            for score, corners in seen.boxes if is_found else ():
                precision.add_found(seen.picture, seen.place, corners, score)
            if seen.counts:
                shared, found, true = seen.counts
                totals[seen.scan, seen.place] += shared * is_found, found * is_found + true
        scores = {
            "dice": float(np.mean([dice(*pair) for pair in totals.values()])) if totals else None,
            "map": precision.compute(),
            "accuracy": self._accuracy(),
        }
        return {name: score for name, score in scores.items() if score is not None}

    def _places(self, names: Iterable[str], *tasks: str) -> list[int]:
        places = {self.vocabulary.find(name) for name in names}
        return sorted({p for task in tasks for p in self.vocabulary.having(task) if p in places})

    def _compare(self, picture: Picture, answer: Decoded) -> Iterator[_Seen]:
        scan, number, size = picture.scan, len(self._pictures), picture.image.shape[1:]
        places = self._places(scan.boxed, "detect", "segment")
        masks = answer.masks(self.network, size, set(places))
        known = torch.ones(size, dtype=torch.bool) if picture.unknown is None else ~picture.unknown
        for place in places:
            things = [t for t in picture.things if self.vocabulary.find(t.name) == place]
            counts = None
            if place in self._places(scan.outlined, "segment"):
                found, true = masks[place] & known, torch.zeros_like(known)
                for thing in things:
                    true |= thing.draw() & known if thing.draw else False
                counts = (int((found & true).sum()), int(found.sum()), int(true.sum()))
            if "detect" in self.vocabulary[place].tasks:
                self._truth += [(number, place, thing.box, thing.crowd) for thing in things]
            boxes = [(score, corners) for kind, score, corners in answer.boxes if kind == place]
            yield _Seen(scan, number, place, answer.presence[place], bool(things), boxes, counts)

    def _accuracy(self) -> float | None:
        slices = defaultdict(list)
        for scan, logits, shows in self._pictures:
            slices[scan].append((logits, shows))
        pairs = []
        for scan, answers in slices.items():
            if (truth := self.vocabulary.find(scan.tag or "")) in self.tags:
                group = self.vocabulary.rivals(truth, self.tags)
                logits = pool_slices(*zip(*answers, strict=True))
                pairs.append((truth, group[int(logits[group].argmax())]))
        return mean_class_accuracy(pairs) if pairs else None


def choose_thresholds(tallies: Sequence[Tally]) -> dict[str, float]:
    """By class name, over all the sets that declare it."""
    by_class = defaultdict(list)
    for tally in tallies:
        for seen in tally.seen:
            by_class[tally.vocabulary[seen.place].name].append((seen.score, seen.present))
    return {name: best_threshold(*zip(*pairs, strict=True)) for name, pairs in by_class.items()}


def best_threshold(scores: Sequence[float], present: Sequence[bool]) -> float:
    """The score that best parts pictures with a class from those without.

    Both kinds count the same. Of equally good scores the nearest to 0.5 is taken, and a class
    that was nearly always there keeps 0.5: lowering it would only find lesions in healthy scans.
    """
    shown, healthy = np.compress(present, scores), np.compress(np.logical_not(present), scores)
    if min(len(shown), len(healthy)) < _FEWEST:
        return 0.5
    ranked = np.unique(logit(np.clip(scores, 0.01, 1 - 1e-6)))
    cuts = sorted([0.5, *expit((ranked[1:] + ranked[:-1]) / 2)], key=lambda cut: abs(cut - 0.5))
    return float(max(cuts, key=lambda cut: (shown >= cut).mean() + (healthy < cut).mean()))

"""Everything that a training run reads, prepared once."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ...context.labels import default_colour
from ...errors import InputError
from ...task.intensity import Intensity
from ..reading import Reading
from ..recipe import Recipe
from ..vocabulary import TASKS, Concept, Vocabulary, plain
from .scans import Scan, ScanSet, pictures_of, require_known
from .split import hold_out
from .store import Entry, Store
from .symmetry import mirrors_of

_ZOOM_ROOM = 1.25  # pictures are stored larger than the model's side, to stay sharp when zoomed
_WINDOW_SCANS = 8
Track = Callable[[Sequence[Scan]], Iterable[Scan]]


class Corpus:
    """The training, validation and unlabelled pictures, their classes, and how to read them.

    Args:
        validation: sets to validate on; without them, a share of `sets` is held out.
        folder: where the resized pictures lie while the run lasts.
        track: wraps the scans as they are read, to show progress.
    """

    def __init__(
        self,
        sets: Sequence[ScanSet],
        recipe: Recipe,
        *,
        validation: Sequence[ScanSet] = (),
        folder: Path | None = None,
        track: Track = iter,
    ) -> None:
        self.sets, self.validation_sets = tuple(sets), tuple(validation)
        self.vocabulary = vocabulary_of(sets, recipe.tasks)
        self.set_of = {scan: one for one in (*sets, *validation) for scan in one.scans}
        for one in validation:
            require_known(one, self.vocabulary)
        given = {scan for one in validation for scan in one.scans}
        self.held = given or hold_out(sets, recipe.held_out, recipe.seed)
        copies, videos = {s.content for s in self.held}, {s.group for s in self.held if s.group}
        used = [scan for one in sets for scan in one.scans if scan.content not in copies]
        labelled = [scan for scan in used if self._teaches(scan)]
        if not labelled:
            raise InputError("Every labelled scan is also a validation scan; give other --data.")
        intensity = _fit_window(sets)

        def store(scans: Sequence[Scan]) -> Store:
            pictures = (p for scan in track(scans) for p in pictures_of(scan, intensity))
            return Store(pictures, round(recipe.side * _ZOOM_ROOM), folder)

        self.training = store(labelled)
        self.validation = store([s for s in self.set_of if s in self.held and self._teaches(s)])
        spare = [scan for scan in used if not scan.is_labelled and scan.group not in videos]
        self.unlabelled = store(spare if recipe.unlabelled_weight else [])

        entries: dict[ScanSet, list[Entry]] = {one: [] for one in sets}
        for entry in self.training.entries:
            entries[self.set_of[entry.scan]].append(entry)
        self.mirrors = {one: mirrors_of(found) for one, found in entries.items() if found}
        exclusive = [self._spelled(one) for one in sets if self._is_exclusive(entries[one])]
        mirror = all(across for across, _ in self.mirrors.values())
        self.reading = Reading(intensity, mirror, tuple(e for e in exclusive if len(e) > 1))

    @property
    def split(self) -> dict[str, dict[str, list[str]]]:
        """By set, the names of the scans in each part."""
        parts: dict[str, dict[str, list[str]]] = {}
        for part in ("training", "validation", "unlabelled"):
            for scan in dict.fromkeys(entry.scan for entry in getattr(self, part).entries):
                parts.setdefault(self.set_of[scan].name, {}).setdefault(part, []).append(scan.name)
        return parts

    def _teaches(self, scan: Scan) -> bool:
        """Whether it has a label for one of the model's classes and tasks."""
        told = {"classify": [scan.tag or ""], "detect": scan.boxed, "segment": scan.outlined}
        places = ((task, self.vocabulary.find(name)) for task in told for name in told[task])
        return any(i is not None and task in self.vocabulary[i].tasks for task, i in places)

    def _spelled(self, one: ScanSet) -> tuple[str, ...]:
        places = (self.vocabulary.find(label.name) for label in one.labels)
        return tuple(self.vocabulary[place].name for place in places if place is not None)

    def _is_exclusive(self, entries: Sequence[Entry]) -> bool:
        for entry in entries:
            if len(entry.scan.present) > 1:
                drawn = [
                    t.name if o else None for t, o in zip(entry.things, entry.outlined, strict=True)
                ]
                inside = self.training.planes(entry)[4:] > 200
                covers = [inside[[n == name for n in drawn]].any(0) for name in entry.scan.present]
                if np.sum(covers, 0).max() > 1:
                    return False
        return True


def fingerprint_of(sets: Iterable[ScanSet]) -> str:
    """Changes whenever a scan or a label does, but not when the folders move."""
    scans = [
        (one.labels, [(s.source.fingerprint, s.listing, s.tag, s.group) for s in one.scans])
        for one in sets
    ]
    return hashlib.sha256(repr(scans).encode()).hexdigest()


def vocabulary_of(sets: Sequence[ScanSet], tasks: Sequence[str]) -> Vocabulary:
    """Classes are matched across sets by name. Each keeps its value, unless another has it."""
    concepts: dict[str, Concept] = {}

    def add(new: Concept) -> None:
        old = concepts.setdefault(plain(new.name), new)
        both = tuple(task for task in TASKS if task in old.tasks + new.tasks)
        group = new.group if old.group is None else old.group
        concepts[plain(new.name)] = replace(old, tasks=both, group=group)

    wished = {label.value for one in sets for label in one.labels}
    for one in sets:
        present = frozenset().union(*(scan.present for scan in one.scans))
        outlined = frozenset().union(*(scan.outlined for scan in one.scans))
        for label in one.labels:
            able = ("detect", "segment") if label.name in outlined else ("detect",)
            if label.name in present and (taught := tuple(t for t in able if t in tasks)):
                value, colour = label.value, label.colour
                if value in {concept.value for concept in concepts.values()}:
                    used = wished | {concept.value for concept in concepts.values()}
                    value = next(free for free in count(1) if free not in used)
                if colour in {concept.colour for concept in concepts.values()}:
                    colour = default_colour(len(concepts))
                add(Concept(label.name, taught, value, colour))
    for group, names in enumerate(_tag_groups(sets) if "classify" in tasks else []):
        for name in names:
            add(Concept(name, ("classify",), group=group))
    if not concepts:
        raise InputError(
            f"The data has no labels to {' or '.join(tasks)} with; give a folder with masks, "
            "a COCO file, classes.csv or a folder for each class."
        )
    return Vocabulary(concepts.values())


def _tag_groups(sets: Sequence[ScanSet]) -> Iterator[list[str]]:
    """The classes of one table exclude each other, and so do those of tables that share one."""
    spelling = {plain(tag): tag for one in reversed(sets) for tag in one.tags}
    joined = DisjointSet(sorted(spelling))
    for one in sets:
        for tag in one.tags:
            joined.merge(plain(one.tags[0]), plain(tag))
    for group in joined.subsets():
        names = [spelling[key] for key in sorted(group)]
        if len(names) == 1:
            raise InputError(
                f'Every scan in one table has the class "{names[0]}"; add scans of another.'
            )
        yield names


def _fit_window(sets: Sequence[ScanSet]) -> Intensity:
    """One window that is wide enough for every set."""
    fitted = []
    for one in sets:
        drawn = [scan for scan in one.scans if scan.labels and scan.present][:_WINDOW_SCANS]
        loaded = (scan.load() for scan in drawn)
        fitted.append(Intensity.fit((image, mask) for image, mask in loaded if mask is not None))
    windows = [one.hounsfield for one in fitted if one.hounsfield]
    window = (min(w[0] for w in windows), max(w[1] for w in windows)) if windows else None
    return Intensity(window, max(one.headroom for one in fitted))

"""Batches that depend on the step alone, so a resumed or shared run sees the same ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..recipe import Recipe
from ..vocabulary import plain
from . import augment
from .corpus import Corpus
from .scans import ScanSet
from .store import Entry

_CROP = (0.0, 0.8)  # the two views of an unlabelled picture show from a fifth of it to all


class Batch(NamedTuple):
    """B pictures, each with room for N objects, for a model of C classes."""

    images: Tensor  # (B, 3, side, side)
    known: Tensor  # (B, 1, side, side), 0 where nothing was labelled
    masks: Tensor  # (B, N, side, side); a filled box where there is no outline
    classes: Tensor  # (B, N), −1 for an empty place
    outlined: Tensor  # (B, N), whether the mask is a target
    boxed: Tensor  # (B, N), whether the box is
    declared: Tensor  # (B, C), classes of which every object is listed
    drawn: Tensor  # (B, C), those of them with outlines
    named: Tensor  # (B, C), classes that the text names
    tag: Tensor  # (B,), the picture's class
    rivals: Tensor  # (B, C), the classes that it was chosen among
    tag_weight: Tensor  # (B,), 0 where the class is unknown


class Views(NamedTuple):
    """Two views of each of B unlabelled pictures, and numbers that tell their sources apart."""

    first: Tensor
    second: Tensor
    sources: Tensor


class Batches:
    """Makes this process's share of each step's batch."""

    def __init__(
        self, corpus: Corpus, recipe: Recipe, device: torch.device, rank: int = 0, world: int = 1
    ) -> None:
        self.corpus, self.recipe, self.device = corpus, recipe, device
        self.rank, self.world = rank, world
        self.places = {plain(c.name): place for place, c in enumerate(corpus.vocabulary)}
        entries = corpus.training.entries
        kinds = [(corpus.set_of[e.scan], bool(e.things), e.tag) for e in entries]
        sizes = Counter(kinds)
        chances = np.array([sizes[kind] ** -recipe.balance for kind in kinds])
        self._labelled = _Order(chances, (recipe.seed, 0))
        self._unlabelled = _Order(np.ones(len(corpus.unlabelled)), (recipe.seed, 1))
        self._tag_weights = _even_out([(one, tag) for one, _, tag in kinds], chances)
        self._rivals = {one: self._among(one.tags, "classify") for one in corpus.sets}
        sources = [e.scan.group or e.scan.content for e in corpus.unlabelled.entries]
        self._sources = np.unique(sources, return_inverse=True)[1]

    def labelled(self, step: int) -> Batch:
        store, recipe = self.corpus.training, self.recipe
        slots = self._slots(step, recipe.batch)
        entries = [store.entries[self._labelled[slot]] for slot in slots]
        room = max(1, *(len(entry.things) for entry in entries))
        planes = np.zeros((len(slots), 4 + room, store.side, store.side), np.uint8)
        views, labels = [], []
        for row, (slot, entry) in enumerate(zip(slots, entries, strict=True)):
            random = np.random.default_rng([recipe.seed, 2, slot])
            planes[row, : 4 + len(entry.things)] = store.planes(entry)
            mirrors = self.corpus.mirrors[self.corpus.set_of[entry.scan]]
            view = augment.random_view(random, mirrors, (-recipe.zoom, recipe.zoom), recipe.jitter)
            if entry.things and random.random() < recipe.blank:
                view = augment.without(entry.things, view, mirrors) or view
            views.append(view)
            labels.append(self._labels(entry, room, random))

        warped = augment.apply(torch.from_numpy(planes).to(self.device), views, recipe.side)
        images, unknown, masks = warped.split([3, 1, room], 1)
        batch = Batch(
            images.contiguous(),
            1 - unknown,
            masks,
            *(torch.tensor(np.stack(part)).to(self.device) for part in zip(*labels, strict=True)),
        )
        # What has left the view is no target, and no longer shows the picture's class.
        visible = masks.amax((2, 3)) > 0.5
        shows_tag = visible.any(1) | (batch.classes < 0).all(1)
        return batch._replace(
            classes=batch.classes.where(visible, -1), tag_weight=batch.tag_weight * shows_tag
        )

    def unlabelled(self, step: int) -> Views | None:
        store, recipe = self.corpus.unlabelled, self.recipe
        if not len(store):
            return None
        each = max(1, round(recipe.batch * recipe.unlabelled_ratio / self.world))
        slots = self._slots(step, each * self.world)
        chosen = [self._unlabelled[slot] for slot in slots]
        planes = np.stack([store.planes(store.entries[index])[:3] for index in chosen])
        pictures = torch.from_numpy(planes).to(self.device)
        mirrors = (self.corpus.reading.mirror, False)

        def view(which: int) -> Tensor:
            randoms = (np.random.default_rng([recipe.seed, which, slot]) for slot in slots)
            views = [augment.random_view(r, mirrors, _CROP, 2 * recipe.jitter) for r in randoms]
            return augment.apply(pictures, views, recipe.side)

        return Views(view(3), view(4), torch.tensor(self._sources[chosen]).to(self.device))

    def _slots(self, step: int, size: int) -> range:
        return range(step * size + self.rank, (step + 1) * size, self.world)

    def _among(self, names: Iterable[str], *tasks: str) -> np.ndarray:
        """(C,): true for those of the names that the model learns for any of the tasks."""
        keys = {plain(name) for name in names}
        vocabulary = self.corpus.vocabulary
        return np.array(
            [
                key in keys and any(t in vocabulary[i].tasks for t in tasks)
                for key, i in self.places.items()
            ]
        )

    def _labels(self, entry: Entry, room: int, random: np.random.Generator) -> list[np.ndarray]:
        """One picture's part of a `Batch`, from `classes` on."""
        home, vocabulary = self.corpus.set_of[entry.scan], self.corpus.vocabulary
        declared = self._among(entry.scan.boxed, "detect", "segment")
        drawn = self._among(entry.scan.outlined, "segment")
        classes, outlined, boxed = np.full(room, -1), np.zeros(room, bool), np.zeros(room, bool)
        for index, thing in enumerate(entry.things):
            place = self.places.get(plain(thing.name))
            if place is not None and declared[place]:
                classes[index] = place
                outlined[index] = entry.outlined[index] and "segment" in vocabulary[place].tasks
                boxed[index] = not thing.crowd and "detect" in vocabulary[place].tasks

        tag, rivals, weight = 0, np.ones(len(vocabulary), bool), 0.0
        if entry.tag and self._rivals[home].any():
            tag, rivals = self.places[plain(entry.tag)], self._rivals[home]
            weight = self._tag_weights[home, entry.tag]
            if rivals.sum() == 1:  # a set of one class is set against the rest of its group
                rivals = np.array([c.group == vocabulary[tag].group for c in vocabulary])

        named = np.zeros(len(vocabulary), bool)
        if random.random() < self.recipe.referring:
            named = random.random(len(named)) < np.where(declared | self._rivals[home], 0.5, 0.1)
            if declared.any() and not (named & declared).any() and random.random() < 0.9:
                named[random.choice(np.flatnonzero(declared))] = True
        tagged = [np.array(tag), rivals, np.array(weight, np.float32)]
        return [classes, outlined, boxed, declared, drawn, named, *tagged]


class _Order:
    """An endless shuffled order, in which each item's count in an epoch follows its chance."""

    def __init__(self, chances: np.ndarray, seed: tuple[int, int]) -> None:
        self.edges, self.seed = np.cumsum(chances), seed
        self.epoch, self.items = -1, np.zeros(0, int)

    def __getitem__(self, slot: int) -> int:
        size = len(self.edges)
        epoch, place = divmod(slot, size)
        if epoch != self.epoch:
            random = np.random.default_rng([*self.seed, epoch])
            marks = (np.arange(size) + random.random()) * self.edges[-1] / size
            self.epoch, self.items = epoch, random.permutation(np.searchsorted(self.edges, marks))
        return int(self.items[place])


def _even_out(
    tags: Sequence[tuple[ScanSet, str | None]], chances: np.ndarray
) -> dict[tuple[ScanSet, str], float]:
    """Weights by which each class of a set counts the same, as in mean class accuracy."""
    mass: dict[tuple[ScanSet, str], float] = {}
    for (home, tag), chance in zip(tags, chances, strict=True):
        if tag:
            mass[home, tag] = mass.get((home, tag), 0) + chance
    return {
        (home, tag): float(np.mean([m for (one, _), m in mass.items() if one is home]) / own)
        for (home, tag), own in mass.items()
    }

"""A task: everything that is fitted from the examples, once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import chain, zip_longest

import torch
from threadpoolctl import threadpool_limits
from torch import nn

from ..backbones import Backbone
from ..context.examples import Example, Examples
from ..errors import InputError
from . import store
from .calibration import Calibration
from .edges import EdgeNet
from .encoder import Encoder
from .familiarity import Familiarity
from .fitting import can_leave_out, fit_outliner
from .heads import RidgeHead, Sample
from .intensity import Intensity
from .outliner import Outliner
from .rehearsal import rehearse
from .survey import Structure, Survey, slicing_axis
from .teaching import turns_for
from .views import Framing, Scan

_SURVEYED = 24


@dataclass(eq=False)
class Task:
    """What the examples teach.

    Args:
        framing: how a scan becomes slices.
        calibrations: one for each class.
        sparse: by a scan's digest, the index of the example that outlines some of its slices.
    """

    framing: Framing
    outliner: Outliner
    calibrations: list[Calibration]
    familiarity: Familiarity
    sparse: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, examples: Examples, backbone: Backbone, *, verifies: bool) -> "Task":
        """Fit the task, or take it from the cache. `verifies` allows the reverse pass."""
        encoder = Encoder.for_examples(backbone)
        path = store.path_for(examples.key, backbone.fingerprint, str(encoder.device), verifies)
        if encoder.linear and (stored := store.load(path, _STORED)):
            return stored
        with _one_thread():
            task = cls._fit(examples, encoder, verifies)
        if encoder.linear:
            store.save(path, task)
        return task

    @classmethod
    def _fit(cls, examples: Examples, encoder: Encoder, verifies: bool) -> "Task":
        items = in_turn(examples)
        first = items[0].load()[0].shape
        # Small examples are read once; large ones each time, so that few are held at once.
        read = lru_cache(max(1, 50_000_000 // first.numel()))(lambda item: item.load())
        surveyed = items[: max(_SURVEYED, len(examples.labels))]
        framing = Framing(
            values=tuple(label.value for label in examples.labels),
            intensity=Intensity.fit(map(read, surveyed)),
            across=slicing_axis(map(read, surveyed)),
            channels=first[0],
        )
        sparse = {}

        def scan(item: Example) -> Scan:
            image, annotation = read(item)
            if image.ndim != len(first):
                raise InputError(
                    f"Of the examples {items[0].name} and {item.name}, one is a picture and one "
                    "a volume; keep one kind."
                )
            scan = Scan(
                image,
                annotation,
                framing=framing,
                device=encoder.device,
                name=f"The example {item.name}",
            )
            if annotation.weight is not None:
                sparse[scan.digest] = examples.items.index(item)
            return scan

        scans = [partial(scan, item) for item in items]
        survey = Survey.of(map(scan, surveyed))
        holding = sum(bool(item.present) for item in items)
        outliner, turns, familiarity = fit_outliner(
            scans, survey, encoder, turns_for(encoder, holding)
        )
        task = cls(
            replace(framing, extent=survey.extent),
            outliner,
            [Calibration()] * len(examples.labels),
            familiarity,
            sparse,
        )
        outliner.verifies = verifies
        if can_leave_out(scans):
            task.calibrations = rehearse(outliner, encoder, scans, turns, verifies)
        return task


def in_turn(examples: Examples) -> list[Example]:
    """The examples, so ordered that the first few show every mix of classes, and none."""
    kinds: dict[frozenset[int], list[Example]] = {}
    for item in examples:
        kinds.setdefault(item.present, []).append(item)
    fullest = sorted(kinds.items(), key=lambda kind: -len(kind[0]))
    return [item for item in chain(*zip_longest(*(items for _, items in fullest))) if item]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums depend on the number of threads, and training would magnify the difference."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)


_STORED = [
    *(Task, Framing, Intensity, Outliner, Survey, Structure, RidgeHead, Sample, Calibration),
    *(Familiarity, EdgeNet, nn.Sequential, nn.Conv3d, nn.LeakyReLU, set),
]

"""The inferer for the labels that are submitted at this moment."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from monai.data import MetaTensor

from ... import backbones, io
from ...context.examples import Examples
from ...context.labels import LabelTable
from ...context.sparse import looks_sparse
from ...devices import choose_device
from ...errors import InputError
from ...inferers import CycleContextInferer
from .files import Stamp, case_stamp, stamp
from .settings import Settings
from .store import Store
from .submissions import as_table

Pairs = Sequence[tuple[io.Case, Path]]

NO_LABEL_YET = (
    "There is no example yet. Outline the structure on this scan (in a volume, a few slices "
    "will do) and submit the label; the next scan then arrives outlined."
)


class LiveTask:
    """Builds what the command builds, again whenever a label or its scan has changed."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self._state: object = None
        self._examples: Examples | None = None
        self._inferer: CycleContextInferer | None = None
        self._scan: tuple[io.Case, Stamp, MetaTensor] | None = None

    @cached_property
    def network(self) -> backbones.Backbone:
        settings = self.settings
        weights = Path(settings.weights) if settings.weights else None
        network = backbones.create(settings.backbone, weights, fast=settings.fast)
        return network.to(choose_device(settings.device))

    def examples(self) -> Examples:
        pairs = self.store.pairs()
        stamps = [(case.name, case_stamp(case), stamp([mask])) for case, mask in pairs]
        state = stamps, self.store.listed()
        if state != self._state:
            older = self._examples
            self._examples = self._read(pairs) if pairs else None
            if not (older and self._examples and older.key == self._examples.key):
                self._inferer = None
            self._state = state
        if self._examples is None:
            raise InputError(NO_LABEL_YET)
        return self._examples

    def inferer(self) -> CycleContextInferer:
        examples = self.examples()
        if self._inferer is None:
            self._inferer = CycleContextInferer(examples, self.settings.cycle)
        return self._inferer

    def inferer_with(self, case: io.Case, slices: Path) -> CycleContextInferer:
        """As if some outlined slices had been submitted for the case. They are not kept."""
        others = [pair for pair in self.store.pairs() if pair[0].name != case.name]
        pairs = sorted([*others, (case, slices)], key=lambda pair: pair[0].name)
        examples = Examples.from_pairs(pairs, self.store.listed(), sparse=True)
        return CycleContextInferer(examples, self.settings.cycle)

    def classes(self) -> LabelTable:
        """The examples' classes; with no usable example, those that were named in advance."""
        with suppress(InputError):
            return self.examples().labels
        return as_table(self.store.listed())

    def scan(self, case: io.Case) -> MetaTensor:
        """The last scan is kept, for the clicks that follow."""
        now = case_stamp(case)
        if self._scan is None or self._scan[:2] != (case, now):
            self._scan = None
            self._scan = case, now, io.read_image(case)
        return self._scan[2]

    def _read(self, pairs: Pairs) -> Examples:
        """An annotator cannot add --sparse, so a label of separate slices stands for it."""
        listed, sparse = self.store.listed(), self.settings.sparse
        try:
            return Examples.from_pairs(pairs, listed, sparse)
        except InputError:
            if sparse or not any(_is_sparse(case, mask) for case, mask in pairs):
                raise
        return Examples.from_pairs(pairs, listed, sparse=True)


def _is_sparse(case: io.Case, mask: Path) -> bool:
    drawing = io.read_drawing(mask, case=case)
    return drawing.layers.ndim == 4 and looks_sparse(drawing.layers, drawing.grid.affine)

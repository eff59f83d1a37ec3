"""A MONAI evaluator of Dice, COCO mAP and mean class accuracy."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ignite.engine import Events
from monai.engines import Evaluator

from .data.folders import Source, read_sets
from .data.scans import Picture, ScanSet, pictures_of, require_known
from .decoding import batched
from .model.network import UniMed
from .scoring import Tally, choose_thresholds


class UniMedEvaluator(Evaluator):
    """Score a model on labelled sets. `state.metrics` gets "SET/dice", "SET/map", "SET/accuracy".

    Args:
        pictures: by set, its labelled pictures. `from_folders` reads them.
        referring: name each set's classes in the text. If not, the general tasks are scored.
        calibrate: first set the model's thresholds from these pictures, as training does.

    Attributes:
        scores: the same figures, by set and then by name.
    """

    def __init__(
        self,
        network: UniMed,
        pictures: Mapping[ScanSet, Iterable[Picture]],
        *,
        referring: bool = True,
        calibrate: bool = False,
        val_handlers: Sequence[Any] | None = None,
    ) -> None:
        self.network, self.calibrate = network, calibrate
        self.tallies = {one: Tally(network, one, referring) for one in pictures}
        self.scores: dict[str, dict[str, float]] = {}
        batches = ((one, batch) for one, own in pictures.items() for batch in batched(own))
        super().__init__(network.is_object.device, batches, decollate=False)
        self.logger = logging.getLogger(__name__)
        self.logger.setLevel(logging.CRITICAL)  # ignite would log each error that it passes on
        self.add_event_handler(Events.EPOCH_COMPLETED, self._score)
        self._register_handlers(val_handlers or ())

    @classmethod
    def from_folders(
        cls, network: UniMed, data: Source | Sequence[Source], sparse: bool = False, **options: Any
    ) -> "UniMedEvaluator":
        """For folders as training takes them. Masks are compared on each scan's own grid."""

        def pictures(one: ScanSet) -> Iterator[Picture]:
            for scan in one.scans:
                if scan.is_labelled:
                    yield from pictures_of(scan, network.reading.intensity)

        sets = read_sets(data, sparse)
        for one in sets:
            require_known(one, network.vocabulary)
        return cls(network, {one: pictures(one) for one in sets}, **options)

    def table(self) -> str:
        """The scores times 100, as text."""
        titles = {"dice": "Dice", "map": "mAP", "accuracy": "mean class accuracy"}
        return "\n".join(
            f"{name}: {', '.join(f'{titles[key]} {100 * v:.1f}' for key, v in scores.items())}"
            for name, scores in self.scores.items()
        )

    def _iteration(self, engine: Any, batch: tuple[ScanSet, list[Picture]]) -> dict[str, Any]:  # type: ignore[override]
        self.tallies[batch[0]].add(batch[1])
        return {}

    def _score(self) -> None:
        if self.calibrate:
            thresholds = choose_thresholds(list(self.tallies.values()))
            self.network.reading = replace(self.network.reading, thresholds=thresholds)
        self.scores = {one.name: tally.scores() for one, tally in self.tallies.items()}
        for name, scores in self.scores.items():
            self.state.metrics.update({f"{name}/{key}": value for key, value in scores.items()})

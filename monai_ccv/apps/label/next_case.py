"""Which case to outline next."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.strategy import Strategy

from ... import io
from ...errors import InputError
from ...evaluation.ranking import most_helpful
from ...inferers import CycleContextInferer
from .files import digest
from .hints import Request
from .live import LiveTask
from .store import Store

_SECONDS = 5
_FEWEST = 3  # cases to rate in a request, however long they take


@dataclass(frozen=True)
class Glance:
    """What was last learned about a case, and when."""

    embedding: np.ndarray
    estimate: float | None
    size: int
    examples: str
    time: float


class Turns:
    """Offers each case once before any twice, so that Next skips and annotators do not collide."""

    def __init__(self) -> None:
        self._offered: set[str] = set()

    def open(self, waiting: Sequence[str]) -> list[str]:
        self._offered &= set(waiting)
        if len(self._offered) == len(waiting):
            self._offered.clear()
        return [name for name in waiting if name not in self._offered]

    def take(self, name: str) -> None:
        self._offered.add(name)


class InOrder(Strategy):
    """The first case that can be read, by name or in a fixed shuffle."""

    def __init__(self, turns: Turns, shuffled: bool) -> None:
        super().__init__("A case at random" if shuffled else "The next case by name")
        self.turns, self.shuffled = turns, shuffled

    def __call__(self, request: Request, datastore: Store) -> dict[str, Any]:
        waiting = sorted(datastore.waiting(), key=digest if self.shuffled else str)
        for name in [*self.turns.open(waiting), *waiting]:
            self.turns.take(name)
            with suppress(InputError):
                io.read_grid(datastore.case(name))
                return {"id": name}
        return {}


class MostHelpful(Strategy):
    """Ranks the waiting cases as the report does.

    Outlining hundreds of cases after each label would take minutes. So a request rates cases for
    `seconds`, those never seen first and then the longest unseen, and remembers the others.
    """

    def __init__(self, live: LiveTask, turns: Turns) -> None:
        super().__init__("The case that would help most: like many others, and like no example")
        self.live, self.turns = live, turns
        self._glances: dict[str, Glance] = {}
        self._examples: dict[str, np.ndarray] = {}
        self._unusable: dict[str, str] = {}

    def info(self) -> dict[str, Any]:
        return dict(super().info(), config={"seconds": _SECONDS})

    def __call__(self, request: Request, datastore: Store) -> dict[str, Any]:
        seconds = request.get("seconds", _SECONDS)
        if not isinstance(seconds, int | float) or not 0 <= seconds <= 3600:
            raise InputError('"seconds" must be a number from 0 to 3600.')
        try:
            inferer = self.live.inferer()
        except InputError:  # Without usable examples, the way forward is to outline a case.
            return InOrder(self.turns, shuffled=True)(request, datastore)
        waiting = datastore.waiting()
        key = inferer.examples.key
        usable = [name for name in waiting if self._unusable.get(name) != key]
        free = self.turns.open(usable)
        self._rate(free, inferer, seconds)
        rated = [name for name in free if name in self._glances]
        if not rated:
            return InOrder(self.turns, shuffled=True)(request, datastore)

        # A case that someone is outlining now will soon be an example.
        busy = (set(usable) - set(free)) & set(self._glances)
        outlined = [self._glances[name].embedding for name in sorted(busy)]
        outlined += self._embed_examples(inferer)
        glances = [self._glances[name] for name in rated]
        embeddings, estimates, sizes = zip(
            *((glance.embedding, glance.estimate, glance.size) for glance in glances), strict=True
        )
        [best] = most_helpful(embeddings, estimates, sizes, 1, outlined)
        self.turns.take(rated[best])
        return {"id": rated[best], "estimated_dice": glances[best].estimate, "rated": len(rated)}

    def _rate(self, names: Sequence[str], inferer: CycleContextInferer, seconds: float) -> None:
        key, glances = inferer.examples.key, self._glances
        stale = [name for name in names if name not in glances or glances[name].examples != key]
        stale.sort(key=lambda name: (glances[name].time if name in glances else 0, digest(name)))
        if stale:
            inferer.fit(self.live.network)
        traits = [one.case.traits for one in inferer.examples if one.case and one.case.traits]
        deadline, done = time.monotonic() + seconds, 0
        for name in stale:
            if done >= _FEWEST and time.monotonic() > deadline:
                break
            glances.pop(name, None)
            self._unusable[name] = key
            with suppress(InputError):
                case = self.live.store.case(name)
                if traits and case.traits and case.traits.likeness(traits) is None:
                    continue
                result = inferer.segment(io.read_image(case), self.live.network)
                assert result.embedding is not None
                known = [r.estimated_dice for r in result.ratings if r.estimated_dice is not None]
                glances[name] = Glance(
                    embedding=result.embedding.cpu().numpy(),
                    estimate=min(known, default=None),
                    size=int(result.mask.layers.count_nonzero()),
                    examples=key,
                    time=time.monotonic(),
                )
                del self._unusable[name]
                done += 1

    def _embed_examples(self, inferer: CycleContextInferer) -> list[np.ndarray]:
        """Not by their glances: before it was outlined, a case's find may have been wrong."""
        for example in inferer.examples:
            if example.name not in self._examples:
                embedding = inferer.embed(example.load()[0], self.live.network)
                self._examples[example.name] = embedding.cpu().numpy()
        return [self._examples[example.name] for example in inferer.examples]

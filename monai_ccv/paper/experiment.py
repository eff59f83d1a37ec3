"""One backbone on one data set."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import batched, chain
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..backbones.base import Backbone
from ..context import choosing, vpr
from ..context.examples import Example
from ..cycle.loop import optimise
from ..cycle.verification import accuracy
from .datasets import DataSet, load, resize_mask
from .encoder import Encoder
from .figure import strip
from .inmemo import InMeMo, Pairs
from .protocol import Choice, Method
from .store import Work, key

_BATCH = 8
_VAL_PICTURES = 32  # enough to choose among InMeMo's five checkpoints


class Experiment:
    """Runs methods on queries. What it learns from the pool, and each result, is kept in `folder`.

    Args:
        context_size: examples per query. By default the backbone's own, or eight.
    """

    def __init__(
        self,
        data: DataSet,
        backbone: Backbone,
        encoder: Encoder,
        folder: Path,
        *,
        context_size: int | None = None,
        seed: int = 0,
    ) -> None:
        self.data, self.backbone, self.encoder, self.seed = data, backbone, encoder, seed
        self.count = context_size or backbone.context_size or 8
        self.device = next(chain(backbone.parameters(), [torch.empty(0)])).device
        self.folder = folder / key(
            [[example.fingerprint for example in part] for part in data.cases[1:]],
            (data.value, backbone.fingerprint, backbone.side),
            (encoder.fingerprint, self.count, seed),
        )
        self._pair = cache(self._load_pair)
        self._retrieval = Work(self.folder / "vpr.safetensors", self._train_retrieval)
        self._border = Work(self.folder / "inmemo.safetensors", self._train_border)

    def training(self, methods: Mapping[str, Method]) -> list[Work]:
        """What the methods must first learn from the pool."""
        retrieves = any(m.choice not in ("random", "fixed") for m in methods.values())
        borders = any(m.inmemo for m in methods.values())
        return [self._retrieval] * retrieves + [self._border] * borders

    def trial(self, query: Example, methods: Mapping[str, Method]) -> Work:
        """A JSON file of each method's Dice, and beside it a PNG of the method "CCV" at work."""
        path = self.folder / f"{key(query.fingerprint, methods, self.backbone.learning_rate)}.json"
        return Work(path, partial(self._try, query, methods, path.with_suffix(".png")))

    @torch.no_grad()
    def _try(self, query: Example, methods: Mapping[str, Method], figure: Path, path: Path) -> None:
        picture, truth = (x.to(self.device) for x in load(query, self.data.value, self.backbone))
        record = {}
        for name, method in methods.items():
            pictures, masks = self._pool(self.choose(method.choice, picture, query.fingerprint))
            outcome = optimise(
                self.backbone,
                picture,
                self.backbone.encode(pictures),
                masks,
                context=self._inmemo(self.backbone, pictures, masks) if method.inmemo else None,
                settings=method.settings,
                pictures=pictures,
            )
            record[name] = {
                "dice_before": float(accuracy(outcome.initial, truth)),
                "dice_after": float(accuracy(outcome.scores, truth)),
                "cycle_before": float(outcome.before),
                "cycle_after": float(outcome.after),
                "steps": outcome.steps,
            }
            if name == "CCV":
                strip(picture, outcome, truth).save(figure)
        path.write_text(json.dumps(record), encoding="utf-8")

    def choose(self, choice: Choice, picture: Tensor, name: str) -> list[int]:
        """The places in the pool of this query's examples. `name` seeds a random choice."""
        if choice in ("random", "fixed"):
            seed = f"{self.seed}:{name if choice == 'random' else ''}"
            return choosing.at_random(len(self.data.cases.pool), self.count, seed)
        query, (pool, head) = self.encoder(picture)[0], self._retriever
        if choice != "nearest":
            query, pool = head(query), head(pool)
        if choice != "dualsc":
            return choosing.nearest(query, pool, self.count)

        def outline(places: list[int]) -> Tensor:
            pictures, masks = self._pool(places)
            context = self.backbone.condition(self.backbone.encode(pictures), masks)
            return self.backbone.predict(self.backbone.encode(picture), context)

        return choosing.dual_similarity(
            query, pool, self.count, outline=outline, masks=lambda places: self._pool(places)[1]
        )

    def _load_pair(self, example: Example) -> Pairs:
        picture, mask = load(example, self.data.value, self.backbone)
        return picture, resize_mask(mask, self.backbone.side).bool()

    def _stack(self, examples: Sequence[Example]) -> Pairs:
        pictures, masks = zip(*map(self._pair, examples), strict=True)
        return torch.cat(pictures).to(self.device), torch.cat(masks).to(self.device).float()

    def _pool(self, places: Sequence[int]) -> Pairs:
        return self._stack([self.data.cases.pool[place] for place in places])

    def _batches(self, examples: Sequence[Example]) -> Iterator[Pairs]:
        return map(self._stack, batched(examples, _BATCH, strict=False))

    @torch.no_grad()
    def _train_retrieval(self, path: Path) -> None:
        parts = [
            (self.encoder(pictures), self.backbone.encode(pictures), masks.bool())
            for pictures, masks in self._batches(self.data.cases.pool)
        ]
        embeddings, encoded, masks = map(torch.cat, zip(*parts, strict=True))
        del parts

        def one_shot(example: int, queries: list[int]) -> Tensor:
            context = self.backbone.condition(encoded[[example]], masks[[example]].float())
            scores = self.backbone.predict(encoded[queries], context)
            # Taken as classes, the queries each keep their own Dice.
            dice = accuracy(scores.transpose(0, 1), masks[queries].transpose(0, 1).float())
            return dice / (2 - dice)

        head = vpr.train_head(embeddings, *vpr.best_and_worst(embeddings, one_shot), self.seed)
        save_file({"embeddings": embeddings, **head.state_dict()}, path)

    @cached_property
    def _retriever(self) -> tuple[Tensor, torch.nn.Module]:
        state = load_file(self._retrieval.finish())
        embeddings = state.pop("embeddings")
        head = vpr.new_head(embeddings.shape[1])
        head.load_state_dict(state)
        return embeddings, head

    def _train_border(self, path: Path) -> None:
        border = InMeMo(self.backbone.side).to(self.device)
        _, val, pool = self.data.cases
        checks = list(self._batches(val[:_VAL_PICTURES]))
        border.fit(
            self.backbone,
            self._pool,
            pool_size=len(pool),
            count=self.count,
            val=checks,
            seed=self.seed,
        )
        save_file(border.state_dict(), path)

    @cached_property
    def _inmemo(self) -> InMeMo:
        border = InMeMo(self.backbone.side)
        border.load_state_dict(load_file(self._border.finish()))
        return border.to(self.device)

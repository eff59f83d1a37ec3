"""The training engine."""

import itertools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import Trainer
from torch import nn

from ...errors import InputError
from .. import folder
from ..data.batches import Batches
from ..data.corpus import Corpus
from ..evaluator import UniMedEvaluator
from ..model.network import UniMed
from ..recipe import Recipe
from . import processes
from .objective import Objective, mixed_precision
from .output import RunFolder
from .schedule import Schedule

_CHECKPOINT_EVERY = 120.0  # seconds
_ROWS = 100  # of losses in the history
_VALIDATING = 0.1  # the most of a timed run that validations may take, but for the last
_MOST_VALIDATED = 400  # pictures of one set


class UniMedTrainer(Trainer):
    """Trains, validates, keeps the best model in `output`, and resumes from its checkpoint.

    A step's batch and random numbers depend on its number alone, so a resumed run repeats an
    unbroken one. `state.output` holds the step's "loss" and its terms.

    Args:
        spent: seconds of the recipe's `minutes` that have gone on preparation.

    Attributes:
        history: rows of mean losses and validation scores.
        best: the row of the model that is kept.
    """

    VALIDATED = "validated"
    """The event after each validation."""

    def __init__(
        self,
        network: UniMed,
        corpus: Corpus,
        recipe: Recipe,
        output: RunFolder,
        *,
        spent: float = 0.0,
        train_handlers: Sequence[Any] | None = None,
    ) -> None:
        device = network.is_object.device
        self.network, self.corpus, self.recipe, self.output = network, corpus, recipe, output
        self.rank, self.world = processes.place()
        self.batches = Batches(corpus, recipe, device, self.rank, self.world)
        self.objective = Objective(network, recipe, unlabelled=len(corpus.unlabelled) > 0).to(
            device
        )
        self.optimizer = self.objective.optimiser()
        self.shared: nn.Module = self.objective
        if self.world > 1:
            self.shared = nn.parallel.DistributedDataParallel(
                self.objective, find_unused_parameters=True, broadcast_buffers=False
            )
        by_epochs = recipe.epochs and math.ceil(recipe.epochs * len(corpus.training) / recipe.batch)
        seconds = recipe.minutes and 60 * recipe.minutes
        self.schedule = Schedule(recipe.steps or by_epochs or None, seconds, 0, spent, spent)
        self.history: list[dict[str, float]] = []
        self.best: dict[str, float] = {}
        self._losses: list[dict[str, float]] = []
        self._validating = 0.0
        if state := processes.from_first(output.restore() if self.rank == 0 else None):
            self._resume(state)
        super().__init__(
            device,
            max_epochs=1,
            data_loader=itertools.count(self.schedule.step),
            epoch_length=2**31,
            event_names=[self.VALIDATED],
            decollate=False,
        )
        self.logger = logging.getLogger(__name__)
        self.logger.setLevel(logging.CRITICAL)  # ignite would log each error that it passes on
        self.add_event_handler(Events.STARTED, self._start)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)
        self._register_handlers((train_handlers or ()) if self.rank == 0 else ())

    def _start(self) -> None:
        self._origin, self._kept = time.monotonic() - self.schedule.spent, self.schedule.spent
        self.objective.train()

    def _iteration(self, engine: Any, step: int) -> dict[str, float]:  # type: ignore[override]
        torch.manual_seed(hash((self.recipe.seed, step, self.rank)))
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * self.schedule.rate(self.recipe.warm_up)
        terms = self.shared(self.batches.labelled(step), self.batches.unlabelled(step))
        losses = torch.stack(list(terms.values()))
        self.optimizer.zero_grad()
        losses.sum().backward()
        weights = (weight for group in self.optimizer.param_groups for weight in group["params"])
        if not nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            raise InputError(f"Training diverged at step {step}; lower the recipe's learning_rate.")
        self.optimizer.step()
        self._losses.append(dict(zip(terms, losses.tolist(), strict=True)))
        return self._losses[-1] | {"loss": sum(self._losses[-1].values())}

    def _after_step(self) -> None:
        schedule, before = self.schedule, self.schedule.progress
        schedule.step += 1
        schedule.spent = processes.from_first(time.monotonic() - self._origin)
        stepping = (schedule.spent - schedule.before - self._validating) / schedule.step
        # Until a validation is timed: two views forward cost about one picture's step.
        if not self._validating:
            schedule.reserve = (
                stepping * self.world * len(self.corpus.validation) / self.recipe.batch
            )
        is_last = schedule.progress >= 1

        def passed(parts: int) -> bool:
            return int(schedule.progress * parts + 1e-9) > int(before * parts + 1e-9)

        affordable = self._validating + schedule.reserve < _VALIDATING * (
            schedule.seconds or math.inf
        )
        validates = is_last or (passed(self.recipe.validations) and affordable)
        if validates or passed(_ROWS):
            self._record()
        if validates:
            self._validate()
        if is_last:
            self.terminate()
        elif validates or schedule.spent - self._kept > _CHECKPOINT_EVERY:
            self._checkpoint()
        if is_last and self.rank == 0:
            self.output.finish(self.history)

    def _record(self) -> None:
        row = {"step": self.schedule.step, "minutes": self.schedule.spent / 60}
        for name in dict.fromkeys(name for losses in self._losses for name in losses):
            row[f"loss {name}"] = fmean(losses.get(name, 0.0) for losses in self._losses)
        self.history.append(row)
        self._losses = []

    def _validate(self) -> None:
        """Score the model, and keep it if it is the best so far or there is nothing to score on."""
        started, row = time.monotonic(), self.history[-1]
        if self.rank == 0:
            row |= self._scores()
            if row.get("val score", 0) >= self.best.get("val score", 0):
                self.best = row
                folder.save(self.network, self.output.path, row)
            self.fire_event(self.VALIDATED)
        self.schedule.reserve = processes.from_first(time.monotonic() - started)
        self._validating += self.schedule.reserve

    def _scores(self) -> dict[str, float]:
        store, entries = self.corpus.validation, defaultdict(list)
        for entry in store.entries:
            entries[self.corpus.set_of[entry.scan]].append(entry)
        if not entries:
            return {}
        thinned = {
            one: own[:: math.ceil(len(own) / _MOST_VALIDATED)] for one, own in entries.items()
        }
        pictures = {one: map(store.picture, own) for one, own in thinned.items()}
        evaluator = UniMedEvaluator(self.network, pictures, calibrate=True)
        with mixed_precision(self.network.is_object.device, self.recipe.precision):
            evaluator.run()
        # A figure from more pictures is less noisy, and counts for more.
        figures = [
            (v, len(own))
            for one, own in thinned.items()
            for v in evaluator.scores[one.name].values()
        ]
        scores = {f"val {name}": value for name, value in evaluator.state.metrics.items()}
        return scores | {"val score": fmean(*zip(*figures, strict=True)) if figures else 0.0}

    def _checkpoint(self) -> None:
        self._kept = self.schedule.spent
        if self.rank == 0:
            state = {
                "weights": self.objective.state_dict(),
                "optimizer": self.optimizer.state_dict(),
                "schedule": asdict(self.schedule),
                "log": (self.history, self.best, self._losses, self._validating),
            }
            self.output.keep(state)
            self.output.report(self.history)

    def _resume(self, state: dict[str, Any]) -> None:
        self.objective.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        length = {"steps": self.schedule.steps, "seconds": self.schedule.seconds}
        self.schedule = replace(Schedule(**state["schedule"]), **length)  # type: ignore[arg-type]
        self.history, self.best, self._losses, self._validating = state["log"]

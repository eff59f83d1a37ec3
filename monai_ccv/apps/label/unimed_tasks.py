"""UniMed in the app: inference by text, and the Train button.

MONAI Label trains in another process, so the two meet on disk. `unimed/RUN/` holds each run,
`current.json` names the last that finished, and `progress.json` tells of the last that began.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.train import TrainTask

from ... import io, unimed
from ...errors import InputError
from ...unimed.folder import CARD
from .answers import Answer, answer, numbered
from .files import Stamp, digest, stamp
from .hints import Request
from .live import LiveTask

VERSION = 1
_MINUTES = 30


class Models:
    """The folders of the app's UniMed models."""

    def __init__(self, live: LiveTask) -> None:
        self.folder, self.settings = live.store.home / "unimed", live.settings
        self._loaded: tuple[Stamp, unimed.UniMed] | None = None

    def current(self) -> unimed.UniMed:
        run = self.read("current").get("run")
        if not (run or self.settings.model):
            raise InputError("There is no UniMed model yet; submit some labels, and press Train.")
        folder = self.folder / run if run else Path(self.settings.model)
        now = stamp([folder / CARD])
        if self._loaded is None or self._loaded[0] != now:
            self._loaded = now, unimed.load(folder, self.settings.device)
        return self._loaded[1]

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / f"{name}.json"
        return dict(io.read_json(path)) if path.exists() else {}

    def write(self, name: str, **content: Any) -> None:
        with io.atomic_write(self.folder / f"{name}.json") as temporary:
            temporary.write_text(json.dumps({"version": VERSION, **content}), encoding="utf-8")


class UniMedInference(InferTask):
    """Masks, boxes and picture classes for the classes that the option `text` names."""

    def __init__(self, live: LiveTask, models: Models) -> None:
        description = "The model that Train makes; name the classes in the option 'text'"
        super().__init__(InferType.SEGMENTATION, None, 3, description, {"text": ""})
        self.live, self.models = live, models

    def is_valid(self) -> bool:
        return True

    def info(self) -> dict[str, Any]:
        labels = {}
        with suppress(InputError):
            labels = numbered(self.models.current().vocabulary.labels())
        return dict(super().info(), labels=labels)

    def __call__(self, request: Request) -> Answer:
        case, text = request["case"], request.get("text") or None
        if not isinstance(text, str | None):
            raise InputError('"text" must name the classes, with commas between.')
        network = self.models.current()
        found = unimed.UniMedInferer(text).predict(self.live.scan(case), network)
        path, params = (
            (None, {})
            if found.result is None
            else answer(found.result, found.labels, case, request)
        )
        return path, params | {
            "boxes": [asdict(box) for box in found.boxes],
            "classes": [asdict(one) for one in found.classes],
            "presence": found.presence,
        }


class UniMedTraining(TrainTask):
    """Trains on the submitted labels. With the same labels, a stopped run goes on."""

    def __init__(self, live: LiveTask, models: Models) -> None:
        super().__init__("Train UniMed on the submitted labels")
        self.live, self.models = live, models

    def config(self) -> dict[str, Any]:
        """A recipe of the user's own says how long to train, unless the request does."""
        return {} if self.live.settings.recipe else {"minutes": _MINUTES}

    def stats(self) -> dict[str, Any]:
        return self.models.read("progress")

    def __call__(self, request: Request, datastore: object) -> dict[str, Any]:
        try:
            given = {"minutes": request["minutes"]} if "minutes" in request else {}
            self._train(self.config() | given)
        except InputError as error:
            self.models.write("progress", error=str(error))
            raise
        return self.stats()

    def _train(self, length: dict[str, Any]) -> None:
        settings, examples, started = self.live.settings, self.live.examples(), time.monotonic()
        recipe = Path(settings.recipe)
        parent = Path(settings.model, CARD)
        run = digest(
            repr([examples.key, settings.recipe, stamp(filter(Path.is_file, [recipe, parent]))])
        )
        progress = _Progress(self.models)
        self.models.write("progress", epoch=0, total_epochs=100)
        unimed.train(
            examples,
            self.models.folder / run,
            recipe=settings.recipe or None,
            start_from=settings.model or None,
            weights=settings.weights or None,
            device=settings.device,
            quiet=True,
            handlers=[progress],
            **length,
        )
        self.models.write("current", run=run)
        ending = {"epoch": 100, "total_time": round(time.monotonic() - started)}
        self.models.write("progress", **self.stats() | ending, model=str(self.models.folder / run))


class _Progress:
    """Slicer's bars read `epoch` of `total_epochs`, here per cent, and `best_metric`."""

    def __init__(self, models: Models) -> None:
        self.models, self._shown = models, (-1, 0.0)

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.ITERATION_COMPLETED | Events.COMPLETED, self._show)

    def _show(self, trainer: Any) -> None:
        now = int(100 * trainer.schedule.progress), trainer.best.get("val score", 0.0)
        if now != self._shown:
            self._shown = now
            self.models.write("progress", epoch=now[0], total_epochs=100, best_metric=now[1])

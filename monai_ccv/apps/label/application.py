"""The app: its store, its models and its strategies."""

import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.interfaces.tasks.train import TrainTask

from ... import __version__, io
from ...context.labels import Mark
from ...errors import InputError
from .archive_store import ArchiveStore
from .files import keep_uploads_private
from .folder_store import FolderStore
from .guard import protect
from .live import LiveTask
from .login import mend_login
from .next_case import InOrder, MostHelpful, Turns
from .outlining import Outlining
from .settings import Settings, split
from .store import Store, is_final, is_url
from .unimed_tasks import Models, UniMedInference, UniMedTraining


class CycleContextApp(MONAILabelApp):
    """Outlines each scan from the labels submitted so far. `conf` holds `Settings`."""

    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.settings = Settings.from_conf(conf or {})
        listed = tuple(Mark(*one) for one in enumerate(split(self.settings.labels), 1))
        self.store: Store = (
            ArchiveStore(studies, listed, self.settings.search)
            if is_url(studies)
            else FolderStore(studies, listed)
        )
        self.live = LiveTask(self.store, self.settings)
        self.store.classes = self.live.classes
        self.models = Models(self.live)
        if self.settings.model:
            self.models.current()
        self._one_at_a_time = threading.Lock()  # Batch inference asks from several threads.
        description = "Submit one label, and the next scan arrives outlined"
        super().__init__(app_dir, studies, conf or {}, "monai-ccv", description, __version__)

    def init_datastore(self) -> Store:
        return self.store

    def init_infers(self) -> dict[str, InferTask]:
        # Slicer runs the first of these on each new sample.
        return {
            "ccv": Outlining(self.live, InferType.SEGMENTATION),
            "ccv_clicks": Outlining(self.live, InferType.DEEPGROW),
            "ccv_scribbles": Outlining(self.live, InferType.SCRIBBLES),
            "unimed": UniMedInference(self.live, self.models),
        }

    def init_trainers(self) -> dict[str, TrainTask]:
        return {"unimed": UniMedTraining(self.live, self.models)}

    def init_strategies(self) -> dict[str, Strategy]:
        turns = Turns()
        return {
            "helpful": MostHelpful(self.live, turns),
            "random": InOrder(turns, shuffled=True),
            "first": InOrder(turns, shuffled=False),
        }

    def on_init_complete(self) -> None:
        from monailabel.app import app as server

        keep_uploads_private()
        mend_login()
        protect(server, self.settings.network, split(self.settings.names))
        super().on_init_complete()

    def next_sample(self, request: dict[str, Any]) -> dict[str, Any]:
        strategy = request.get("strategy") or "helpful"
        _choose(self._strategies, strategy, "strategy")
        return dict(super().next_sample(request | {"strategy": strategy}))

    def infer(self, request: dict[str, Any], datastore: object = None) -> dict[str, Any]:
        task = _choose(self._infers, request.get("model"), "model")
        name, tag = str(request.get("image")), request.get("label_tag") or "original"
        sent, upload = self._sent(name), self._sent(request.get("label"))
        keep = request.get("save_label") and not sent
        if keep and is_final(tag):
            raise InputError("Only a person's label can be final; save this under another tag.")
        with self._one_at_a_time:
            case = io.as_case(sent) if sent else self.store.case(name)
            request = request | {"case": case, "upload": upload}
            path, params = task(request | {"label": None} if upload else request)
            label = path
            if keep and path:
                notes = {"model": request["model"], "params": params}
                label = self.store.save_label(name, path, tag, notes)
        return {"label": label, "tag": tag, "file": path, "params": params}

    def _sent(self, value: object) -> Path | None:
        """The file, if it is where the server puts uploads. No other path can be asked for."""
        if isinstance(value, str) and Path(value).is_absolute():
            with suppress(OSError, ValueError):
                path, sessions = Path(value).resolve(strict=True), self.sessions()
                temporary = path.parent == Path(tempfile.gettempdir()).resolve()
                if temporary and path.is_file() and path.name.startswith(tempfile.gettempprefix()):
                    return path
                if sessions is not None and Path(sessions.store_path).resolve() in path.parents:
                    return path
        return None


def _choose(options: dict[str, Any], name: object, what: str) -> Any:
    if not isinstance(name, str) or name not in options:
        raise InputError(f"There is no {what} {name}; choose from {', '.join(options)}.")
    return options[name]

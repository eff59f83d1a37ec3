"""Sharing cases among the processes that torchrun starts, on one machine or several."""

import itertools
import json
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from torch import distributed

_runs = itertools.count()


class Workers:
    """This process's place in a run. Alone, it takes every case.

    Workers take a case whenever they are free, so a fast machine does more. They talk through
    torchrun's key-value store only, and none waits for another, so a dead one hangs nobody.
    """

    def __init__(self) -> None:
        self.rank, self.count = 0, 1
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            store, self.rank, self.count = next(distributed.rendezvous("env://"))
            attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)
            self._store = distributed.PrefixStore(f"ccv/{attempt}/{next(_runs)}", store)

    def claim(self, case: str) -> bool:
        """Whether this worker is the first to ask for the case."""
        return self.count == 1 or self._store.add(f"case/{case!a}", 1) == 1

    def leave(self, failures: dict[str, str]) -> dict[str, str] | None:
        """Hand in this worker's failures. The last to leave gets everyone's; the others None."""
        if self.count == 1:
            return failures
        self._store.set(f"failures/{self.rank}", json.dumps(failures))
        if self._store.add("left", 1) < self.count:
            if self.rank == 0 and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
                self._store.wait(["merged"], timedelta(hours=1))  # the store lives in this process
            return None
        parts = [json.loads(self._store.get(f"failures/{rank}")) for rank in range(self.count)]
        self._store.set("merged", "")
        return {case: message for part in parts for case, message in part.items()}


@contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """A scheduler's or torchrun's request to stop leaves a valid table, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)

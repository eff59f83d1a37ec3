"""Loading the heavy libraries, once a command's arguments are accepted, and leaving them."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


def load_libraries() -> None:
    """Import MONAI, and so torch, with the garbage collector paused.

    They make millions of lasting objects. Going over those would slow the start-up.
    """
    if "monai" in sys.modules:
        return
    gc.disable()
    try:
        import_module("monai")
        gc.freeze()
        atexit.register(gc.unfreeze)  # or Triton reports them as leaks
    finally:
        gc.enable()


@contextmanager
def quick_exit() -> Iterator[None]:
    """After a success and the libraries' exit handlers, leave without freeing those objects."""
    succeeded = False

    @atexit.register  # before theirs, so it runs after them
    def leave() -> None:
        if succeeded:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    try:
        yield
    except SystemExit as ending:
        succeeded = not ending.code
        raise

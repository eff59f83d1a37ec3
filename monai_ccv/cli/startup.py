"""Loading the heavy libraries, once a command's arguments are accepted."""

import atexit
import gc
import sys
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

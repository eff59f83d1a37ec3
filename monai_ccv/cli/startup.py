"""Loading the heavy libraries, once a command's arguments are accepted."""

import gc
import sys
from importlib import import_module


def load_libraries() -> None:
    """Import MONAI, and so torch, with the garbage collector paused.

    They make millions of lasting objects. Going over those, now and at exit, would take about a
    third of the start-up.
    """
    if "monai" in sys.modules:
        return
    gc.disable()
    try:
        import_module("monai")
        gc.freeze()
    finally:
        gc.enable()

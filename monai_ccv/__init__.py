"""Outline medical scans from a few examples, and learn which results to check."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import backbones
    from .context.examples import Examples
    from .inferers import CycleContextInferer, UniMedInferer

__version__ = "0.1.0"
__all__ = ["CycleContextInferer", "Examples", "UniMedInferer", "backbones"]

_HOMES = {
    "CycleContextInferer": ".inferers",
    "UniMedInferer": ".inferers",
    "Examples": ".context.examples",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `monai-ccv --help` does not wait for torch.
    if name == "backbones":
        return import_module(".backbones", __name__)
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""In-context models, behind one interface."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import InputError
from .base import Backbone
from .binary import BinaryBackbone
from .dino import Dino
from .seggpt import SegGPT
from .universeg import UniverSeg

__all__ = ["Backbone", "BinaryBackbone", "Dino", "SegGPT", "UniverSeg", "create"]

_BY_NAME: dict[str, Callable[[Any], Backbone]] = {
    "dino": Dino,
    "universeg": UniverSeg,
    "seggpt": SegGPT,
}


def create(name: str, weights: str | Path | None = None, *, fast: bool = False) -> Backbone:
    """The backbone that `--backbone` names."""
    if name not in _BY_NAME:
        raise InputError(f"There is no backbone {name!r}; choose from {', '.join(_BY_NAME)}.")
    if fast and name != "dino":
        raise InputError(f"The backbone {name} has no fast setting; leave out --fast.")
    return Dino(weights, fast=True) if fast else _BY_NAME[name](weights)

"""In-context models, behind one interface."""

from pathlib import Path

from ..errors import InputError
from .base import Backbone
from .dino import Dino

__all__ = ["Backbone", "Dino", "create"]

_BY_NAME = {"dino": Dino}


def create(name: str, weights: str | Path | None = None, *, fast: bool = False) -> Backbone:
    """The backbone that `--backbone` names."""
    if name not in _BY_NAME:
        raise InputError(f"There is no backbone {name!r}; choose from {', '.join(_BY_NAME)}.")
    if fast and name != "dino":
        raise InputError(f"The backbone {name} has no fast setting; leave out --fast.")
    return Dino(weights, fast=True) if fast else _BY_NAME[name](weights)

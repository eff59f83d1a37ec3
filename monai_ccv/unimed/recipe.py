"""Every setting of a training run. The defaults are the paper's; a YAML file changes some."""

import dataclasses
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError
from .vocabulary import TASKS, tasks_in

_BUILT_IN = Path(str(files("monai_ccv.bundles") / "unimed" / "recipes"))
_LENGTHS = ("epochs", "steps", "minutes")
_MAY_BE_ZERO = {
    *("seed", "weight_decay", "warm_up", "encoder_rate", "dense_weight", "drop_path"),
    *("unlabelled_weight", "referring", "blank", "jitter", "zoom", "balance", "frozen"),
}
_SHARES = (
    "warm_up",
    "referring",
    "blank",
    "held_out",
    "drop_path",
    "momentum",
    "balance",
    "frozen",
)


@dataclass(frozen=True)
class Architecture:
    """The network's shape.

    Args:
        encoder: "swin", "dinov2", or the folder or hub name of a transformers backbone.
        side: pictures are resized to squares of this many pixels.
        queries: the most objects in one picture; raised to suit the data, up to 100.
        dense_weight: of an added loss on one mask per class, straight from the class's text.
    """

    encoder: str = "swin"
    side: int = 352
    width: int = 512
    layers: int = 9
    queries: int = 100
    text_layers: int = 6
    box_layers: int = 2
    drop_path: float = 0.1
    dense_weight: float = 0.0

    @property
    def heads(self) -> int:
        return min(8, self.width // 16)


@dataclass(frozen=True)
class Recipe(Architecture):
    """The network and how it is trained; docs/unimed.md explains each setting."""

    epochs: float | None = 50.0
    steps: int | None = None
    minutes: float | None = None
    batch: int = 8
    learning_rate: float = 1e-4
    encoder_rate: float = 1e-4
    frozen: float = 0.0
    weight_decay: float = 0.05
    warm_up: float = 0.01
    tasks: tuple[str, ...] = TASKS
    referring: float = 0.5
    balance: float = 0.0
    zoom: float = 0.3
    jitter: float = 0.2
    blank: float = 0.0
    unlabelled_weight: float = 0.1
    unlabelled_ratio: float = 1.0
    momentum: float = 0.999
    queue: int = 4096
    held_out: float = 0.1
    validations: int = 10
    precision: str = "auto"
    seed: int = 0

    @classmethod
    def load(cls, source: str | Path, **changes: Any) -> "Recipe":
        """A built-in recipe by name, or a YAML file, whose `base` names the one it changes."""
        return cls()._apply(source, ()).changed(**changes)

    @classmethod
    def for_device(cls, kind: str, source: str | Path | None = None) -> "Recipe":
        """`source`, or else the paper's recipe for a GPU and the small one for any other device."""
        return cls.load(source or ("paper" if kind == "cuda" else "cpu"))

    def changed(self, /, **changes: Any) -> "Recipe":
        """A copy with these settings; None keeps one. A length replaces the recipe's own."""
        known = {field.name for field in dataclasses.fields(self)}
        if unknown := sorted(set(changes) - known):
            raise InputError(
                f"A recipe has no setting {unknown[0]}; use {', '.join(sorted(known))}."
            )
        given = {key: _checked(key, value) for key, value in changes.items() if value is not None}
        if given.keys() & _LENGTHS:
            given = dict.fromkeys(_LENGTHS) | given
        return dataclasses.replace(self, **given)

    @property
    def architecture(self) -> Architecture:
        names = [field.name for field in dataclasses.fields(Architecture)]
        return Architecture(**{name: getattr(self, name) for name in names})

    def _apply(self, source: str | Path, seen: tuple[Path, ...]) -> "Recipe":
        built_in = {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"))}
        path = built_in.get(str(source), Path(source))
        if not path.is_file() or path in seen:
            raise InputError(f"There is no recipe {source}; name a file or {', '.join(built_in)}.")
        try:
            settings = {str(k): v for k, v in (yaml.safe_load(path.read_bytes()) or {}).items()}
        except (yaml.YAMLError, AttributeError) as error:
            raise InputError(f"{path} is not a recipe; write one `name: value` a line.") from error
        base = settings.pop("base", None)
        return (self._apply(base, (*seen, path)) if base else self).changed(**settings)


def _checked(key: str, value: Any) -> Any:
    if key == "precision" and value not in ("auto", "float32"):
        raise InputError(f"The precision cannot be {value}; give auto or float32.")
    if key in ("encoder", "precision"):
        return str(value)
    if key == "tasks":
        return tasks_in(value)
    whole = key == "steps" or isinstance(getattr(Recipe, key), int)
    try:
        number = float(value)  # YAML reads 1e-4 as text
    except (TypeError, ValueError):
        number = -1.0
    wanted = "a whole number" if whole else "a number"
    fits = 0 < number < float("inf") or (number == 0 and key in _MAY_BE_ZERO)
    if key in _SHARES:
        wanted, fits = "a share between 0 and 1", fits and number < 1
    elif key in ("side", "width"):
        wanted, fits = "a multiple of 32", fits and number % 32 == 0
    else:
        wanted += " from 0 up" if key in _MAY_BE_ZERO else " above 0"
    if not fits or (whole and number % 1):
        raise InputError(f"The setting {key} cannot be {value}; give {wanted}.")
    return int(number) if whole else number

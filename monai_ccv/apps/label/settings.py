"""The app's options, which MONAI Label carries as `--conf KEY VALUE`."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...errors import InputError


@dataclass(frozen=True)
class Settings:
    """The options of `monai-ccv serve`. `network` lets other machines in."""

    labels: str = ""
    search: str = ""
    network: bool = False
    names: str = ""
    model: str = ""
    recipe: str = ""
    backbone: str = "dino"
    weights: str = field(default_factory=lambda: os.environ.get("MONAI_CCV_WEIGHTS", ""))
    cycle: str = "auto"
    sparse: bool = False
    fast: bool = False
    device: str = "auto"

    @classmethod
    def from_conf(cls, conf: Mapping[str, Any]) -> "Settings":
        known = [one.name for one in fields(cls)]
        for key in conf.keys() - {*known, "server_mode"}:
            raise InputError(f"There is no --conf {key}; choose from {', '.join(known)}.")
        try:
            return TypeAdapter(cls).validate_python(conf)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"--conf {fault['loc'][0]} is wrong: {fault['msg']}.") from None

    def as_conf(self) -> dict[str, str]:
        return {key: str(value) for key, value in asdict(self).items()}


def split(text: str) -> list[str]:
    """The items of a list with commas, each once."""
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))

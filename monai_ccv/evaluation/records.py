"""What a run remembers about each case. The table and the report are built from this alone."""

import base64
import json
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from .. import __version__

RECORD_VERSION = 1


@cache
def _versions() -> dict[str, str]:
    libraries = ("monai", "onnxruntime", "torch", "transformers")
    return {"monai-ccv": __version__} | {name: version(name) for name in libraries}


class Status(StrEnum):
    DONE = "done"
    CORRECTED = "corrected"  # the user has edited our mask
    FAILED = "failed"
    OUTDATED = "outdated"  # made from another scan, examples or settings than the present ones
    PENDING = "pending"  # not reached yet


@dataclass(frozen=True)
class Row:
    """One class of one case. `columns` are a job's own additions to the table."""

    value: int
    name: str
    colour: tuple[int, int, int]
    size: float | None = None
    unit: str = ""
    estimated_dice: float | None = None
    estimated_dice_low: float | None = None
    cycle_score: float | None = None
    reasons: tuple[str, ...] = ()
    columns: dict[str, Any] = field(default_factory=dict)

    def blank(self) -> "Row":
        """The class, with no figures."""
        return Row(self.value, self.name, self.colour)


@dataclass(frozen=True)
class Record:
    """One case's result, and all that it depends on.

    Args:
        source: where the scan was.
        input_hash: of the scan's files, and of any others that the job reads for this case.
        settings: the job's name and settings, with the hashes of the examples and weights.
        mask: our mask's path, under the output folder.
        mask_hash: of that file as we wrote it.
        replaced_hash: of our previous mask, which still lies there if the run died in between.
        corrected_hash: of the user's edit, when it was measured.
        copies: the hashes of that edit's copies in other formats, by path.
        message: why the case failed, or needs a look whatever its ratings.
        embedding: from `pack`.
    """

    case: str
    status: Status
    source: str = ""
    input_hash: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    mask: str = ""
    mask_hash: str = ""
    replaced_hash: str = ""
    corrected_hash: str = ""
    copies: dict[str, str] = field(default_factory=dict)
    message: str = ""
    rows: tuple[Row, ...] = ()
    columns: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    embedding: str = ""
    seconds: float = 0.0
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    versions: dict[str, str] = field(default_factory=_versions)
    version: int = RECORD_VERSION

    @property
    def review(self) -> bool:
        return bool(self.message) or any(row.reasons for row in self.rows)

    @property
    def estimate(self) -> float | None:
        """The worst class's estimated Dice."""
        estimates = (row.estimated_dice for row in self.rows)
        return min((estimate for estimate in estimates if estimate is not None), default=None)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Record":
        rows = tuple(
            Row(**row | {"colour": tuple(row["colour"]), "reasons": tuple(row["reasons"])})
            for row in fields["rows"]
        )
        return replace(cls(**fields), status=Status(fields["status"]), rows=rows)


def pack(vector: np.ndarray) -> str:
    """A vector as short text, so that thousands of records take little memory."""
    return base64.b64encode(vector.astype("<f2").tobytes()).decode()


def unpack(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f2").astype(np.float32)

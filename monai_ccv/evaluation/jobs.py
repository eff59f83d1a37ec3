"""What the evaluator does to each case."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .. import io
from ..backbones import Backbone
from ..context.labels import LabelTable
from ..result import Result
from ..task.intensity import Intensity

if TYPE_CHECKING:
    from ..inferers import CycleContextInferer


@dataclass(frozen=True)
class Outcome:
    """A job's answer for one case. All but `result` must be fit for JSON.

    Args:
        result: the mask and its ratings; None if the job makes no mask.
        columns: added to each of the case's rows in the table, and shown in the report.
        class_columns: by label value, added to that class's row.
        details: kept in the record only.
        message: why a person should look at the case as a whole.
    """

    result: Result | None
    columns: dict[str, Any] = field(default_factory=dict)
    class_columns: dict[int, dict[str, Any]] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    message: str = ""


class Job(ABC):
    """The work on one case. `read` runs on another thread, while the case before is computed.

    Attributes:
        name: results of different jobs never share a folder.
        labels: the classes that get a row.
        writes_masks: whether the result's mask is saved.
    """

    name: str
    labels: LabelTable
    writes_masks: bool = True

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """All that results depend on, apart from the case. A change redoes every case."""

    @abstractmethod
    def __call__(self, data: dict[str, Any]) -> Outcome:
        """Compute, from what `read` gave. An exception fails this case alone."""

    def fingerprint(self, case: io.Case) -> str:
        """The case's own hash, then those of any other files read for it. A change redoes it."""
        return case.fingerprint

    def read(self, case: io.Case) -> dict[str, Any]:
        """The scan under "image", and anything else that the job needs."""
        return {"image": io.read_image(case)}

    def prepare(self) -> None:  # noqa: B027
        """Called before the first case that needs computing, if any. An exception ends the run."""

    def intensity(self) -> Intensity:
        """The window for the report's pictures."""
        return Intensity()


class Segment(Job):
    """Outline each case from the inferer's examples."""

    name = "segment"

    def __init__(self, inferer: "CycleContextInferer", network: Backbone) -> None:
        self.inferer, self.network = inferer, network
        self.labels = inferer.examples.labels

    def settings(self) -> dict[str, Any]:
        return {
            "examples": self.inferer.examples.key,
            "weights": self.network.fingerprint,
            "cycle": self.inferer.cycle,
        }

    def prepare(self) -> None:
        self.inferer.fit(self.network)

    def intensity(self) -> Intensity:
        return self.inferer.intensity

    def __call__(self, data: dict[str, Any]) -> Outcome:
        return Outcome(self.inferer.segment(data["image"], self.network))

"""The job that rates masks which another model or a person made."""

from typing import TYPE_CHECKING, Any

from .. import io
from ..backbones import Backbone
from .jobs import Outcome, Segment
from .scoring import MaskFolder

if TYPE_CHECKING:
    from ..inferers import CycleContextInferer


class Verify(Segment):
    """Rate each case's mask in `masks` against the inferer's examples."""

    name, writes_masks = "verify", False

    def __init__(
        self, inferer: "CycleContextInferer", network: Backbone, masks: MaskFolder
    ) -> None:
        super().__init__(inferer, network)
        self.masks = masks

    def fingerprint(self, case: io.Case) -> str:
        return f"{case.fingerprint}+{io.fingerprint([self.masks.path(case)])}"

    def read(self, case: io.Case) -> dict[str, Any]:
        image = io.read_image(case)
        mask = io.read_mask(self.masks.path(case), image, case, self.labels)
        return {"image": image, "mask": mask}

    def __call__(self, data: dict[str, Any]) -> Outcome:
        return Outcome(self.inferer.verify(data["image"], data["mask"], self.network))

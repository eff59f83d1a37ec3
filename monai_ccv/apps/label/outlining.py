"""The models that outline from the submitted labels."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from ... import io
from ...context.annotation import Annotation
from ...errors import InputError
from ...inferers import CycleContextInferer
from ...result import Result
from . import hints
from .answers import Answer, answer, numbered
from .live import LiveTask
from .submissions import Submission, read_upload

_DESCRIPTIONS = {
    InferType.SEGMENTATION: "Outline the scan from the labels submitted so far",
    InferType.DEEPGROW: "Correct the outline with foreground and background clicks",
    InferType.SCRIBBLES: "Correct the outline with scribbles, or fill in a few outlined slices",
}


class Outlining(InferTask):
    """Outlines a scan, heeding any clicks, scribbles or slices that come with the request.

    A client shows each type of model in a panel of its own. The correcting panels take back only
    the class that is being corrected.
    """

    def __init__(self, live: LiveTask, kind: InferType) -> None:
        super().__init__(kind, None, 3, _DESCRIPTIONS[kind])
        self.live = live

    def is_valid(self) -> bool:
        return True

    def info(self) -> dict[str, Any]:
        return dict(super().info(), labels=numbered(self.live.classes()))

    def __call__(self, request: hints.Request) -> Answer:
        """The request holds its `case`, and the `upload` that came with it, if any."""
        case, upload = request["case"], request["upload"]
        scan, given = self.live.scan(case), None
        if upload:
            expected = self.type == InferType.SCRIBBLES or scan.ndim == 3
            drawing = read_upload(upload, case)
            given = hints.from_scribbles(drawing, request, self.live.classes(), expected)
        if upload and given is None:
            inferer, result = self._fill_in(case, upload, request)
        else:
            inferer = self.live.inferer()
            given = given or hints.from_clicks(request, inferer.examples.labels, scan.shape[1:])
            result = inferer.segment(scan, self.live.network, given)

        labels = inferer.examples.labels
        if self.type != InferType.SEGMENTATION and (only := hints.chosen_class(request, labels)):
            labels = (only,)
        path, params = answer(result, labels, case, request)
        return path, params | {"examples": len(inferer.examples)}

    def _fill_in(
        self, case: io.Case, upload: Path, request: hints.Request
    ) -> tuple[CycleContextInferer, Result]:
        scan = self.live.scan(case)
        drawn = Submission.read(upload, case, request.get("label_info"), self.live.classes())
        slices: Annotation = drawn.mask.as_sparse(scan.affine)
        if slices.weight is None or not slices.weight.any():
            raise InputError(
                "The label holds no scribble and no separate slices; scribble on it, or clear the "
                "segment and outline a few slices of a volume."
            )
        with tempfile.TemporaryDirectory(dir=self.live.store.home) as folder:
            path = Path(folder, "slices.nrrd")
            io.write_mask(drawn.mask, case=case, labels=drawn.labels, path=path)
            inferer = self.live.inferer_with(case, path)
            given = io.read_mask(path, scan, case, inferer.examples.labels)
            given = replace(given, weight=slices.weight)
            return inferer, inferer.segment(scan, self.live.network, given)

"""Jobs that score against known masks: our own outlines, or a folder of anyone's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nibabel.affines import voxel_sizes

from .. import io
from ..backbones import Backbone
from ..context.labels import LabelTable, merge_labels
from ..errors import InputError
from ..io.grid import Grid
from ..result import Result
from ..task.intensity import Intensity
from .jobs import Job, Outcome, Segment
from .metrics import compare

if TYPE_CHECKING:
    from ..inferers import CycleContextInferer

TOLERANCE = 2.0


class MaskFolder:
    """The masks of some cases, each named like its scan."""

    def __init__(self, cases: Sequence[io.Case], folder: str | Path) -> None:
        self.cases, self.folder, self._paths = cases, folder, io.find_masks(cases, Path(folder))
        if not self._paths:
            raise InputError(f"{folder} holds no mask for these scans; name each like its scan.")

    def path(self, case: io.Case) -> Path:
        if case.name not in self._paths:
            raise InputError(f"{case.source} has no mask in {self.folder}; add one of its name.")
        return self._paths[case.name]

    def labels(self) -> LabelTable:
        marks = {}
        for case in self.cases:
            with suppress(InputError):  # that case then fails alone, in its turn
                marks[str(self.path(case))] = io.read_drawing(self.path(case), case=case).marks
        return merge_labels(marks)


class Score(Job):
    """Adds each class's `dice`, `surface_dice`, `hd95` and `distance_unit` to its row.

    Args:
        known: the masks to score against.
        tolerance: of the surface Dice, in mm, or in pixels where a scan gives no spacing.
        sparse: a known volume's empty slices are unlabelled, and are not scored.
    """

    name, writes_masks = "evaluate", False

    def __init__(self, known: MaskFolder, tolerance: float, sparse: bool) -> None:
        self.known, self.tolerance, self.sparse = known, tolerance, sparse

    def settings(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "sparse": self.sparse, "labels": repr(self.labels)}

    def fingerprint(self, case: io.Case) -> str:
        return f"{case.fingerprint}+{io.fingerprint([self.known.path(case)])}"

    def read(self, case: io.Case) -> dict[str, Any]:
        image = io.read_image(case)
        label = io.read_mask(self.known.path(case), image, case, self.labels)
        return {"image": image, "label": label.as_sparse(image.affine) if self.sparse else label}

    def score(self, result: Result, data: dict[str, Any]) -> Outcome:
        truth, grid = data["label"], Grid.of(data["image"])
        sizes = voxel_sizes(grid.affine) if grid.measured else (1, 1, 1)
        columns = {
            label.value: compare(
                result.mask.mask(label.value).cpu(),
                truth.mask(label.value),
                spacing=sizes[: len(grid.shape)],
                tolerance=self.tolerance,
                known=truth.weight,
            )
            | {"distance_unit": "mm" if grid.measured else "pixels"}
            for label in self.labels
            if label.value not in truth.undeclared
        }
        return Outcome(result, class_columns=columns)


class ScoreInferer(Score):
    """Outline each case as `segment` does, and score that."""

    def __init__(
        self,
        inferer: "CycleContextInferer",
        network: Backbone,
        known: MaskFolder,
        tolerance: float = TOLERANCE,
        sparse: bool = False,
    ) -> None:
        super().__init__(known, tolerance, sparse)
        self.segment = Segment(inferer, network)
        self.labels = self.segment.labels
        self._shown = {one.case.fingerprint for one in inferer.examples if one.case}

    def settings(self) -> dict[str, Any]:
        return self.segment.settings() | super().settings()

    def prepare(self) -> None:
        self.segment.prepare()

    def intensity(self) -> Intensity:
        return self.segment.intensity()

    def read(self, case: io.Case) -> dict[str, Any]:
        data = super().read(case)
        # A sparse example may be scored against a full mask, as most of that is new to the model.
        if case.fingerprint in self._shown and not (self.sparse and data["label"].weight is None):
            raise InputError(
                f"{case.source} is one of the examples, so its score would flatter; leave it out."
            )
        return data

    def __call__(self, data: dict[str, Any]) -> Outcome:
        result = self.segment(data).result
        assert result is not None
        return self.score(result, data)


class ScoreMasks(Score):
    """Score masks that are already on disk."""

    def __init__(
        self,
        predictions: MaskFolder,
        known: MaskFolder,
        tolerance: float = TOLERANCE,
        sparse: bool = False,
    ) -> None:
        super().__init__(known, tolerance, sparse)
        self.predictions, self.labels = predictions, known.labels() or predictions.labels()
        if not self.labels:
            raise InputError(f"Every mask in {known.folder} is empty; there is nothing to score.")

    def fingerprint(self, case: io.Case) -> str:
        return f"{super().fingerprint(case)}+{io.fingerprint([self.predictions.path(case)])}"

    def read(self, case: io.Case) -> dict[str, Any]:
        data = super().read(case)
        found = io.read_mask(self.predictions.path(case), data["image"], case, self.labels)
        return data | {"pred": found}

    def __call__(self, data: dict[str, Any]) -> Outcome:
        return self.score(Result(data["pred"], ()), data)

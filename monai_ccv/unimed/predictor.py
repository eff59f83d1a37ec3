"""Predictions for a set of cases, as files."""

import csv
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__, io
from ..evaluation.engine import CaseEvaluator
from ..evaluation.jobs import Job, Outcome
from ..evaluation.records import Record, Status
from ..evaluation.table import cell
from ..task.intensity import Intensity
from .inferer import UniMedInferer, doubts
from .model.network import UniMed

_SURE_CLASS = 0.75
_CURRENT = (Status.DONE, Status.CORRECTED)


class Predict(Job):
    """UniMed's work on one case."""

    name = "unimed"

    def __init__(self, inferer: UniMedInferer, network: UniMed) -> None:
        self.inferer, self.network = inferer, network
        self.named, self.labels = inferer.named(network), inferer.labels(network)
        self.writes_masks = bool(self.labels)

    def answers(self, task: str) -> list[int]:
        """The classes for which this task is done."""
        asked = task in self.inferer.tasks
        return self.network.vocabulary.having(task, self.named) if asked else []

    def settings(self) -> dict[str, Any]:
        text = [self.network.vocabulary[place].name for place in self.named]
        return {"weights": self.network.fingerprint, "text": text, "tasks": self.inferer.tasks}

    def intensity(self) -> Intensity:
        return self.network.reading.intensity

    def __call__(self, data: dict[str, Any]) -> Outcome:
        found = self.inferer.predict(data["image"], self.network)
        columns: dict[str, Any] = {}
        if self.answers("detect"):
            columns["boxes"] = len(found.boxes)
        if found.classes:
            columns["picture_class"] = ", ".join(one.name for one in found.classes)
        masked = {label.name for label in self.labels}
        unmasked = {self.network.vocabulary[i].name for i in self.answers("detect")} - masked
        reasons = [r for n in sorted(unmasked) for r in doubts(self.network, n, found.presence[n])]
        reasons += [
            f"The class {one.name} has a probability of only {one.probabilities[one.name]:.2f}."
            for one in found.classes
            if one.probabilities[one.name] < _SURE_CLASS
        ]
        details = {
            "shape": list(data["image"].shape[1:]),
            "boxes": [asdict(box) for box in found.boxes],
            "classes": [asdict(one) for one in found.classes],
        }
        scores = {label.value: {"score": found.presence[label.name]} for label in self.labels}
        return Outcome(found.result, columns, scores, details, " ".join(reasons))


class UniMedPredictor(CaseEvaluator):
    """Writes masks, `results.csv` and the report as `segment` does, `boxes.json` and `classes.csv`.

    Attributes:
        written: the further files of the last run.
    """

    job: Predict

    def __init__(
        self,
        dataset: Iterable[io.Case],
        inferer: UniMedInferer,
        network: UniMed,
        output_dir: str | Path,
        **options: Any,
    ) -> None:
        super().__init__(dataset, Predict(inferer, network), output_dir, **options)
        self.written: list[Path] = []
        self.add_event_handler(self.FINISHED, self._publish)

    def _publish(self) -> None:
        if self.summary is None or self.summary.report is None:
            return
        # Cases of earlier runs are included, as in the table, if the same settings made them.
        settings = json.loads(json.dumps(self.job.settings()))
        stale = {r.case for r in self.summary.records if r.status not in _CURRENT}
        records = [
            record
            for record in sorted(self.folder.records(), key=lambda record: record.case)
            if record.details and record.case not in stale
            if settings.items() <= record.settings.items()
        ]
        files = {
            "detect": ("boxes.json", partial(_write_boxes, records, self.job)),
            "classify": ("classes.csv", partial(_write_classes, records)),
        }
        # A file of an earlier run that did another task is emptied, so that it misleads nobody.
        self.written = [
            self.folder.publish(name, write)
            for task, (name, write) in files.items()
            if self.job.answers(task) or (self.folder.path / name).exists()
        ]


def _write_classes(records: Sequence[Record], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["case", "class", "probability"])
        for record in records:
            for one in record.details["classes"]:
                writer.writerow(
                    map(cell, [record.case, one["name"], one["probabilities"][one["name"]]])
                )


def _write_boxes(records: Sequence[Record], job: Predict, path: Path) -> None:
    """COCO. In a volume, `bbox` lies along the first two axes and `box_3d` along all three."""
    images, annotations = [], list[dict[str, Any]]()
    for number, record in enumerate(records, 1):
        shape = record.details["shape"]
        x, y = (1, 0) if len(shape) == 2 else (0, 1)
        name = record.case + "".join(Path(record.source).name.partition(Path(record.case).name)[2:])
        images.append({"id": number, "file_name": name, "width": shape[x], "height": shape[y]})
        for box in record.details["boxes"]:
            start = [round(value, 2) for value in box["start"]]
            extent = [round(b - a, 2) for a, b in zip(start, box["stop"], strict=True)]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": box["value"],
                    "bbox": [start[x], start[y], extent[x], extent[y]],
                    "area": round(extent[x] * extent[y], 2),
                    "iscrowd": 0,
                    "score": round(box["score"], 4),
                    **({"box_3d": start + extent} if len(shape) == 3 else {}),
                }
            )
    classes = (job.network.vocabulary[place] for place in job.answers("detect"))
    coco = {
        "info": {"description": f"Predicted by monai-ccv {__version__}", "version": "1"},
        "images": images,
        "categories": [{"id": concept.value, "name": concept.name} for concept in classes],
        "annotations": annotations,
    }
    path.write_text(json.dumps(coco, indent=1), encoding="utf-8")

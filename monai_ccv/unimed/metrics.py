"""Dice, COCO mAP and mean class accuracy, each from 0 to 1."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

_SCALE = 1000  # corners run from 0 to 1, and an overlap is the same at any scale


def dice(overlap: float, sizes: float) -> float:
    """From the shared pixels and the two masks' summed sizes. Two empty masks score 1."""
    return 2 * overlap / sizes if sizes else 1.0


def mean_class_accuracy(pairs: Sequence[tuple[Hashable, Hashable]]) -> float:
    """The mean over true classes of the share of their (truth, answer) pairs that agree."""
    hits = defaultdict(list)
    for truth, answer in pairs:
        hits[truth].append(truth == answer)
    return float(np.mean([np.mean(one) for one in hits.values()]))


class BoxPrecision:
    """Mean average precision at overlaps from 0.5 to 0.95, by pycocotools."""

    def __init__(self) -> None:
        self.truth: list[dict[str, Any]] = []
        self.found: list[dict[str, Any]] = []

    def add_truth(self, picture: int, kind: int, corners: Sequence[float], crowd: bool) -> None:
        self.truth.append(_entry(len(self.truth), picture, kind, corners) | {"iscrowd": int(crowd)})

    def add_found(self, picture: int, kind: int, corners: Sequence[float], score: float) -> None:
        self.found.append(_entry(len(self.found), picture, kind, corners) | {"score": score})

    def compute(self) -> float | None:
        """None if there was nothing to find."""
        if all(box["iscrowd"] for box in self.truth):
            return None
        with contextlib.redirect_stdout(io.StringIO()):
            scorer = COCOeval(self._indexed(self.truth), self._indexed(self.found), "bbox")
            scorer.evaluate()
            scorer.accumulate()
            scorer.summarize()
        return float(scorer.stats[0])

    def _indexed(self, boxes: list[dict[str, Any]]) -> COCO:
        coco, both = COCO(), self.truth + self.found
        coco.dataset = {
            "images": [{"id": picture} for picture in {box["image_id"] for box in both}],
            "categories": [{"id": kind} for kind in {box["category_id"] for box in both}],
            "annotations": boxes,
        }
        coco.createIndex()
        return coco


def _entry(before: int, picture: int, kind: int, corners: Sequence[float]) -> dict[str, Any]:
    left, top, right, bottom = (_SCALE * corner for corner in corners)
    width, height = right - left, bottom - top
    box = {"bbox": [left, top, width, height], "area": width * height}
    return {"id": before + 1, "image_id": picture, "category_id": kind, **box}

"""COCO JSON: boxes, and masks as polygons or run lengths."""

import hashlib
import json
import math
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import torch
from pycocotools import mask as coco_mask
from torch import Tensor

from ... import io
from ...context.labels import LabelTable, Mark, merge_labels
from ...errors import InputError
from ...io.limits import MAX_LABEL_VALUE
from ...io.reading import read_grid
from ...io.tables import read_json
from .names import Names
from .scans import Thing

_KEYS = ("images", "annotations", "categories")


@dataclass(frozen=True)
class Listing:
    """One picture's entry. `outlined` are the classes whose masks are complete in it."""

    things: tuple[Thing, ...]
    outlined: frozenset[str]
    video: str | None
    fingerprint: str


def parse(path: Path) -> dict[str, Any] | None:
    """The file's content, or None if it is some other JSON."""
    content = read_json(path)
    if not isinstance(content, dict) or sum(key in content for key in _KEYS) < 2:
        return None
    if missing := [key for key in _KEYS if not isinstance(content.get(key), list)]:
        raise InputError(f"{path} has no list of {missing[0]}; export it again as COCO.")
    return content


def read_coco(
    content: dict[str, Any], path: Path, cases: Mapping[str, io.Case]
) -> tuple[dict[str, Listing], LabelTable]:
    """Listings by case name, and the classes. A listed picture with no objects shows none."""
    try:
        return _read(content, path, cases)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"An entry of {path} lacks {error}; export it again as COCO.") from None
    except (TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(f"An entry of {path} is malformed; export it again as COCO.") from None


def _read(
    content: dict[str, Any], path: Path, cases: Mapping[str, io.Case]
) -> tuple[dict[str, Listing], LabelTable]:
    kinds = {_id(one["id"]): normalize("NFC", one["name"]).strip() for one in content["categories"]}
    if "" in kinds.values():
        raise InputError(f"A category in {path} has no name; give it one.")
    images = {_id(one["id"]): one for one in content["images"]}
    if len(images) < len(content["images"]) or len(kinds) < len(content["categories"]):
        raise InputError(f"{path} gives two images or two categories one id; renumber them.")
    by_image = defaultdict(list)
    for one in content["annotations"]:
        for key, known in (("image_id", images), ("category_id", kinds)):
            if _id(one[key]) not in known:
                raise InputError(f"{path} uses the {key} {one[key]} without listing it; add it.")
        by_image[_id(one["image_id"])].append(one)
    used = {kinds[_id(one["category_id"])] for one in content["annotations"]}
    drawn = {kinds[_id(a["category_id"])] for a in content["annotations"] if a.get("segmentation")}

    names, listings = Names(cases.values()), {}
    for number, image in images.items():
        case = cases[names.find(image["file_name"], str(path))]
        if case.name in listings:
            raise InputError(f"{path} lists {case.name} twice; keep one entry.")
        size, entries = _size(image, case, path), by_image[number]
        things = tuple(_thing(a, kinds[_id(a["category_id"])], size, path) for a in entries)
        outlined = frozenset(drawn - {thing.name for thing in things if thing.draw is None})
        told = [
            (t.name, t.box, t.crowd, a.get("segmentation"))
            for t, a in zip(things, entries, strict=True)
        ]
        digest = hashlib.sha256(json.dumps(told, sort_keys=True).encode()).hexdigest()
        video = image.get("video_id")
        listings[case.name] = Listing(
            things, outlined, None if video is None else _id(video), digest
        )
    return listings, _labels({number: name for number, name in kinds.items() if name in used})


def _id(value: object) -> str:
    return str(value).removesuffix(".0")


def _labels(kinds: dict[str, str]) -> LabelTable:
    """Ids become label values. If one cannot, such as 0, the classes are numbered from 1."""
    ids = {name: number for number, name in kinds.items()}
    fit = all(number.isdecimal() and 0 < int(number) <= MAX_LABEL_VALUE for number in ids.values())
    marks = [Mark(int(ids[name]) if fit else i, name) for i, name in enumerate(ids, 1)]
    return merge_labels({"": marks})


def _size(image: dict[str, Any], case: io.Case, path: Path) -> tuple[int, int]:
    shape = read_grid(case).shape
    if case.kind == "dicom" and shape[2:] == (1,):
        shape = shape[1::-1]
    elif len(shape) != 2:
        raise InputError(f"{path} has boxes for {case.source}, a volume; give it a mask instead.")
    claimed = tuple(
        int(float(image.get(k) or n)) for k, n in zip(("height", "width"), shape, strict=True)
    )
    if claimed != tuple(shape):
        raise InputError(
            f"{path} says that {case.source} is {claimed[1]} × {claimed[0]}, but it shows as "
            f"{shape[1]} × {shape[0]}; export the labels again from the same pictures."
        )
    return shape[0], shape[1]


def _thing(entry: dict[str, Any], name: str, size: tuple[int, int], path: Path) -> Thing:
    height, width = size
    runs = _runs(entry["segmentation"], size) if entry.get("segmentation") else None
    box = coco_mask.toBbox(runs) if runs and not entry.get("bbox") else entry["bbox"]
    left, top, wide, high = map(float, box)
    corners = np.clip(
        np.array([left, top, left + wide, top + high]) / [width, height, width, height], 0, 1
    )
    if (
        not math.isfinite(left + top + wide + high)
        or (corners[2:] <= corners[:2]).any()
        or max(wide, high) < 1
    ):
        raise InputError(
            f"Annotation {entry.get('id', '')} of {path} has the box {list(box)}, which holds no "
            "pixel of its picture; give [x, y, width, height] in pixels."
        )
    crowd = str(entry.get("iscrowd")).lower() in ("1", "1.0", "true")
    return Thing(name, tuple(corners.tolist()), partial(_decode, runs) if runs else None, crowd)


def _runs(segmentation: Any, size: tuple[int, int]) -> dict[str, Any]:
    if isinstance(segmentation, dict):
        if tuple(map(int, segmentation["size"])) != size:
            raise ValueError
        counts = segmentation["counts"]
        runs = {"size": list(size), "counts": counts}
        runs = runs if isinstance(counts, str) else coco_mask.frPyObjects(runs, *size)
        _decode(runs)  # refuses runs that are longer than the picture
        return runs
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # pycocotools takes memory by a polygon's length, however far outside the picture it runs.
    points = [np.clip(np.array(one, float), -max(size), 2 * max(size)).tolist() for one in polygons]
    points = [one for one in points if len(one) >= 6]
    if not points or np.isnan(np.concatenate(points)).any():
        raise ValueError
    return coco_mask.merge(coco_mask.frPyObjects(points, *size))


def _decode(runs: dict[str, Any]) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return torch.from_numpy(coco_mask.decode(runs) > 0)

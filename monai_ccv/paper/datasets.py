"""The user's data sets, and the paper's preprocessing."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from .. import io
from ..backbones.base import Backbone
from ..backbones.universeg import UniverSeg, grey
from ..context.annotation import Annotation
from ..context.examples import Example, Examples
from ..errors import InputError
from ..evaluation.split import Split, split


@dataclass(frozen=True)
class DataSet:
    """One class of one folder, which is one column of Table 1."""

    name: str
    value: int
    cases: Split[Example]


def read_data_sets(folder: Path, seed: int = 0) -> list[DataSet]:
    """Take the folder's own `test/`, `val/` and `pool/`, or else split its pictures 3:1:1."""
    if all((folder / part).is_dir() for part in Split._fields):
        found = [io.find_examples(folder / part) for part in Split._fields]
        examples = Examples.from_pairs([p for one in found for p in one.pairs], found[-1].labels)
        remaining = iter(examples)
        parts = Split(*([next(remaining) for _ in one.pairs] for one in found))
    else:
        examples = Examples.from_folder(folder)
        parts = split(examples.items, seed)

    data_sets = []
    for label in examples.labels:
        name = folder.resolve().name + f" {label.name}" * (len(examples.labels) > 1)
        test, val = ([e for e in part if label.value not in e.undeclared] for part in parts[:2])
        pool = [example for example in parts.pool if label.value in example.present]
        if len(pool) < 3 or not val or not test:
            raise InputError(
                f"{folder} has too few pictures of {label.name}: the pool, a fifth of them, needs "
                "three, and val and test one each; add more."
            )
        _picture(pool[0])  # refuses volumes before any work is done
        data_sets.append(DataSet(name, label.value, Split(test, val, pool)))
    return data_sets


def load(example: Example, value: int, backbone: Backbone) -> tuple[Tensor, Tensor]:
    """The picture, (1, 3, side, side) in [0, 1], and its mask on its own grid, (1, 1, H, W)."""
    image, annotation = _picture(example)
    picture = resize(image, backbone.side).expand(-1, 3, -1, -1)
    if isinstance(backbone, UniverSeg):
        picture = _stretch(grey(picture)).expand_as(picture)
    else:
        picture = (
            picture / 255 if image.min() >= 0 and 1 < image.max() <= 255 else _stretch(picture)
        )
    return picture, annotation.mask(value)[None, None].float()


def resize(pictures: Tensor, side: int) -> Tensor:
    return interpolate(pictures, size=side, mode="bilinear", antialias=True)


def resize_mask(masks: Tensor, side: int) -> Tensor:
    return interpolate(masks, size=side, mode="nearest-exact")


def _picture(example: Example) -> tuple[Tensor, Annotation]:
    image, annotation = example.load()
    if image.ndim != 3 or len(image) not in (1, 3):
        raise InputError(
            f"{example.name} is not a grey or colour picture, as the paper's protocol needs; "
            "score volumes with `monai-ccv evaluate`."
        )
    return image.as_subclass(Tensor)[None], annotation


def _stretch(picture: Tensor) -> Tensor:
    low, high = torch.aminmax(picture)
    return (picture - low) / (high - low).clamp(min=1e-8)

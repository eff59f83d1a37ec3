"""UniMed on whole scans."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import Tensor

from ..context.annotation import Annotation
from ..context.labels import LabelTable
from ..errors import InputError
from ..result import Rating, Result
from ..task.geometry import Layout
from .decoding import Decoded, batched, decode, pool_slices
from .model.network import UniMed
from .reading import slices_of
from .vocabulary import TASKS, tasks_in

_DOUBT = 1.5  # how near, in logits, a score may come to its threshold without a flag


@dataclass(frozen=True)
class Box:
    """One object in one slice.

    Args:
        value: its class's label value.
        start: its near corner, in pixels along the scan's own axes: (row, column) or (i, j, k).
        stop: its far corner. A box around the first pixel alone runs from 0 to 1.
    """

    name: str
    value: int
    score: float
    start: tuple[float, ...]
    stop: tuple[float, ...]


@dataclass(frozen=True)
class PictureClass:
    """The class chosen for a whole scan, with the probability of each that it could have had."""

    name: str
    probabilities: dict[str, float]


@dataclass(frozen=True, eq=False)
class Prediction:
    """One scan's answers. A task that was not asked for, or not learned, has none.

    Args:
        result: masks on the scan's grid, for `labels`. Its ratings estimate no Dice; they flag
            a class whose presence is in doubt.
        classes: one for each group of classes that exclude each other.
        presence: by class of objects, the best score in any slice.
    """

    result: Result | None
    labels: LabelTable
    boxes: tuple[Box, ...]
    classes: tuple[PictureClass, ...]
    presence: dict[str, float]


class UniMedInferer(Inferer):
    """Classify, detect and segment with a trained UniMed, singly or jointly.

    Args:
        text: one class, or several with commas or as a list. Without it, every class.
        tasks: some of "classify", "detect" and "segment".

    Attributes:
        predictions: those of the last call, one for each scan.
    """

    def __init__(
        self, text: str | Sequence[str] | None = None, tasks: str | Sequence[str] = TASKS
    ) -> None:
        self.text = text if text is None or isinstance(text, str) else ", ".join(text)
        self.tasks = tasks_in(tasks)
        self.predictions: list[Prediction] = []

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> MetaTensor:
        """(B, C, *spatial) scans to (B, L, *spatial) label maps; L is 1 unless classes overlap.

        `meta` holds each scan's "boxes", "classes" and "ratings".
        """
        self.predictions = found = [self.predict(image, network) for image in inputs]
        layers = [one.result.mask.layers if one.result else torch.zeros(0) for one in found]
        dtype = torch.int32 if any(one.dtype == torch.int32 for one in layers) else torch.uint8
        masks = torch.zeros(len(found), max([1, *map(len, layers)]), *inputs.shape[2:], dtype=dtype)
        for mask, own in zip(masks, layers, strict=True):
            if len(own):
                mask[: len(own)] = own
        output = MetaTensor(masks.to(inputs.device))
        if isinstance(inputs, MetaTensor):
            output.copy_meta_from(inputs)
        output.meta["boxes"] = [one.boxes for one in found]
        output.meta["classes"] = [one.classes for one in found]
        output.meta["ratings"] = [one.result.ratings if one.result else () for one in found]
        return output

    def named(self, network: UniMed) -> tuple[int, ...]:
        """The classes that the text names. It is refused if the model can answer nothing."""
        vocabulary = network.vocabulary
        named = vocabulary.parse(self.text)
        if not any(vocabulary.having(task, named) for task in self.tasks):
            able = [task for task in TASKS if vocabulary.having(task, named)]
            raise InputError(
                f"The model had no labels to {' or '.join(self.tasks)} {self.text or 'anything'}; "
                f"ask it to {' or '.join(able)}."
            )
        return named

    def labels(self, network: UniMed) -> LabelTable:
        """The classes that get a mask."""
        return network.vocabulary.labels(self.named(network)) if "segment" in self.tasks else ()

    def predict(self, image: Tensor, network: UniMed) -> Prediction:
        """Answer for one scan, (C, H, W) or (C, I, J, K), in its file's own intensities."""
        if image.ndim not in (3, 4):
            raise InputError(f"A scan is (C, H, W) or (C, I, J, K), not {tuple(image.shape)}.")
        named, labels = self.named(network), self.labels(network)
        layout, vocabulary = Layout.of(image), network.vocabulary
        count, _, *size = layout.to_slices(torch.empty(image.shape, device="meta")).shape
        masks: dict[int, dict[int, Tensor]] = defaultdict(dict)
        boxes, logits, showing, presence = [], [], [], dict[str, float]()
        for index, answer in enumerate(self._answers(image, network, named)):
            found = answer.found(network)
            for place, mask in answer.masks(network, size, found if labels else set()).items():
                masks[vocabulary[place].value][index] = mask
            for place, score, corners in answer.boxes:
                if place in found:
                    extent = _on_grid(corners, index, layout, image.shape[1:])
                    boxes.append(
                        Box(vocabulary[place].name, vocabulary[place].value, score, *extent)
                    )
            for place, score in answer.presence.items():
                name = vocabulary[place].name
                presence[name] = max(score, presence.get(name, 0.0))
            logits.append(answer.picture)
            showing.append(bool(found))

        result = None
        if labels:
            whole = ((v, _assemble(parts, (count, *size), layout)) for v, parts in masks.items())
            ratings = [
                Rating(one.value, None, None, None, doubts(network, one.name, presence[one.name]))
                for one in labels
            ]
            result = Result(Annotation.from_masks(whole, image.shape[1:]), tuple(ratings))
        classes = _classify(network, pool_slices(logits, showing), named)
        boxes.sort(key=lambda box: -box.score)
        chosen = tuple(classes) if "classify" in self.tasks else ()
        return Prediction(result, labels, tuple(boxes), chosen, presence)

    def _answers(self, image: Tensor, network: UniMed, named: Sequence[int]) -> Iterator[Decoded]:
        for slices in batched(slices_of(image, network.reading.intensity)):
            yield from decode(network, slices, named, boxes="detect" in self.tasks)


def doubts(network: UniMed, name: str, score: float) -> tuple[str, ...]:
    """Why a person should look, if the class's score lies close to its threshold."""
    threshold = network.reading.threshold(name)
    distance = torch.tensor([score, threshold]).logit(1e-6).diff().abs()
    if distance >= _DOUBT:
        return ()
    return (
        f"The model is unsure if {name} is there: it scores {score:.2f} against {threshold:.2f}.",
    )


def _classify(network: UniMed, logits: Tensor, named: tuple[int, ...]) -> Iterable[PictureClass]:
    vocabulary = network.vocabulary
    asked = vocabulary.having("classify", named)
    for group in dict.fromkeys(tuple(vocabulary.rivals(place, named)) for place in asked):
        names = [vocabulary[place].name for place in group]
        chances = logits[list(group)].softmax(0)
        yield PictureClass(names[chances.argmax()], dict(zip(names, chances.tolist(), strict=True)))


def _assemble(slices: dict[int, Tensor], shape: tuple[int, ...], layout: Layout) -> Tensor:
    stack = torch.zeros(shape, dtype=torch.bool)
    for index, mask in slices.items():
        stack[index] = mask
    return layout.from_slices(stack[:, None])[0]


def _on_grid(
    corners: Sequence[float], index: int, layout: Layout, shape: Sequence[int]
) -> tuple[tuple[float, ...], ...]:
    """A box in an upright slice, as its start and stop along the scan's own axes."""
    left, top, right, bottom = corners
    *across, rows, columns = layout.order
    spans = {axis: (float(index), index + 1.0) for axis in across}
    spans[rows] = top * shape[rows], bottom * shape[rows]
    spans[columns] = left * shape[columns], right * shape[columns]
    for axis in layout.flipped:
        spans[axis] = shape[axis] - spans[axis][1], shape[axis] - spans[axis][0]
    return tuple(zip(*(spans[axis] for axis in sorted(spans)), strict=True))

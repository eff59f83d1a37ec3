"""Scans with whatever labels they have, and their slices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ... import io
from ...context.annotation import Annotation
from ...context.examples import Example, Examples
from ...context.labels import LabelTable
from ...errors import InputError
from ...task.geometry import Layout
from ...task.intensity import Intensity
from ..reading import slices_of
from ..vocabulary import Vocabulary

Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, from 0 to 1 across the picture."""


@dataclass(frozen=True)
class Thing:
    """One object in a picture.

    Args:
        draw: gives its (H, W) mask when needed; None if only its box is known.
        crowd: it stands for several objects, so its box is no target.
    """

    name: str
    box: Corners
    draw: Callable[[], Tensor] | None = None
    crowd: bool = False

    @property
    def area(self) -> float:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])


@dataclass(frozen=True, eq=False)
class Scan:
    """A picture or a volume with its labels. It holds no pixels.

    Args:
        source: its files, or an example if it has a mask.
        labels: the names of that mask's values.
        listed: objects from a COCO file.
        outlined: classes whose masks are complete here. Of any other, masks are unknown.
        boxed: classes whose boxes are complete here.
        tag: the class of the whole scan.
        group: scans that share one, as a video's frames do, are never split for validation.
        listing: changes whenever `listed` does.
    """

    source: io.Case | Example
    labels: LabelTable = ()
    listed: tuple[Thing, ...] = ()
    outlined: frozenset[str] = frozenset()
    boxed: frozenset[str] = frozenset()
    tag: str | None = None
    group: str | None = None
    listing: str = ""

    @classmethod
    def of(cls, example: Example, labels: LabelTable) -> "Scan":
        declared = frozenset(c.name for c in labels if c.value not in example.undeclared)
        return cls(example, labels, outlined=declared, boxed=declared)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def case(self) -> io.Case:
        """Its files. A scan that was given as a tensor has none."""
        case = self.source.case if isinstance(self.source, Example) else self.source
        return case or io.Case(self.name, (), "picture")

    @property
    def content(self) -> str:
        """A hash that copies of one scan share, whatever their labels."""
        return (self.case if self.case.files else self.source).fingerprint

    @property
    def present(self) -> frozenset[str]:
        drawn = self.source.present if isinstance(self.source, Example) else ()
        names = [label.name for label in self.labels if label.value in drawn]
        return frozenset([*names, *(thing.name for thing in self.listed)])

    @property
    def is_labelled(self) -> bool:
        return bool(self.boxed or self.tag)

    def load(self) -> tuple[Tensor, Annotation | None]:
        if isinstance(self.source, Example):
            return self.source.load()
        return io.read_image(self.source), None


@dataclass(frozen=True, eq=False)
class ScanSet:
    """Scans that were labelled together. It says nothing of classes that it does not list.

    Args:
        labels: its classes of objects, with the values and colours that the user gave them.
        notes: sentences on what was left out.
    """

    name: str
    scans: tuple[Scan, ...]
    labels: LabelTable = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, examples: Examples, name: str = "examples") -> "ScanSet":
        return cls(name, tuple(Scan.of(one, examples.labels) for one in examples), examples.labels)

    @property
    def tags(self) -> list[str]:
        return sorted({scan.tag for scan in self.scans if scan.tag})


@dataclass(frozen=True, eq=False)
class Picture:
    """One slice, (3, H, W) in [0, 1]. `unknown` (H, W) is true where nothing was labelled."""

    scan: Scan
    image: Tensor
    things: tuple[Thing, ...] = ()
    unknown: Tensor | None = None
    tag: str | None = None
    is_slice: bool = False


def require_known(scans: ScanSet, vocabulary: Vocabulary) -> None:
    """Refuse to score a set that shares no class with the model."""
    names = [*(label.name for label in scans.labels), *scans.tags]
    if all(vocabulary.find(name) is None for name in names):
        raise InputError(
            f"{scans.name} labels {', '.join(names) or 'nothing'}, but the model's classes are "
            f"{', '.join(concept.name for concept in vocabulary)}; name its classes alike."
        )


def pictures_of(scan: Scan, intensity: Intensity) -> Iterator[Picture]:
    """The scan's labelled slices. Each connected part of a mask is an object."""
    image, mask = scan.load()
    layout = Layout.of(image)
    layers = known = None
    if mask is not None:
        layers = layout.to_slices(mask.layers)
        if mask.weight is not None:
            known = layout.to_slices(mask.weight.expand(1, *image.shape[1:]))[:, 0] > 0
    for index, plane in enumerate(slices_of(image, intensity)):
        if known is not None and not known[index].any():
            continue
        things = [*scan.listed]
        if layers is not None:
            things += _parts(layers[index].numpy(), scan.labels)
        unknown = None if known is None or known[index].all() else ~known[index]
        # A volume's class is taken to show where its outlines are.
        tag = scan.tag if things or not scan.present else None
        yield Picture(scan, plane, tuple(things), unknown, tag, is_slice=image.ndim == 4)


def _parts(layers: np.ndarray, labels: LabelTable) -> Iterator[Thing]:
    height, width = layers.shape[1:]
    for label in labels:
        parts, _ = ndimage.label((layers == label.value).any(0), np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
            left, right = columns.start / width, columns.stop / width
            box = (left, rows.start / height, right, rows.stop / height)
            yield Thing(label.name, box, partial(torch.eq, torch.from_numpy(parts), number))

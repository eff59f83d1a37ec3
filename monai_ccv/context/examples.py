"""The outlined scans that define a task."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from monai.data import MetaTensor
from torch import Tensor

from .. import io
from ..errors import InputError
from ..io.detached import companions
from ..io.drawing import renumber, to_layers
from .annotation import Annotation
from .labels import Label, LabelTable, Mark, as_marks, match_labels, merge_labels, undeclared_labels
from .sparse import looks_sparse


@dataclass(frozen=True)
class Example:
    """One outlined scan. It holds no pixels: `load` reads them each time.

    Args:
        case: the scan's files, unless it was given as a tensor.
        present: values of the classes that are drawn in it.
        undeclared: values of the classes about which it says nothing.
    """

    name: str
    fingerprint: str
    load: Callable[[], tuple[MetaTensor, Annotation]]
    case: io.Case | None = None
    present: frozenset[int] = frozenset()
    undeclared: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Examples:
    """An immutable set of examples with their label table, keyed by content."""

    items: tuple[Example, ...]
    labels: LabelTable

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.items)

    @property
    def key(self) -> str:
        """Changes whenever a scan, a mask or the label table does."""
        return _digest([item.fingerprint for item in self], self.labels)

    def classes_by_example(self) -> dict[str, dict[str, str]]:
        """For each example and class name: `drawn`, `absent` or `unknown`."""

        def state(item: Example, value: int) -> str:
            if value in item.undeclared:
                return "unknown"
            return "drawn" if value in item.present else "absent"

        return {
            item.name: {label.name: state(item, label.value) for label in self.labels}
            for item in self
        }

    @classmethod
    def from_folder(cls, folder: str | Path, sparse: bool = False) -> "Examples":
        """Read `images/` with `masks/`, or a Decathlon, nnU-Net or MONAI Label folder.

        With `sparse`, a volume's empty slices count as unlabelled, not as background.
        """
        found = io.find_examples(folder)
        return cls.from_pairs(found.pairs, found.labels, sparse, ignore=found.ignore)

    @classmethod
    def from_pairs(
        cls,
        pairs: Iterable[tuple[str | Path | io.Case, str | Path]],
        labels: Sequence[Label | Mark] | None = None,
        sparse: bool = False,
        ignore: int | None = None,
    ) -> "Examples":
        """Take (scan, mask file) pairs, in order.

        `labels` gives names and colours. Voxels of the value `ignore` count as unlabelled.
        """
        files = [(io.as_case(image), Path(mask)) for image, mask in pairs]
        if not files:
            raise InputError("There are no examples; outline at least one scan.")
        marks = {}
        for case, mask in files:
            drawing = io.read_drawing(mask, case=case)
            marks[str(mask)] = [mark for mark in drawing.marks if mark.value != ignore]
            if not sparse and len(marks[str(mask)]) == len(drawing.marks):
                _refuse_sparse(drawing.layers, drawing.grid.affine, str(mask))
        table = merge_labels(marks, as_marks(labels))
        if not table:
            raise InputError(
                f"Every example mask in {files[0][1].parent} is empty; outline at least one."
            )

        items = []
        for case, mask in files:
            told = marks[str(mask)]
            values = match_labels(told, table, str(mask))
            drawn = {mark.value for mark in told if not mark.empty}
            present = frozenset(new for old, new in values.items() if old in drawn)
            undeclared = undeclared_labels(told, values, table)
            content = io.fingerprint([mask, *companions(mask)])
            fingerprint = _digest(
                case.fingerprint, content, values, sorted(undeclared), sparse, ignore
            )
            load = partial(_load, case, mask, values, undeclared, sparse, ignore)
            items.append(Example(case.name, fingerprint, load, case, present, undeclared))
        return cls(tuple(items), table)

    @classmethod
    def from_tensors(
        cls,
        images: Iterable[Tensor | np.ndarray],
        masks: Iterable[Tensor | np.ndarray | Annotation],
        labels: Sequence[Label | Mark] | None = None,
        sparse: bool = False,
    ) -> "Examples":
        """Take (C, *spatial) scans, each with a label map, (*spatial) or (L, *spatial)."""
        scans, given = [_as_scan(image) for image in images], list(masks)
        if not scans or len(scans) != len(given):
            raise InputError(f"There are {len(scans)} images and {len(given)} masks; give pairs.")
        items, marks = [], {}
        for index, (scan, mask) in enumerate(zip(scans, given, strict=True)):
            name = f"example {index}"
            annotation = _as_annotation(mask, scan, name)
            if annotation.weight is None and sparse:
                annotation = annotation.as_sparse(scan.affine)
            elif annotation.weight is None:
                _refuse_sparse(
                    annotation.layers.numpy(), scan.affine.numpy(), f"The mask of {name}"
                )
            marks[name] = [Mark(value) for value in annotation.counts()]
            items.append((name, scan, annotation))
        if not any(marks.values()):
            raise InputError("Every example mask is empty; outline the structure in one.")
        table = merge_labels(marks, as_marks(labels))
        return cls(tuple(_held(*item, marks[item[0]], table) for item in items), table)


def _load(
    case: io.Case,
    mask: Path,
    values: dict[int, int],
    undeclared: frozenset[int],
    sparse: bool,
    ignore: int | None,
) -> tuple[MetaTensor, Annotation]:
    image = io.read_image(case)
    drawn = Annotation(torch.from_numpy(io.read_drawing(mask, image=image, case=case).layers))
    layers = torch.from_numpy(renumber(drawn.layers.numpy(), values))
    annotation = Annotation(layers, undeclared=undeclared)
    if ignore and (unlabelled := drawn.mask(ignore)).any():
        return image, replace(annotation, weight=~unlabelled)
    return image, annotation.as_sparse(image.affine) if sparse else annotation


def _held(
    name: str, scan: MetaTensor, annotation: Annotation, marks: list[Mark], labels: LabelTable
) -> Example:
    values = match_labels(marks, labels, name)
    layers = renumber(annotation.layers.numpy(), values)
    mask = replace(annotation, layers=torch.from_numpy(layers))
    parts = [scan, scan.affine, mask.layers, *([] if mask.weight is None else [mask.weight])]
    arrays = (np.ascontiguousarray(part.cpu().numpy()) for part in parts)
    hashes = [(array.shape, hashlib.sha256(array.data).digest()) for array in arrays]
    fingerprint = _digest(hashes, sorted(mask.undeclared))
    present = frozenset(values.values())
    return Example(name, fingerprint, lambda: (scan, mask), None, present, mask.undeclared)


def _as_scan(image: Tensor | np.ndarray) -> MetaTensor:
    # A copy, so that later changes to the caller's tensor do not outdate the fingerprint.
    scan = image if isinstance(image, MetaTensor) else MetaTensor(image)
    return scan.detach().to("cpu", torch.float32, copy=True)  # type: ignore[return-value]


def _as_annotation(
    mask: Tensor | np.ndarray | Annotation, scan: MetaTensor, name: str
) -> Annotation:
    if not isinstance(mask, Annotation):
        array = np.array(mask.detach().cpu().numpy() if isinstance(mask, Tensor) else mask)
        array = array[None] if array.ndim < scan.ndim else array
        mask = Annotation(torch.from_numpy(to_layers(array, f"The mask of {name}")))
    if scan.ndim not in (3, 4) or mask.layers.shape[1:] != scan.shape[1:]:
        raise InputError(
            f"The image of {name} is {tuple(scan.shape)} and its mask {tuple(mask.layers.shape)}; "
            "give (C, H, W) or (C, I, J, K) images, with masks of the same size."
        )
    return replace(mask, layers=mask.layers.cpu())


def _refuse_sparse(layers: np.ndarray, affine: np.ndarray, mask: str) -> None:
    if layers.ndim == 4 and looks_sparse(layers, affine):
        raise InputError(
            f"{mask} is outlined on only some slices; add --sparse (sparse=True in Python) so "
            "that the others count as unlabelled, or outline them all."
        )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()

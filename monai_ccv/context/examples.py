"""The outlined scans that define a task."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from monai.data import MetaTensor

from .annotation import Annotation
from .labels import LabelTable


@dataclass(frozen=True)
class Example:
    """One outlined scan. It holds no pixels: `load` reads them each time."""

    name: str
    fingerprint: str
    load: Callable[[], tuple[MetaTensor, Annotation]]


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
        content = repr(([item.fingerprint for item in self], self.labels))
        return hashlib.sha256(content.encode()).hexdigest()

"""The dictionary form of a transform."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.transforms import InvertibleTransform, MapTransform

Data = Mapping[Hashable, Any]


class Keyed(MapTransform):
    """Apply one array transform to each key."""

    def __init__(
        self, transform: Callable[..., Any], keys: KeysCollection, allow_missing_keys: bool
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform: Any = transform

    def __call__(self, data: Data) -> dict[Hashable, Any]:
        return self._each(self.transform, data)

    def _each(self, function: Callable[[Any], Any], data: Data) -> dict[Hashable, Any]:
        return {**data, **{key: function(data[key]) for key in self.key_iterator(data)}}


class InvertibleKeyed(Keyed, InvertibleTransform):
    def inverse(self, data: Data) -> dict[Hashable, Any]:
        return self._each(self.transform.inverse, data)

"""Transforms that change values and leave every pixel in its place."""

from monai.config import KeysCollection
from monai.transforms import Transform
from monai.utils import convert_to_dst_type
from torch import Tensor

from monai_ccv.context.annotation import Annotation
from monai_ccv.task.intensity import Intensity

from .keyed import Keyed


class WindowIntensity(Transform):
    """(C, *spatial) to [0, 1]: a window for CT, the scan's own robust range for the rest.

    Args:
        intensity: from `Intensity.fit`; by default, one that needs no examples.
    """

    def __init__(self, intensity: Intensity | None = None) -> None:
        self.intensity = intensity or Intensity()

    def __call__(self, image: Tensor) -> Tensor:
        windowed = self.intensity(image)
        return convert_to_dst_type(windowed, image, dtype=windowed.dtype)[0]


class WindowIntensityd(Keyed):
    """`WindowIntensity` on each key."""

    def __init__(
        self,
        keys: KeysCollection,
        intensity: Intensity | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(WindowIntensity(intensity), keys, allow_missing_keys)


class AsLabelMap(Transform):
    """(L, *spatial) layers to (1, *spatial). Where classes overlap, the smaller one wins."""

    def __call__(self, layers: Tensor) -> Tensor:
        flat = Annotation(layers.as_subclass(Tensor)).label_map()
        return convert_to_dst_type(flat[None], layers)[0]


class AsLabelMapd(Keyed):
    """`AsLabelMap` on each key."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(AsLabelMap(), keys, allow_missing_keys)

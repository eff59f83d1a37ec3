"""Transforms that reorder axes. They resample nothing, so each has an exact inverse."""

from abc import abstractmethod

import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform
from monai.utils import TraceKeys, convert_to_tensor
from torch import Tensor

from monai_ccv.task.geometry import Layout

from .keyed import InvertibleKeyed


class _Reorder(InvertibleTransform):
    @abstractmethod
    def layout(self, image: MetaTensor) -> Layout: ...

    def __call__(self, data: Tensor) -> MetaTensor:
        image = convert_to_tensor(data, track_meta=True)
        layout = self.layout(image)
        slices = layout.to_slices(image)
        moved = MetaTensor(slices[0] if layout.across is None else slices.transpose(0, 1))
        moved.copy_meta_from(image)
        flips = torch.eye(len(image.affine), dtype=torch.float64)
        for axis in layout.flipped:
            flips[axis, axis], flips[axis, -1] = -1, image.shape[1 + axis] - 1
        columns = [*layout.order, *range(len(layout.order), len(flips))]
        moved.affine = image.affine @ flips[:, columns]
        self.push_transform(moved, extra_info={"affine": image.affine, "layout": vars(layout)})
        return moved

    def inverse(self, data: MetaTensor) -> MetaTensor:
        restored = data.clone()
        known = self.pop_transform(restored)[TraceKeys.EXTRA_INFO]
        layout, plain = Layout(**known["layout"]), restored.as_tensor()
        slices = plain[None] if layout.across is None else plain.transpose(0, 1)
        restored = MetaTensor(layout.from_slices(slices)).copy_meta_from(restored)
        restored.affine = known["affine"]
        return restored


class HangSlices(_Reorder):
    """A volume to (C, slices, H, W), cut across its thickest axis and upright for a radiologist.

    A picture stays (C, H, W).
    """

    def layout(self, image: MetaTensor) -> Layout:
        return Layout.of(image)


class HangSlicesd(InvertibleKeyed):
    """`HangSlices` on each key."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(HangSlices(), keys, allow_missing_keys)


class ColumnsFirst(_Reorder):
    """A picture's (C, H, W) to the (C, W, H) of MONAI's writers. A volume stays as it is."""

    def layout(self, image: MetaTensor) -> Layout:
        return Layout(order=(1, 0)) if image.ndim == 3 else Layout(order=(0, 1, 2), across=0)


class ColumnsFirstd(InvertibleKeyed):
    """`ColumnsFirst` on each key."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(ColumnsFirst(), keys, allow_missing_keys)

"""Transforms that read and write files."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform
from torch import Tensor

from monai_ccv import io
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import LabelTable
from monai_ccv.errors import InputError

from .keyed import Data, Keyed


class LoadScan(Transform):
    """A path or `Case` to (C, H, W) or (C, I, J, K), in the file's own intensities.

    A tensor passes through, for hosts that load scans themselves.
    """

    def __call__(self, source: str | Path | io.Case | Tensor) -> Tensor:
        return source if isinstance(source, Tensor) else io.read_image(source)


class LoadScand(Keyed):
    """`LoadScan` on each key. The `Case` that was read is kept under `KEY_case`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(LoadScan(), keys, allow_missing_keys)

    def __call__(self, data: Data) -> dict[Hashable, Any]:
        files = [key for key in self.key_iterator(data) if not isinstance(data[key], Tensor)]
        cases = {key: io.as_case(data[key]) for key in files}
        return super().__call__({**data, **cases, **{f"{key}_case": cases[key] for key in files}})


class LoadMask(Transform):
    """A mask file to label maps, (L, *spatial), on a scan's grid. L is 1 unless classes overlap.

    Args:
        labels: the table whose values the classes take; by default they keep the file's.
    """

    def __init__(self, labels: LabelTable | None = None) -> None:
        self.labels = labels

    def __call__(  # type: ignore[override]
        self, path: str | Path, image: MetaTensor, case: io.Case | None = None
    ) -> MetaTensor:
        mask = io.read_mask(path, image=image, case=case, labels=self.labels)
        return MetaTensor(mask.layers, affine=image.affine.clone())


class LoadMaskd(Keyed):
    """`LoadMask` on each key, onto the scan that `LoadScand` put under `image_key`."""

    def __init__(
        self,
        keys: KeysCollection,
        image_key: str = "image",
        labels: LabelTable | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(LoadMask(labels), keys, allow_missing_keys)
        self.image_key = image_key

    def __call__(self, data: Data) -> dict[Hashable, Any]:
        image, case = data[self.image_key], data.get(f"{self.image_key}_case")
        return self._each(lambda path: self.transform(path, image, case), data)


class SaveMask(Transform):
    """Write label maps, (L, *spatial), as `output_dir/CASE.*`, and pass them on.

    Args:
        labels: names and colours, such as `examples.labels`.
        format: one of `io.FORMATS`; by default, the one that suits the scan.
        overwrite: whether to replace a file that is there. This keeps no records, so it cannot
            tell an old result from a correction, or from another scan's of the same name.
    """

    def __init__(
        self,
        output_dir: str | Path,
        labels: LabelTable,
        format: str | None = None,
        overwrite: bool = False,
    ) -> None:
        self.output_dir, self.labels = output_dir, labels
        self.format, self.overwrite = format, overwrite

    def __call__(self, mask: Tensor, scan: str | Path | io.Case) -> Tensor:  # type: ignore[override]
        case = io.as_case(scan)
        path = io.mask_path(case, self.output_dir, self.format)
        if path.exists() and not self.overwrite:
            raise InputError(f"{path} exists; move it, or pass overwrite=True.")
        layers = mask.as_subclass(Tensor)
        annotation = Annotation(layers.round().int() if layers.is_floating_point() else layers)
        io.write_mask(annotation, case=case, labels=self.labels, path=path, format=self.format)
        return mask


class SaveMaskd(Keyed):
    """`SaveMask` on each key, for the scan that `LoadScand` read under `image_key`."""

    def __init__(
        self,
        keys: KeysCollection,
        output_dir: str | Path,
        labels: LabelTable,
        image_key: str = "image",
        format: str | None = None,
        overwrite: bool = False,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(SaveMask(output_dir, labels, format, overwrite), keys, allow_missing_keys)
        self.image_key = image_key

    def __call__(self, data: Data) -> dict[Hashable, Any]:
        return self._each(lambda mask: self.transform(mask, data[f"{self.image_key}_case"]), data)

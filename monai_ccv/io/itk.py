"""NRRD and MetaImage, through ITK. NRRD masks carry names and colours as 3D Slicer stores them."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..context.annotation import Annotation
from ..context.labels import LabelTable, Mark
from ..errors import InputError
from .case import Case
from .detached import header_fields
from .drawing import Drawing
from .formats import split_name
from .grid import LPS, ROWS_FIRST, Grid, checked_affine
from .limits import check_shape, check_stored


def read_grid(path: Path) -> Grid:
    return _grid(_open(path), path)


def read_pixels(path: Path) -> tuple[np.ndarray, Grid]:
    reader = _open(path)
    grid = _grid(reader, path)
    values = sitk.GetArrayFromImage(reader.Execute())
    stored = grid.shape if len(grid.shape) == 2 else grid.shape[::-1]
    values = values.reshape(-1, *stored, reader.GetNumberOfComponents())
    values = np.moveaxis(values, -1, 1).reshape(-1, *stored)
    return values if len(stored) == 2 else values.transpose(0, 3, 2, 1), grid


def is_colour(path: Path) -> bool:
    """Whether several values per voxel are its colour, rather than a time series."""
    reader, kinds = _open(path), header_fields(path).get("kinds", "")
    three = reader.GetNumberOfComponents() == 3 and reader.GetPixelID() == sitk.sitkVectorUInt8
    return "color" in kinds or (three and not re.search("list|time", kinds))


def read_array(path: Path, decoder: str) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO=decoder))


def read_drawing(path: Path, case: Case | None, target: Grid | None) -> Drawing:
    layers, grid = read_pixels(path)
    segments = list(_segments(_open(path), layered=len(layers) > 1))
    if len(layers) == 1:
        return Drawing.of_values(layers[0], grid, path, [mark for mark, _ in segments])
    if not segments:
        raise InputError(f"{path} holds {len(layers)} volumes; save the mask as one label map.")
    regions = ((mark, layers[layer] == mark.value) for mark, layer in segments)
    return Drawing.of_regions(regions, grid, path)


def write(
    path: Path, mask: Annotation, grid: Grid, labels: LabelTable, description: str, flat: bool
) -> None:
    """Write NRRD, with a layer for each set of classes that overlap. `flat` keeps 2D as 2D."""
    layers, affine = grid.as_volume(mask.layers.numpy())
    values = layers.astype(np.uint8 if layers.dtype == np.uint8 else np.uint16, copy=False)
    parts = [sitk.GetImageFromArray(np.ascontiguousarray(layer.T)) for layer in values]
    image = sitk.Compose(parts) if len(parts) > 1 else parts[0]
    del parts
    set_geometry(image, affine)
    if flat:
        image = image[:, :, 0]

    homes = {v: n for n, layer in enumerate(mask.layers) for v in Annotation(layer).counts()}
    fields = {"Description": description, "Segmentation_MasterRepresentation": "Binary labelmap"}
    for index, label in enumerate(labels):
        segment = {
            "ID": f"Segment_{label.value}",
            "Name": label.name,
            "Color": " ".join(f"{part / 255:.6f}" for part in label.colour),
            "LabelValue": label.value,
            "Layer": homes.get(label.value, 0),
            "Extent": " ".join(f"0 {size - 1}" for size in layers.shape[1:]),
        }
        fields |= {f"Segment{index}_{key}": str(value) for key, value in segment.items()}
    for key, text in fields.items():
        image.SetMetaData(key, " ".join(text.split()))
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
        # ITK can miss a write that fails as the file closes.
        sitk.ReadImage(str(path))
    except RuntimeError as error:
        raise OSError("The mask could not be written; the disk may be full.") from error


def set_geometry(image: sitk.Image, affine: np.ndarray) -> None:
    """`affine` is from voxel to RAS mm."""
    affine = LPS @ affine
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())


def _open(path: Path) -> Any:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO("NrrdImageIO" if split_name(path)[1] == "nrrd" else "MetaImageIO")
    fields = header_fields(path)
    claimed = fields.get("sizes") or fields.get("dimsize") or ""
    check_shape([int(size) for size in claimed.split()], path)
    reader.ReadImageInformation()
    shape = (*reader.GetSize(), reader.GetNumberOfComponents())
    check_shape(shape, path)
    if path.suffix.lower() in (".nrrd", ".mha") and not fields.get("encoding", "").startswith("bz"):
        raw = fields.get("encoding") == "raw" or fields.get("compresseddata") == "False"
        check_stored(path, math.prod(shape), compressed=not raw)
    return reader


def _grid(reader: Any, path: Path) -> Grid:
    size, affine = reader.GetSize(), np.eye(4)
    axes = min(len(size), 3)
    direction = np.reshape(reader.GetDirection(), (len(size), len(size)))
    affine[:axes, :axes] = (direction * reader.GetSpacing())[:axes, :axes]
    affine[:axes, 3] = reader.GetOrigin()[:axes]
    affine, fields = checked_affine(LPS @ affine, path), header_fields(path)
    placed = bool({"spacedirections", "transformmatrix", "offset", "position"} & set(fields))
    measured = placed or bool({"spacings", "elementspacing", "elementsize"} & set(fields))
    if axes == 2:
        return Grid((size[1], size[0]), affine @ ROWS_FIRST, measured, placed)
    return Grid(tuple(size[:3]), affine, measured, placed)


def _segments(reader: Any, *, layered: bool) -> Iterator[tuple[Mark, int]]:
    """Slicer's segments, each with its layer. Before version 4.11, each had a layer to itself."""
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    numbers = {int(found[1]) for key in fields if (found := re.match(r"Segment(\d+)_", key))}
    for number in sorted(numbers):
        name, colour, value, layer = (
            fields.get(f"Segment{number}_{key}") for key in ("Name", "Color", "LabelValue", "Layer")
        )
        rgb = None
        if colour:
            red, green, blue = (round(255 * min(float(part), 1)) for part in colour.split()[:3])
            rgb = red, green, blue
        name = name.encode(errors="replace").decode() if name else None
        yield Mark(int(value or 1), name, rgb), int(layer or (number if layered else 0))

"""Small scans, and what a client does with them."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from monai_ccv import io
from tests.io import builders

OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = Rotation.from_euler("xyz", (12, -9, 20), degrees=True).as_matrix() * (0.8, 1.3, 3)
OBLIQUE[:3, 3] = -20, 15, 40
LIVER = {"label_info": [{"name": "liver", "idx": 1}]}


def ball(seed, shape=(45, 33, 7)):
    """A bright ellipsoid off the centre of a noisy volume, and its mask."""
    random = np.random.default_rng(seed)
    centre = np.array([random.uniform(0.3, 0.4), random.uniform(0.55, 0.65), 0.4]) * shape
    radii = random.uniform(0.9, 1.1) * np.array([10, 7, 2.3])
    inside = (((np.moveaxis(np.indices(shape), 0, -1) - centre) / radii) ** 2).sum(-1) < 1
    scan = np.where(inside, 200, 20) + random.integers(-15, 15, shape)
    return scan.astype(np.int16), inside.astype(np.uint8)


def write_series(folder, seed, **attributes):
    datasets = builders.slices(ball(seed)[0], OBLIQUE, **attributes)
    for index, dataset in enumerate(datasets):
        builders.save(Path(folder, f"{index}.dcm"), dataset)
    return datasets


def drawn_on(scan, values, path):
    """Save (column, row, slice) values with the geometry of a scan's file, as Slicer does."""
    image, source = sitk.GetImageFromArray(values.T), sitk.ReadImage(str(scan))
    image.CopyInformation(source if source.GetDimension() == 3 else sitk.JoinSeries([source]))
    sitk.WriteImage(image, str(path))
    return str(path)


def voxels(path):
    """(column, row, slice), by another reader than ours."""
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path))).T


def same_place(one, other):
    images = [sitk.ReadImage(str(path)) for path in (one, other)]
    first, second = (
        [*image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()]
        for image in images
    )
    return np.allclose(first, second, atol=1e-3)


def seg_voxels(seg, series):
    return io.read_mask(seg, case=io.as_case(series)).layers[0].numpy()


def dice(one, other):
    return 2 * np.logical_and(one, other).sum() / (np.count_nonzero(one) + np.count_nonzero(other))

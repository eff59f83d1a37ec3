import itertools

import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, Invertd, Orientation

from monai_ccv import transforms as t
from monai_ccv.errors import InputError
from tests.runs.helpers import Threshold, disc, load, save

ORIENTATIONS = [
    "".join(axes)
    for sides in itertools.product("LR", "PA", "IS")
    for axes in itertools.permutations(sides)
]


def volume():
    affine = torch.tensor([[1.0, 0, 0, 5], [0, 2, 0, -7], [0, 0, 3, 9], [0, 0, 0, 1]])
    return MetaTensor(torch.arange(120.0).reshape(1, 4, 5, 6), affine=affine)


def test_any_storage_order_hangs_alike_and_comes_back():
    hang = t.HangSlices()
    expected = Orientation("SPL", labels=None)(volume())
    for axes in ORIENTATIONS:
        stored = Orientation(axes, labels=None)(volume())
        hung = hang(stored)
        back = hang.inverse(hung)
        for actual, wanted in ((hung, expected), (back, stored)):
            assert torch.equal(actual, wanted)
            assert torch.equal(actual.affine, wanted.affine)


@pytest.mark.parametrize("image", [volume(), MetaTensor(torch.arange(12.0).reshape(1, 3, 4))])
def test_monai_inverts_a_prediction(image):
    forward = Compose(
        [t.WindowIntensityd("image"), t.HangSlicesd("image"), t.ColumnsFirstd("image")]
    )
    data = forward({"image": image})
    assert data["image"].shape != image.shape
    data["pred"] = (data["image"] > 0.5).float()
    restored = Invertd("pred", forward, "image")(data)["pred"]
    assert torch.equal(restored.bool(), image > image.mean())


def test_a_mask_is_read_and_written_on_its_scans_grid(tmp_path, output):
    picture, mask = disc(0)
    files = {"image": save(tmp_path / "a.png", picture), "label": save(tmp_path / "m.png", mask)}
    data = Compose([t.LoadScand("image"), t.LoadMaskd("label")])(files)
    write = t.SaveMaskd("label", output, Threshold.labels)
    write(data)
    assert np.array_equal(data["image"][0], picture)
    assert np.array_equal(load(output / "a.png"), mask)
    with pytest.raises(InputError, match="exists"):
        write(data)


def test_the_smaller_of_two_overlapping_classes_wins():
    layers = MetaTensor(torch.tensor([[[0, 2, 0, 0]], [[1, 1, 1, 0]]], dtype=torch.uint8))
    assert t.AsLabelMapd("pred")({"pred": layers})["pred"].tolist() == [[[1, 2, 1, 0]]]

import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from nibabel.orientations import apply_orientation, inv_ornt_aff

from monai_ccv import io
from monai_ccv.context.annotation import Annotation
from tests.io import builders
from tests.task.scenes import scene, score, taught


def volume(seed, centre, depth=10):
    return scene(seed, [centre], (12, 10, 1.9), (64, 56, depth), spacing=(1.0, 1.0, 3.0))


@pytest.fixture(scope="module")
def inferer():
    return taught([volume(0, (25, 30, 3)), volume(1, (40, 22, 6))])


@pytest.mark.parametrize("depth", [1, 20, 37])
def test_three_slices_are_found_at_any_depth_and_nothing_beyond(inferer, fast_dino, depth):
    image, truth = volume(depth, (30, 28, depth), depth=40)
    result = inferer.segment(image, fast_dino)
    assert score(result, truth) > 0.8
    drawn = result.mask.mask(1).flatten(0, 1).any(0).nonzero()
    assert (drawn - depth).abs().max() <= 2


@pytest.mark.parametrize("seed", range(6))
def test_any_flip_axis_order_and_format_gives_the_same_mask(inferer, fast_dino, seed, tmp_path):
    image, _ = volume(7, (22, 33, 4))
    random = np.random.default_rng(seed)
    turn = np.stack([random.permutation(3), random.choice([-1, 1], 3)], 1)
    affine = image.affine.numpy() @ inv_ornt_aff(turn, image.shape[1:])
    path = tmp_path / f"scan{('.nii.gz', '.nrrd', '.mha')[seed % 3]}"
    builders.volume(path, apply_orientation(image[0].numpy(), turn), builders.FLIP @ affine)
    expected = inferer.segment(image, fast_dino).mask.layers[0].numpy()
    found = taught_again(inferer).segment(io.read_image(path), fast_dino).mask.layers[0].numpy()
    assert expected.any() and np.array_equal(found, apply_orientation(expected, turn))


def taught_again(inferer):
    """With no memory of the last scan."""
    return type(inferer)(inferer.examples)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_few_slices_fill_in_their_volume_and_stay_as_drawn(fast_dino, axis):
    image, truth = scene(3, [(24, 22, 25)], (14, 11, 13), (48, 48, 48))
    given = (torch.arange(48) % 6 == 2).reshape([-1 if a == axis else 1 for a in range(3)])
    drawn = truth * given
    result = taught([(image, drawn)], sparse=True).segment(image, fast_dino)
    assert torch.equal(result.mask.layers[0] * given, drawn)
    assert score(result, truth) > 0.92


def test_a_sparse_example_with_nothing_drawn_teaches_nothing(fast_dino):
    image, truth = volume(0, (25, 30, 3))
    given = torch.arange(10) % 2 == 0
    blank = volume(1, (40, 22, 6))[0], torch.zeros_like(truth)
    inferer = taught([(image, truth * given), blank], sparse=True)
    assert score(inferer.segment(blank[0], fast_dino), volume(1, (40, 22, 6))[1]) > 0.6


def test_overlapping_classes_keep_their_overlap(fast_dino):
    def nested(seed, centre):
        image, outer = scene(seed, [centre], 30)
        inner = scene(seed, [centre], 13)[1]
        masks = Annotation(torch.stack([outer, 2 * inner]))
        return MetaTensor(image + 70 * inner), masks

    image, truth = nested(5, (70, 90))
    result = taught([nested(0, (60, 60)), nested(1, (100, 80))]).segment(image, fast_dino)
    assert score(result, truth.layers[0]) > 0.9 and score(result, truth.layers[1], 2) > 0.8

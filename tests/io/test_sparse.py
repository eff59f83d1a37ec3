import numpy as np
import pytest

from monai_ccv import Examples
from monai_ccv.context.sparse import looks_sparse
from monai_ccv.errors import InputError
from tests.io.builders import annotation, scan, volume

SHAPE = (40, 44, 48)


def ball(centre=(20, 22, 24), radius=15):
    squares = sum((axis - at) ** 2 for axis, at in zip(np.indices(SHAPE), centre, strict=True))
    return (squares <= radius**2).astype(np.uint8)


def slabs(planes):
    known = np.zeros(SHAPE, dtype=bool)
    for axis, indices in planes.items():
        np.moveaxis(known, axis, 0)[indices] = True
    return known


@pytest.mark.parametrize(
    "planes",
    [
        {0: [10, 20, 30]},
        {1: [12, 13, 22, 32]},
        {2: list(range(10, 39, 2))},
        {2: [24]},
        {0: [5, 6, 19, 20, 34, 35]},
        {2: [14, 15, 24, 25, 33, 34]},
        {0: [20], 1: [22], 2: [24]},
        {0: [12, 25], 2: [10, 15, 20, 25, 30, 35]},
    ],
)
def test_only_the_drawn_slices_are_known(planes):
    drawn = ball() * slabs(planes)
    assert looks_sparse(drawn[None])
    weight = annotation(drawn).as_sparse().weight
    assert np.array_equal(weight.expand(SHAPE), slabs(planes))


def test_a_block_of_adjacent_slices_is_known_in_its_plane():
    known = slabs({1: [20, 21, 22, 23]})
    assert np.array_equal(annotation(ball() * known).as_sparse().weight.expand(SHAPE), known)


def test_the_flag_keeps_gaps_between_thick_blocks_unlabelled():
    known = slabs({0: [5, 6, 7, 19, 20, 21, 33, 34, 35]})
    assert np.array_equal(annotation(ball() * known).as_sparse().weight.expand(SHAPE), known)


def test_separate_lesions_are_not_sparse():
    stacked = ball((20, 22, 8), 4) + ball((20, 22, 22), 5) + ball((20, 22, 38), 3)
    assert not looks_sparse(stacked[None])
    thick = np.diag([1, 1, 5, 1])
    scattered = sum(
        ball((8 + 12 * n, 10, 10 * n + 5), 4) * slabs({2: [10 * n + 5]}) for n in range(3)
    )
    assert not looks_sparse(scattered[None], thick)
    assert not looks_sparse((ball() - ball(radius=14))[None])


def test_sparse_masks_need_the_flag_and_a_full_one_stays_whole(tmp_path):
    known = slabs({1: [12, 22, 32]})
    for name, mask in ("a", ball()), ("b", ball() * known):
        volume(tmp_path / f"images/{name}.nii", scan(SHAPE))
        volume(tmp_path / f"masks/{name}.nii", mask)
    with pytest.raises(InputError, match=r"b\.nii .* --sparse"):
        Examples.from_folder(tmp_path)
    full, sparse = (item.load()[1] for item in Examples.from_folder(tmp_path, sparse=True))
    assert full.weight is None
    assert sparse.weight.shape == (1, 44, 1)


@pytest.mark.parametrize("task", ["hippocampus_mr", "heart_mr"])
def test_real_masks_are_sparse_only_once_thinned(shared, task):
    for example in Examples.from_folder(shared / "data" / task / "pool"):
        image, mask = example.load()
        for axis in range(3):
            values = np.moveaxis(mask.label_map().numpy().copy(), axis, 0)
            kept = np.flatnonzero(values.any(axis=(1, 2)))[1::5]
            values[np.setdiff1d(range(len(values)), kept)] = 0
            thinned = np.moveaxis(values, 0, axis)
            assert looks_sparse(thinned[None], image.affine) or len(kept) == 1
            weight = annotation(thinned).as_sparse(image.affine).weight
            assert weight.numel() == weight.shape[axis]
            assert np.array_equal(np.flatnonzero(weight), kept)

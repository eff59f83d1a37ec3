import numpy as np
import pytest
import torch
from monai.engines import SupervisedEvaluator
from monai.utils import CommonKeys
from scipy import ndimage

from monai_ccv import CycleContextInferer, Examples, backbones, io
from monai_ccv.context.annotation import Annotation
from monai_ccv.errors import InputError
from monai_ccv.task.task import Task
from tests.task.scenes import scattered, scene, score, taught

QUERY, TRUTH = scene(50, [(60, 100)])


@pytest.fixture(scope="module")
def inferer():
    return taught(scattered(5))


def test_a_clear_target_is_outlined_and_trusted(inferer, dino):
    result = inferer.segment(QUERY, dino)
    (rating,) = result.ratings
    assert score(result, TRUTH) > 0.92
    assert 0.7 < rating.estimated_dice_low < rating.estimated_dice < 1
    assert rating.cycle_score > 0.5 and not rating.review


def test_three_targets_are_found_from_examples_with_one_each(inferer, dino):
    centres = [(35, 40), (120, 50), (70, 125)]
    mask = inferer.segment(scene(51, centres)[0], dino).mask.mask(1)
    assert all(mask[centre] for centre in centres)
    assert ndimage.label(mask)[1] == 3


def test_a_scan_without_the_target_is_flagged(inferer, dino):
    assert inferer.segment(scene(52, [])[0], dino).ratings[0].review


def test_empty_examples_teach_that_nothing_is_an_answer(dino):
    inferer = taught([*scattered(3), scene(10, []), scene(11, [])])
    assert not inferer.segment(scene(52, [])[0], dino).mask.layers.any()
    assert score(inferer.segment(QUERY, dino), TRUTH) > 0.9


def test_a_scan_of_another_kind_gets_no_rating(inferer, dino):
    stripes = (torch.arange(160) % 16 * 15.0).expand(1, 160, 160)
    (rating,) = inferer.segment(stripes, dino).ratings
    assert rating.estimated_dice is None and "unlike" in rating.reasons[0]


def test_another_hospitals_camera_is_flagged_and_the_examples_own_is_not(shared, fast_dino):
    def first(count, folder):
        return sorted((shared / "data" / folder).iterdir())[:count]

    def flagged(path):
        reasons = inferer.segment(io.read_image(path), fast_dino).ratings[0].reasons
        return any("another device" in reason or "unlike" in reason for reason in reasons)

    pairs = zip(first(8, "neopolyp/pool/images"), first(8, "neopolyp/pool/masks"), strict=True)
    inferer = CycleContextInferer(Examples.from_pairs(pairs))
    assert sum(map(flagged, first(6, "kvasir/val/images"))) >= 5
    assert not any(map(flagged, first(6, "neopolyp/val/images")))


def test_a_scan_like_only_the_last_of_many_examples_is_familiar(fast_dino):
    def striped(seed):
        image, mask = scene(seed, [(80, 80)])
        return image + torch.arange(160) % 16 * 4.0, mask

    inferer = taught([*scattered(16), striped(20), striped(21)])
    assert not inferer.segment(striped(22)[0], fast_dino).ratings[0].review


def test_one_example_outlines_but_cannot_rate(dino):
    result = taught(scattered(1)).segment(QUERY, dino)
    assert score(result, TRUTH) > 0.8
    assert result.ratings[0].estimated_dice is None and result.ratings[0].review


def test_a_mask_does_not_depend_on_its_batch_or_the_hosts_mode(inferer, dino):
    alone = inferer(QUERY[None], dino)
    batch = torch.stack([scene(53, [(90, 40)])[0], QUERY])
    evaluator = SupervisedEvaluator(
        "cpu", [{"image": batch}], dino, inferer=inferer, decollate=False
    )
    evaluator.run()
    assert torch.equal(evaluator.state.output[CommonKeys.PRED][1], alone[0])
    with torch.inference_mode():
        assert torch.equal(inferer(batch.flip(0), dino)[0], alone[0])


def test_a_second_run_takes_the_fit_from_the_cache(inferer, dino, monkeypatch):
    first = inferer.segment(QUERY, dino)
    monkeypatch.delattr(Task, "_fit")
    second = CycleContextInferer(inferer.examples).segment(QUERY, dino)
    assert torch.equal(first.mask.layers, second.mask.layers) and first.ratings == second.ratings


def test_off_makes_no_reverse_pass(dino, monkeypatch):
    monkeypatch.setattr(backbones.Dino, "condition", None)
    result = taught(scattered(3), cycle="off").segment(QUERY, dino)
    assert score(result, TRUTH) > 0.9 and result.ratings[0].cycle_score is None


def test_verify_rates_the_true_mask_above_spoiled_ones(inferer, dino):
    wrong = [
        TRUTH.roll(10, 0),
        *(scene(50, [(60, 100)], radius)[1] for radius in (9, 21)),
        0 * TRUTH,
    ]
    true, *others = (
        inferer.verify(QUERY, Annotation(mask[None]), dino).ratings[0] for mask in (TRUTH, *wrong)
    )
    assert not true.review
    assert all(other.estimated_dice < true.estimated_dice - 0.1 for other in others)


def test_clicks_add_one_part_and_strike_out_another(inferer, dino):
    image, _ = scene(54, [(40, 40), (120, 120)])
    image[0, 110:130, 25:45] -= 50
    layers, weight = torch.zeros(1, 160, 160, dtype=torch.uint8), torch.zeros(160, 160, dtype=bool)
    layers[0, 120, 35] = weight[120, 35] = weight[40, 40] = 1
    mask = inferer.segment(image, dino, Annotation(layers, weight)).mask.mask(1)
    assert mask[118:123, 33:38].all() and mask[120, 120]
    assert not mask[:70, :70].any()


def test_twins_are_told_apart_by_their_side(dino):
    def twins(seed):
        return scene(seed, [(70 + 4 * seed, 42), (90 - 4 * seed, 118)], 24, values=[1, 2])

    result = taught(map(twins, range(3))).segment(twins(5)[0], dino)
    assert min(score(result, twins(5)[1], value) for value in (1, 2)) > 0.85


def test_a_tiny_target_is_found_in_a_large_picture(dino):
    def large(seed, centre):
        return scene(seed, [centre], 10, (1000, 1000))

    inferer = taught([large(0, (200, 700)), large(1, (640, 310))])
    image, truth = large(2, (905, 480))
    assert score(inferer.segment(image, dino), truth) > 0.8


def test_wrong_use_is_named(inferer, dino):
    with pytest.raises(InputError, match="4 channels"):
        inferer.segment(torch.zeros(4, 32, 32), dino)
    with pytest.raises(InputError, match="backbones"):
        inferer(QUERY[None], torch.nn.Identity())
    with pytest.raises(InputError, match="no cycle"):
        CycleContextInferer(inferer.examples, cycle="on")


def test_islands_smaller_than_a_patch_are_kept_where_the_examples_have_them(dino):
    def with_islands(seed):
        random = np.random.default_rng(seed)
        image, mask = scene(seed, [(80, 80)], 22)
        angles = random.uniform(0, 1) + np.arange(6)
        islands = scene(seed, 80 + 33 * np.stack([np.cos(angles), np.sin(angles)], 1), 3)[1]
        return image + 90 * islands, mask | islands

    image, truth = with_islands(9)
    found = taught(map(with_islands, range(4))).segment(image, dino).mask.mask(1)
    assert ndimage.label(found)[1] == ndimage.label(truth)[1] == 7

"""One tiny model learns all six tasks, and is then used as a user would."""

import json
import shutil

import nibabel
import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from PIL import Image

from monai_ccv import io, unimed
from monai_ccv.errors import InputError
from monai_ccv.unimed import UniMedEvaluator, UniMedInferer
from tests.unimed import shapes


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    return shapes.write(folder, range(500, 530), masks=(1, 2), table=True, size=(60, 80))


@pytest.mark.parametrize("referring", [False, True])
def test_it_has_learned_to_classify_detect_and_segment(network, unseen, referring):
    evaluator = UniMedEvaluator.from_folders(network, unseen, referring=referring)
    evaluator.run()
    [scores] = evaluator.scores.values()
    assert scores["accuracy"] > 0.95 and scores["map"] > 0.6 and scores["dice"] > 0.85, scores


@pytest.mark.parametrize(("text", "value"), [("disc", 1), (' "Square" ', 2)])
def test_text_gives_the_named_class_alone(network, text, value):
    picture, mask, _ = shapes.draw(503, (60, 80))
    found = UniMedInferer(text).predict(shapes.tensor(picture), network)
    layers = found.result.mask.layers[0].numpy()
    assert set(np.unique(layers)) == {0, value}
    assert ((layers == value) != (mask == value)).sum() < 0.25 * (mask == value).sum()
    [box] = found.boxes
    corners = [*box.start[::-1], *box.stop[::-1]]
    assert corners == pytest.approx(shapes.bounds(mask == value), abs=3)
    assert found.classes == ()


def test_naming_what_is_not_there_gives_nothing(network):
    without_disc = (shapes.tensor(shapes.draw(seed)[0]) for seed in range(501, 526, 5))
    for image in without_disc:
        found = UniMedInferer("disc").predict(image, network)
        assert not found.result.mask.layers.any() and not found.boxes


def test_one_call_does_all_three_tasks_for_a_list(network):
    pictures, masks, tags = zip(*(shapes.draw(seed) for seed in (503, 504)), strict=True)
    inputs = torch.stack([shapes.tensor(picture) for picture in pictures])
    output = UniMedInferer(["disc", "square", "night"])(inputs=inputs, network=network)
    assert (output[:, 0].numpy() == np.stack(masks)).mean() > 0.96
    assert [sorted(b.name for b in boxes) for boxes in output.meta["boxes"]] == [
        ["disc", "square"]
    ] * 2
    assert tuple(classes[0].name for classes in output.meta["classes"]) == tags


def test_a_single_task_gives_only_its_answer(network):
    found = UniMedInferer(tasks="detect").predict(shapes.tensor(shapes.draw(503)[0]), network)
    assert (found.result, found.classes, len(found.boxes)) == (None, (), 2)
    with pytest.raises(InputError, match="no labels to segment night; ask it to classify"):
        UniMedInferer("night", "segment").labels(network)


def test_a_volume_gives_the_same_anatomy_in_any_axis_order(network):
    slices = torch.stack([shapes.tensor(shapes.draw(seed)[0]) for seed in (503, 505, 509)], -1)
    affine = np.diag([1.0, 1, 4, 1])
    turn = nibabel.orientations.ornt_transform([[0, 1], [1, 1], [2, 1]], [[2, -1], [0, -1], [1, 1]])
    turned = np.stack([nibabel.apply_orientation(channel.numpy(), turn) for channel in slices])
    moved = affine @ nibabel.orientations.inv_ornt_aff(turn, slices.shape[1:])
    first = UniMedInferer("disc").predict(MetaTensor(slices, affine=affine), network)
    second = UniMedInferer("disc").predict(MetaTensor(turned, affine=moved), network)
    mask = second.result.mask.layers[0].numpy()
    assert np.array_equal(
        nibabel.apply_orientation(first.result.mask.layers[0].numpy(), turn), mask
    )
    assert len(second.boxes) == 3
    for box in second.boxes:
        inside = tuple(slice(round(a), round(b)) for a, b in zip(box.start, box.stop, strict=True))
        assert 0.6 < (mask[inside] > 0).mean() < 0.95  # a disc fills π/4 of its box


def test_predict_writes_masks_boxes_classes_and_the_report(model, unseen, command, tmp_path):
    scans = [unseen / "images" / name for name in ("503.png", "506.png")]
    ran = command("unimed", "predict", *scans, "--model", model, "--output", tmp_path)
    assert ran.status == 0, ran.err
    truth = np.array(Image.open(unseen / "masks/503.png"))
    assert (np.array(Image.open(tmp_path / "503.png")) == truth).mean() > 0.96
    rows = [line.split(",")[:2] for line in (tmp_path / "classes.csv").read_text().splitlines()]
    assert rows == [["case", "class"], ["503", "night"], ["506", "day"]]
    coco = json.loads((tmp_path / "boxes.json").read_text())
    assert coco["images"][1] == {"id": 2, "file_name": "506.png", "width": 80, "height": 60}
    [(x, y, width, height)] = [box["bbox"] for box in coco["annotations"] if box["image_id"] == 2]
    square = shapes.draw(506, (60, 80))[1] == 2
    assert [x, y, x + width, y + height] == pytest.approx(shapes.bounds(square), abs=3)
    assert "night" in (tmp_path / "report.html").read_text(encoding="utf-8")

    # Another text redoes the cases, and leaves nothing of the first answer to mislead.
    command("unimed", "predict", *scans, "--model", model, "--output", tmp_path, "--text", "disc")
    assert np.unique(Image.open(tmp_path / "503.png")).tolist() == [0, 1]
    assert len(json.loads((tmp_path / "boxes.json").read_text())["annotations"]) == 1
    assert (tmp_path / "classes.csv").read_text().split() == ["case,class,probability"]


def test_predict_refuses_unknown_text_and_a_missing_model(model, unseen, command, tmp_path):
    arguments = ("unimed", "predict", unseen / "images", "--output", tmp_path / "out")
    ran = command(*arguments, "--model", model, "--text", "disc, liver")
    assert (
        ran.status == 2 and '"liver"' in ran.err and '"disc", "square", "day", "night"' in ran.err
    )
    for extra in ((), ("--model", tmp_path)):
        ran = command(*arguments, *extra)
        assert ran.status == 2 and "unimed train" in ran.err
    assert not (tmp_path / "out").exists()


def test_evaluate_prints_the_three_scores(model, small, command):
    ran = command("unimed", "evaluate", "--model", model, "--data", small)
    assert ran.status == 0 and "mean class accuracy 100.0" in ran.out and "mAP" in ran.out


def test_a_model_folder_is_checked_and_needs_nothing_else(model, network, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy")
    assert str(model.parent.parent) not in (copy / "unimed.json").read_text()
    assert unimed.load(copy).fingerprint == network.fingerprint
    with (copy / "decoder.safetensors").open("r+b") as file:
        file.truncate(1000)
    with pytest.raises(InputError, match=r"decoder\.safetensors is missing or damaged"):
        unimed.load(copy)
    (copy / "unimed.json").write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer monai-ccv"):
        unimed.load(copy)


def test_fine_tuning_learns_a_new_name_from_few_labels(model, recipe, tmp_path):
    data = shapes.write(tmp_path / "data", range(200, 212), masks=(1,))
    (data / "labels.json").write_text('{"1": "Läsion 病変"}', encoding="utf-8")
    options = {"recipe": recipe, "steps": 40, "learning_rate": 2e-3, "encoder_rate": 2e-4}
    tuned = unimed.train(data, tmp_path / "tuned", start_from=model, quiet=True, **options)
    picture, mask, _ = shapes.draw(503)
    Image.fromarray(picture).save(tmp_path / "new.png")
    found = UniMedInferer("läsion 病変").predict(io.read_image(tmp_path / "new.png"), tuned)
    wrong = found.result.mask.mask(1).numpy() != (mask == 1)
    assert wrong.sum() < 0.25 * (mask == 1).sum()

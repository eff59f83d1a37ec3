import json
import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import torch

from monai_ccv import Examples, io
from monai_ccv.errors import InputError
from monai_ccv.io.tables import datastore_names
from tests.io import builders as build
from tests.io.builders import picture, scan, two_classes, volume

GREY, MASK = (scan()[..., 0] % 256).astype(np.uint8), two_classes()[..., 2]


def names(found):
    return [case.name for case in found.cases]


def one_example(folder):
    picture(folder / "images/a.png", GREY)
    picture(folder / "masks/a.png", MASK)
    return folder


def test_names_as_people_write_them_are_paired(tmp_path):
    pairs = {
        "A.PNG": "a_mask.png",
        "case 1.v2.Jpg": "case 1.v2_seg.TIF",
        "case 1.png": "case 1.bmp",
        "Zoë.png": unicodedata.normalize("NFD", "Zoë.png"),
        "x.png": "x.png",
        "x_mask.png": "x_mask.png",
        "sub/x.png": "sub/x-label.png",
    }
    for image, mask in pairs.items():
        picture(tmp_path / "images" / image, GREY)
        picture(tmp_path / "masks" / mask, MASK)
    for name in "._A.png", ".DS_Store", "Thumbs.db", "DICOMDIR", "README", "README.md":
        for folder in "images", "masks":
            (tmp_path / folder / name).write_bytes(b"clutter")
    found = io.find_examples(tmp_path).pairs
    assert {case.files[0]: mask for case, mask in found} == {
        tmp_path / "images" / image: tmp_path / "masks" / mask for image, mask in pairs.items()
    }
    assert io.find_cases(tmp_path / "images").skipped == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda at: picture(at / "images/b.png", GREY), r"b\.png has no mask"),
        (lambda at: picture(at / "masks/a_mask_1.png", MASK), "both masks of a"),
        (lambda at: picture(at / "masks/a.png", MASK * 0), "Every example mask .* is empty"),
        (lambda at: (at / "masks/a.png").write_text("no"), r"a\.png cannot be read"),
        (lambda at: (at / "masks").rename(at / "other"), "lacks images/ or masks/"),
        (lambda at: (at / "images/a.png").unlink(), "holds no examples"),
    ],
)
def test_a_faulty_folder_gets_one_sentence(tmp_path, change, message):
    change(one_example(tmp_path))
    with pytest.raises(InputError, match=message):
        Examples.from_folder(tmp_path)


def test_an_empty_mask_beside_a_drawn_one_is_an_example(tmp_path):
    picture(one_example(tmp_path) / "images/b.png", GREY)
    picture(tmp_path / "masks/b.png", MASK * 0)
    assert [item.present for item in Examples.from_folder(tmp_path)] == [{1, 2}, set()]


def test_the_key_follows_content_not_path_or_time(tmp_path):
    first, second = one_example(tmp_path / "first"), one_example(tmp_path / "second")
    os.utime(second / "masks/a.png", (0, 0))
    key = Examples.from_folder(first).key
    assert Examples.from_folder(second).key == key
    picture(second / "masks/a.png", MASK[::-1])
    (first / "labels.json").write_text('{"1": "liver"}')
    assert len({key, Examples.from_folder(first).key, Examples.from_folder(second).key}) == 3


def test_a_detached_file_of_voxels_is_part_of_the_case(tmp_path):
    [before] = io.find_cases(volume(tmp_path / "a.mhd", scan())).cases
    fingerprint = before.fingerprint
    found = io.find_cases(volume(tmp_path / "a.mhd", scan(seed=1)).parent)
    assert found.skipped == () and found.cases[0].fingerprint != fingerprint
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match="file of voxels"):
        io.read_image(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        '{"0": "background", "1": "foie é", "2": {"name": "007", "colour": "#0a141e"}}',
        '\ufeff{"version": 1, "labels": {"foie é": 1, "007": {"value": 2, "color": [10, 20, 30]}}}',
        '[{"id": "01", "name": " foie\\u00a0é\\u0000"},'
        ' {"Value": 2.0, "Name": "007", "RGB": "rgb(10,20,30)"}]',
    ],
)
def test_label_tables_are_read_as_meant(tmp_path, table):
    (one_example(tmp_path) / "labels.json").write_text(table, encoding="utf-8")
    labels = Examples.from_folder(tmp_path).labels
    assert [(label.value, label.name) for label in labels] == [(1, "foie é"), (2, "007")]
    assert labels[1].colour == (10, 20, 30)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('{"1": "a", "1": "b"}', "twice"),
        ('{"a": 1, "b": 1}', "twice"),
        ('{"1": "a",}', "line 1"),
        ('{"a": 1.5}', "not a whole number"),
        ('["a", "b"]', "not a table"),
        ('{"1": {"name": "a", "colour": [300, 0, 0]}}', "colour"),
        ('{"version": 2, "labels": {}}', "version"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, table, cause):
    (tmp_path / "labels.json").write_text(table)
    with pytest.raises(InputError, match=rf"labels\.json .*{cause}"):
        io.read_label_file(tmp_path / "labels.json")


def test_a_decathlon_folder_with_channels_on_the_fourth_axis(tmp_path):
    both = np.stack([scan(), scan(seed=1)], axis=-1)
    volume(tmp_path / "imagesTr/p_00.nii.gz", both)
    volume(tmp_path / "labelsTr/p_00.nii.gz", two_classes())
    table = {"modality": {"0": "T2", "1": "ADC"}, "labels": {"0": "bg", "1": "PZ", "2": "TZ"}}
    (tmp_path / "dataset.json").write_text(json.dumps(table))
    examples = Examples.from_folder(tmp_path)
    assert [label.name for label in examples.labels] == ["PZ", "TZ"]
    [query] = io.find_cases(volume(tmp_path / "new/q.nii", both), like=examples).cases
    for image in examples.items[0].load()[0], io.read_image(query):
        assert np.array_equal(image, np.moveaxis(both, -1, 0))


@pytest.mark.parametrize("described", [True, False])
def test_nnunet_channels_stack_for_examples_and_queries(tmp_path, described):
    for folder, channel in np.ndindex(2, 2):
        volume(tmp_path / ("imagesTr", "new")[folder] / f"p_000{channel}.nii", scan(seed=channel))
    volume(tmp_path / "new/short_0000.nii", scan())
    volume(tmp_path / "labelsTr/p.nii", two_classes())
    if described:
        table = {"channel_names": {"0": "a", "1": "b"}, "labels": {"x": 1, "ignore": 2}}
        (tmp_path / "dataset.json").write_text(json.dumps(table))
    examples = Examples.from_folder(tmp_path)
    image, mask = examples.items[0].load()
    whole, short = io.find_cases(tmp_path / "new", like=examples).cases
    assert whole.name == "p" and torch.equal(io.read_image(whole), image)
    assert np.array_equal(image, [scan(), scan(seed=1)])
    with pytest.raises(InputError, match="lacks its channel short_0001"):
        io.read_image(short)
    if described:
        assert [label.name for label in examples.labels] == ["x"]
        assert np.array_equal(mask.weight, two_classes() != 2)


def test_nnunet_keeps_red_green_and_blue_in_one_file(tmp_path):
    picture(tmp_path / "imagesTr/road_0000.png", np.dstack([GREY, GREY // 2, GREY]))
    picture(tmp_path / "labelsTr/road.png", MASK)
    (tmp_path / "dataset.json").write_text('{"channel_names": {"0": "R", "1": "G", "2": "B"}}')
    assert len(Examples.from_folder(tmp_path).items[0].load()[0]) == 3


def test_a_series_deep_in_its_folder_pairs_with_the_folder_name(tmp_path):
    build.series(tmp_path / "images/a/study/series", build.slices(scan()))
    volume(tmp_path / "masks/a.nii.gz", two_classes())
    assert np.array_equal(
        Examples.from_folder(tmp_path).items[0].load()[1].layers[0], two_classes()
    )


def test_numbered_frames_are_not_channels(tmp_path):
    for number in range(3):
        picture(tmp_path / f"frame_000{number}.png", GREY)
    assert len(io.find_cases(tmp_path).cases) == 3


def test_a_monai_label_datastore_with_its_names(tmp_path):
    objects = {}
    for name, segments in ("a", {"liver": 1, "spleen": 2}), ("b", {"spleen": 2, "liver": 3}):
        volume(tmp_path / f"{name}.nii.gz", scan())
        volume(tmp_path / f"labels/final/{name}.nii.gz", two_classes())
        info = {"label_info": [{"name": key, "idx": idx} for key, idx in segments.items()]}
        objects[name] = {"labels": {"final": {"info": info}}}
    volume(tmp_path / "waiting.nii.gz", scan())
    volume(tmp_path / "labels/original/waiting.nii.gz", two_classes())
    (tmp_path / "datastore_v2.json").write_text(json.dumps({"objects": objects}))
    examples = Examples.from_folder(tmp_path)
    assert [item.name for item in examples] == ["a", "b"]
    assert [label.name for label in examples.labels] == ["liver", "spleen"]
    assert np.array_equal(examples.items[1].load()[1].mask(2), two_classes() == 1)


@pytest.mark.parametrize("entry", [{"name": None, "idx": 1}, {"name": "a", "idx": float("inf")}])
def test_a_damaged_datastore_entry_names_no_class(tmp_path, entry):
    volume(tmp_path / "a.nii.gz", scan())
    volume(tmp_path / "labels/final/a.nii.gz", (two_classes() == 1).astype(np.uint8))
    objects = {"a": {"labels": {"final": {"info": {"label_info": [entry]}}}}}
    (tmp_path / "datastore_v2.json").write_text(json.dumps({"objects": objects}))
    assert [label.name for label in Examples.from_folder(tmp_path).labels] == ["class 1"]


def test_a_mask_near_the_root_belongs_to_no_datastore():
    assert datastore_names(Path("/data/a.nii.gz"), {1}) == {}


def test_a_folder_with_a_file_per_class(tmp_path):
    volume(tmp_path / "images/a.nii", scan())
    for value, name in (1, "kidney"), (2, "liver"):
        volume(tmp_path / f"masks/a/{name}.nii.gz", (two_classes() == value).astype(np.uint8))
    examples = Examples.from_folder(tmp_path)
    assert [label.name for label in examples.labels] == ["kidney", "liver"]
    assert np.array_equal(examples.items[0].load()[1].label_map(), two_classes())


def test_inputs_with_one_stem_get_names_of_their_own(tmp_path):
    for name in "one/a.png", "one/A.jpg", "one/b.png", "two/b.png", "two/c.png":
        picture(tmp_path / name, GREY)
    found = io.find_cases([tmp_path / "one", tmp_path / "two", tmp_path / "two"])
    assert names(found) == ["A_jpg", "a_png", "c", "one/b", "two/b"]
    assert io.find_cases([tmp_path / "two", tmp_path / "one"]) == found
    for folder in "x", "y":
        build.series(tmp_path / folder / "series", build.slices(scan()))
    assert names(io.find_cases(tmp_path.glob("?/series"))) == ["x/series", "y/series"]


def test_the_output_folder_is_no_input_and_a_scan_is_never_overwritten(tmp_path):
    picture(tmp_path / "a.png", GREY)
    picture(tmp_path / "out/a.png", MASK)
    (tmp_path / "loop").symlink_to(tmp_path)
    [case] = io.find_cases(tmp_path, exclude=[tmp_path / "out"]).cases
    with pytest.raises(InputError, match="the scan itself"):
        io.write_mask(build.annotation(MASK), case=case, labels=(), path=tmp_path / "a.png")


def test_tensors_make_examples(tmp_path):
    image = torch.from_numpy(GREY)[None]
    examples = Examples.from_tensors([image, image], [MASK > 0, (MASK > 0) * 255.0])
    assert [label.value for label in examples.labels] == [255]
    assert examples.items[0].fingerprint == examples.items[1].fingerprint
    assert np.array_equal(examples.items[0].load()[1].mask(255), MASK > 0)
    with pytest.raises(InputError, match="same size"):
        Examples.from_tensors([image], [MASK.T])

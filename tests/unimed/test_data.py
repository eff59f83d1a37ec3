import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from monai_ccv import io
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from monai_ccv.evaluation.engine import CaseEvaluator
from monai_ccv.evaluation.jobs import Job, Outcome
from monai_ccv.result import Rating, Result
from monai_ccv.task.intensity import Intensity
from monai_ccv.unimed.data import augment
from monai_ccv.unimed.data.batches import Batches
from monai_ccv.unimed.data.corpus import Corpus, vocabulary_of
from monai_ccv.unimed.data.folders import read_folder, read_sets, read_unlabelled
from monai_ccv.unimed.data.scans import Thing, pictures_of
from monai_ccv.unimed.data.split import hold_out, video_of
from monai_ccv.unimed.vocabulary import TASKS
from tests.io import builders
from tests.unimed import shapes


def noise(path, size=(20, 30)):
    path.parent.mkdir(parents=True, exist_ok=True)
    seed = list(path.as_posix().encode()[-40:])
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, size, np.uint8)).save(path)


def tags(folder):
    return {scan.name: scan.tag for scan in read_folder(folder).scans}


@pytest.fixture
def pictures(tmp_path):
    for name in ("007", "7", "b.1"):
        noise(tmp_path / "images" / f"{name}.png")
    return tmp_path


@pytest.mark.parametrize(
    "table",
    [
        "image,class\n007.png,bénin\n7.png,malin\nb.1.png,\n",
        "\ufeffImage;Class\r\n007;bénin\r\n;\r\n 7 ;malin\r\nb.1;N/A\r\n",
        'sep=;\nA study, 1\n\nlabel;note;file\nbénin;"a;b";C:\\x\\images\\007.PNG\nmalin;;7\n',
        "case\tdiagnosis\nimages/007.png\tbénin\n007\tBénin\n7\tmalin",
    ],
)
def test_a_class_table_is_read_as_meant(pictures, table):
    (pictures / "classes.csv").write_bytes(table.encode())
    assert tags(pictures) == {"007": "bénin", "7": "malin"}
    assert "Left out 1 with no label" in read_folder(pictures).notes[0]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (b"image,class\n8.png,a\n", "Line 2 .* names 8.png"),
        (b"image,class\n7,a\n7,b\n", "Line 3 .* second class"),
        (b"7,a\n007,b\n", "no header"),
        (b"image,class\n7,b\xe9nin\n", "UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused(pictures, table, words):
    (pictures / "classes.csv").write_bytes(table)
    with pytest.raises(InputError, match=words):
        read_folder(pictures)


def test_a_class_padded_with_nul_is_the_same_class(pictures):
    (pictures / "classes.csv").write_text("image,class\n007,benign\n7,benign\0\n")
    assert tags(pictures) == {"007": "benign", "7": "benign"}


def test_subfolders_are_classes_unless_they_are_splits_or_patients(tmp_path):
    for name in ("a/sick/1", "a/sick/2", "a/well/1", "a/well/2", "b/train/1", "b/val/1"):
        noise(tmp_path / f"{name}.png")
    for name in ("c/anna/1", "c/bert/1"):
        noise(tmp_path / f"{name}.png")
    assert tags(tmp_path / "a") == {f"{c}/{n}": c for c in ("sick", "well") for n in "12"}
    with pytest.raises(InputError, match="train/, which is no class"):
        read_folder(tmp_path / "b")
    with pytest.raises(InputError, match="--unlabelled"):
        read_folder(tmp_path / "c")


def coco_file(folder, **changes):
    block = np.zeros((20, 30), np.uint8, order="F")
    block[2:6, 10:20] = 1
    packed = coco_mask.encode(block)
    runs = {"size": [20, 30], "counts": packed["counts"].decode()}
    content = {
        "images": [
            {"id": i, "file_name": f"{n}.png"} for i, n in ((5, "007"), (90, "7"), (2, "b.1"))
        ],
        "categories": [{"id": 3, "name": "polyp"}, {"id": 70, "name": "tool"}],
        "annotations": [
            {"image_id": 5, "category_id": 3, "segmentation": [[10, 2, 20, 2, 20, 6, 10, 6]]},
            {"image_id": 90, "category_id": 3, "segmentation": runs, "bbox": [10, 2, 10, 4]},
            {"image_id": 90, "category_id": 70, "segmentation": [], "bbox": [0, 10, 15, 50]},
        ],
    }
    content["annotations"][2] |= changes
    (folder / "anything.json").write_text(json.dumps(content))
    return block


def test_coco_with_id_gaps_polygons_runs_and_an_empty_picture(pictures):
    block = coco_file(pictures)
    found = read_folder(pictures)
    assert [(c.name, c.value, c.tasks) for c in vocabulary_of([found], TASKS)] == [
        ("polyp", 3, ("detect", "segment")),
        ("tool", 70, ("detect",)),
    ]
    polygon, both, empty = found.scans
    for thing in (polygon.listed[0], both.listed[0]):
        assert np.array_equal(thing.draw(), block)
        assert thing.box == pytest.approx((1 / 3, 0.1, 2 / 3, 0.3))
    assert both.listed[1] == Thing("tool", (0, 0.5, 0.5, 1))
    assert (empty.listed, empty.boxed) == ((), {"polyp", "tool"})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"category_id": 4}, "category_id 4"),
        ({"bbox": [0.1, 0.2, 0.3, 0.3]}, "in pixels"),
        ({"bbox": [40, 0, 5, 5]}, "holds no pixel"),
        ({"bbox": [1, 2]}, "malformed"),
        ({"segmentation": {"size": [20, 30], "counts": [5, 9000]}}, "malformed"),
    ],
)
def test_faulty_coco_is_refused(pictures, change, words):
    coco_file(pictures, **change)
    with pytest.raises(InputError, match=words):
        read_folder(pictures)


def test_a_coco_category_needs_a_name(pictures):
    coco_file(pictures)
    path = pictures / "anything.json"
    path.write_text(path.read_text().replace('"tool"', '" "'))
    with pytest.raises(InputError, match="has no name"):
        read_folder(pictures)


def test_results_of_segment_are_used_unless_flagged_and_uncorrected(tmp_path):
    class FlagOdd(Job):
        name, labels = "segment", (Label(7, "spot"),)

        def settings(self):
            return {}

        def __call__(self, data):
            is_odd = int(data["image"].meta["filename_or_obj"][-5]) % 2
            mask = torch.zeros(1, 20, 30, dtype=torch.uint8)
            mask[0, 5:9, 5:9] = 7
            return Outcome(
                Result(Annotation(mask), (Rating(7, 0.5, 0.4, None, ("Look.",) * is_odd),))
            )

    for number in range(4):
        noise(tmp_path / f"scans/{number}.png")
    CaseEvaluator(io.find_cases(tmp_path / "scans").cases, FlagOdd(), tmp_path / "out").run()
    Image.fromarray(7 * np.eye(20, 30, dtype=np.uint8)).save(tmp_path / "out/3.png")
    found = read_folder(tmp_path / "out")
    assert [scan.name for scan in found.scans] == ["0", "2", "3"]
    assert [label.name for label in found.labels] == ["spot"] and "1 of 4" in found.notes[0]
    noise(tmp_path / "scans/2.png", (21, 30))
    with pytest.raises(InputError, match="has moved or changed"):
        read_folder(tmp_path / "out")


def test_a_scan_without_a_mask_still_teaches_its_class(small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "data")
    (folder / "masks/003.png").unlink()
    [bare] = [scan for scan in read_folder(folder).scans if not scan.boxed]
    assert (bare.name, bare.tag) == ("003", "night")


def test_a_folder_of_healthy_scans_says_what_is_absent(tmp_path):
    discs = shapes.write(tmp_path / "discs", [3, 4], masks=(1,))
    squares = shapes.write(tmp_path / "squares", [5], masks=(2,))
    healthy = shapes.write(tmp_path / "healthy", [1, 6], masks=(1,))
    assert read_sets([healthy, squares])[0].scans[0].outlined == {"disc"}
    (healthy / "labels.json").unlink()
    assert read_sets([discs, healthy])[1].scans[0].outlined == {"disc"}
    with pytest.raises(InputError, match="unclear what is absent"):
        read_sets([discs, squares, healthy])


def test_classes_are_matched_by_name_and_never_share_a_value(tmp_path):
    folders = [shapes.write(tmp_path / str(n), [3, 4], masks=(1,)) for n in range(3)]
    for folder, name in zip(folders, ["Left_Lung", "polyp", "left lung"], strict=True):
        (folder / "labels.json").write_text(json.dumps({"1": name}))
    vocabulary = vocabulary_of(read_sets(folders), TASKS)
    assert [(c.name, c.value) for c in vocabulary] == [("Left_Lung", 1), ("polyp", 2)]


def test_volumes_and_dicom_give_upright_slices_and_stay_whole(recipe, tmp_path):
    for number in range(6):
        values = builders.scan(seed=number)
        if number % 2:
            builders.series(tmp_path / f"images/v{number}", builders.slices(values))
        else:
            builders.volume(tmp_path / f"images/v{number}.nii.gz", values)
        builders.volume(tmp_path / f"masks/v{number}.nii.gz", builders.two_classes())
    [found] = read_sets(tmp_path)
    nifti, dicom = ([p.things for p in pictures_of(s, Intensity())] for s in found.scans[:2])
    assert any(nifti) and [[t.box for t in s] for s in nifti] == [[t.box for t in s] for s in dicom]
    corpus = Corpus([found], recipe)
    assert (len(corpus.training), len(corpus.validation)) == (5 * len(nifti), len(nifti))
    assert corpus.mirrors[found] == (False, False)


@pytest.mark.parametrize(
    ("name", "video"),
    [("clip/01", "clip"), ("colon_frame12", "colon"), ("case7_0001", "case7"), ("pool_001", None)],
)
def test_frames_are_known_by_their_names(name, video):
    assert video_of(name) == video


def test_no_video_or_copy_lies_on_both_sides_of_the_split(recipe, tmp_path):
    for video in range(8):
        for frame in range(3):
            noise(tmp_path / f"data/{('sick', 'well')[video % 2]}/clip{video}_{frame}.png")
    shutil.copy(tmp_path / "data/sick/clip0_0.png", tmp_path / "data/sick/copy.png")
    sets = [*read_sets(tmp_path / "data"), *read_unlabelled(tmp_path / "data")]
    for seed in range(10):
        held = hold_out(sets, 0.1, seed)
        names = {scan.name for scan in held}
        assert {scan.tag for scan in held} == {"sick", "well"}
        assert all(f"{n[:-1]}{frame}" in names for n in names - {"sick/copy"} for frame in range(3))
        assert ("sick/copy" in names) == ("sick/clip0_0" in names)
    corpus = Corpus(sets, recipe)
    unlabelled = {entry.scan.name for entry in corpus.unlabelled.entries}
    assert unlabelled == {entry.scan.name for entry in corpus.training.entries}


def test_classes_that_keep_to_a_side_are_never_mirrored(recipe, tmp_path):
    for number in range(6):
        noise(tmp_path / f"images/{number}.png")
        mask = np.zeros((20, 30), np.uint8)
        mask[4 + number : 10 + number, 3:10], mask[4 + number : 10 + number, 20:27] = 1, 2
        builders.picture(tmp_path / f"masks/{number}.png", mask)
    corpus = Corpus(read_sets(tmp_path), recipe)
    assert not corpus.reading.mirror
    for batch in map(Batches(corpus, recipe, torch.device("cpu")).labelled, range(5)):
        centres = (batch.masks.sum(2) * torch.arange(64)).sum(2) / batch.masks.sum((2, 3))
        assert (centres[batch.classes == 0] < 32).all() and (centres[batch.classes == 1] > 32).all()


def test_more_objects_than_queries_stay_in_the_mask(recipe, tmp_path):
    noise(tmp_path / "images/a.png", (80, 80))
    mask = np.kron(np.ones((20, 20)), np.pad(np.ones((2, 2)), 1)).astype(np.uint8)
    builders.picture(tmp_path / "masks/a.png", mask)
    store = Corpus(read_sets(tmp_path), recipe).training
    things = store.picture(store.entries[0]).things
    assert len(things) == 100 and [thing.crowd for thing in things].count(True) == 1
    assert np.array_equal(sum(thing.draw() for thing in things), mask)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.tuples(st.booleans(), st.booleans()))
def test_a_blank_view_shows_nothing_of_the_objects(seed, mirrors):
    _, mask, _ = shapes.draw(5 * seed + 1)
    thing = Thing("square", tuple(np.array(shapes.bounds(mask)) / 64))
    view = augment.random_view(np.random.default_rng(seed), mirrors, (-0.3, 0.3), 0.2)
    blank = augment.without([thing], view, mirrors)
    assert (blank is not None) == any(mirrors)
    planes = torch.from_numpy(255 * (mask > 0).astype(np.uint8)).expand(1, 4, 64, 64)
    assert blank is None or not augment.apply(planes, [blank], 64)[0, 3].any()

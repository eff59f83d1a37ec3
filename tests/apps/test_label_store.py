"""What is kept of what clients send. No model is fitted here."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monai_ccv import Examples
from monai_ccv.apps.label import hints
from monai_ccv.apps.label.application import CycleContextApp
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from tests.apps.hosts import free_port, here
from tests.apps.scenes import LIVER, OBLIQUE, ball, drawn_on, same_place, voxels, write_series
from tests.io.builders import picture, scan, two_classes, volume
from tests.runs.helpers import disc, write_examples


@pytest.fixture
def studies(work):
    for name in "abc":
        volume(work / "studies" / f"{name}.nii.gz", scan(seed=ord(name)))
    return work / "studies"


def start(studies, **conf):
    return CycleContextApp(str(studies.parent), str(studies), conf)


def submit(app, name, values, segments=None, extension=".nii.gz"):
    path = drawn_on(app.store.get_image_uri(name), values, f"upload{extension}")
    info = [{"name": one, "idx": idx} for idx, one in (segments or {}).items()]
    app.store.save_label(name, path, "final", {"label_info": info})


def masks_by_name(app, name):
    examples = app.live.examples()
    [mask] = [example.load()[1] for example in examples if example.name == name]
    return {label.name: mask.mask(label.value).numpy() for label in examples.labels}


@pytest.mark.parametrize(
    "segments",
    [
        {1: "spleen", 2: "Liver"},
        {1: "spleen", 4: "liver"},  # Slicer counted two scribble segments that it left out.
        {2: "spleen", 3: "liver"},
    ],
)
def test_segments_are_matched_by_name(studies, segments):
    app, values = start(studies), two_classes()
    submit(app, "b", values, {1: "liver", 2: "spleen"})
    submit(app, "a", values, segments)
    assert list(app.info()["models"]["ccv"]["labels"].values()) == [1, 2]
    masks = {name.lower(): mask for name, mask in masks_by_name(app, "a").items()}
    assert np.array_equal(masks["spleen"], values == 1)
    assert np.array_equal(masks["liver"], values == 2)
    assert Examples.from_folder(studies).key == app.live.examples().key


@pytest.mark.parametrize("segments", [None, {1: "class 3", 2: "class 7"}])
def test_an_answer_sent_back_takes_the_examples_values(studies, segments):
    values = two_classes()
    volume(studies / "labels/final/a.nii.gz", np.array([0, 3, 7], np.uint8)[values])
    app = start(studies)
    submit(app, "b", values, segments)
    assert [label.value for label in app.live.examples().labels] == [3, 7]
    assert np.array_equal(masks_by_name(app, "b")["class 7"], values == 2)


def test_edits_and_deletions_on_disk_count_at_once(studies):
    app, path = start(studies), studies / "labels/final/a.nii"
    volume(path, two_classes())
    before = app.live.inferer()
    assert app.live.inferer() is before
    volume(path, two_classes()[::-1].copy())
    assert app.live.inferer().examples.key != before.examples.key
    before = app.live.inferer()
    volume(studies / "a.nii.gz", scan(seed=9))
    assert app.live.inferer().examples.key != before.examples.key
    path.unlink()
    with pytest.raises(InputError, match="no example yet"):
        app.live.inferer()


def test_nothing_replaced_or_deleted_is_lost(studies):
    app, values = start(studies), two_classes()
    submit(app, "a", values)
    submit(app, "a", values[::-1].copy(), extension=".nrrd")
    [kept] = (studies / "labels/final").iterdir()
    assert np.array_equal(voxels(kept), values[::-1])
    app.store.remove_image("a")
    assert app.store.list_images() == ["b", "c"]
    copies = [voxels(path) for path in sorted((studies / ".monai-ccv/replaced").rglob("*-a.*"))]
    assert len(copies) == 3
    for old in values, values[::-1], scan(seed=ord("a")):
        assert any(np.array_equal(copy, old) for copy in copies)


def test_a_bad_submission_leaves_the_label_as_it_was(studies, work):
    app, values = start(studies), two_classes()
    submit(app, "a", values, {1: "liver", 2: "spleen"})
    key = app.live.examples().key
    (work / "broken.nii.gz").write_bytes(b"not a label")
    good = drawn_on(studies / "a.nii.gz", values, work / "good.nii.gz")
    for name, path, tag, info, message in [
        ("a", "broken.nii.gz", "final", {}, "The label of a cannot be read"),
        ("a", picture(work / "small.png", values[..., 2]), "final", {}, "scan's size"),
        ("a", good, "final", LIVER, "which is which"),
        ("a", good, "final", {"label_info": "liver"}, "Write label_info"),
        ("a", good, "../final", {}, "cannot be a label's tag"),
        ("../a", good, "final", {}, "no scan called"),
    ]:
        with pytest.raises(InputError, match=message):
            app.store.save_label(name, str(path), tag, info)
    assert app.live.examples().key == key


@pytest.mark.parametrize("tag", ["final", "Final"])
def test_a_prediction_cannot_be_saved_as_final(studies, tag):
    with pytest.raises(InputError, match="Only a person"):
        start(studies).infer({"model": "ccv", "image": "a", "save_label": True, "label_tag": tag})


def test_an_upload_stays_in_the_folder_and_replaces_no_scan(studies, work):
    app, other = start(studies), str(volume(work / "other.nrrd", scan(seed=5)))
    name = app.store.add_image("../../new", other, {})
    assert app.store.case(name).files[0].parent == studies
    assert app.store.add_image("../../new", other, {}) == name
    with pytest.raises(InputError, match="Another scan is called a"):
        app.store.add_image("A", other, {})


def test_a_label_of_a_few_slices_is_sparse(work):
    volume(work / "studies/a.nii.gz", ball(0)[0], OBLIQUE)
    app = start(work / "studies")
    submit(app, "a", ball(0)[1] * np.isin(np.arange(7), (1, 3)).astype(np.uint8))
    assert app.live.examples().key == Examples.from_folder(work / "studies", sparse=True).key


def test_a_series_in_a_folder_is_shown_as_one_file_and_labelled_by_a_seg(work):
    write_series(work / "studies/patient/series", 0)
    app = start(work / "studies")
    sample = app.next_sample({})
    assert np.array_equal(voxels(sample["path"]), ball(0)[0])
    assert same_place(sample["path"], volume(work / "expected.nrrd", ball(0)[0], OBLIQUE))
    submit(app, sample["id"], ball(0)[1], {1: "liver"})
    assert (work / "studies/labels/final/patient/series.dcm").exists()
    assert np.array_equal(voxels(app.store.get_label_uri(sample["id"], "final")), ball(0)[1])
    assert app.next_sample({}) == {}
    zipfile.ZipFile(app.store.get_dataset_archive(None)).extractall(work / "unpacked")
    [example] = Examples.from_folder(work / "unpacked")
    assert np.array_equal(example.load()[1].layers[0], ball(0)[1])


def test_a_folder_of_examples_keeps_its_layout(work):
    studies = write_examples(work / "studies", 1)
    picture(studies / "images/new.jpg", disc(7)[0], dpi=(72, 72))
    (studies / "labels.json").write_text(json.dumps({"1": "disc"}))
    app = start(studies)
    assert app.store.get_unlabeled_images() == ["new"]
    submit(app, "new", disc(7)[1].T[..., None], {1: "disc"})
    assert np.array_equal(masks_by_name(app, "new")["disc"], disc(7)[1])
    assert Examples.from_folder(studies).key == app.live.examples().key


def test_next_skips_what_cannot_be_read_and_comes_round(studies):
    (studies / "b.nii.gz").write_bytes(b"broken")
    app = start(studies)
    assert [app.next_sample({"strategy": "first"})["id"] for _ in range(4)] == [*"acac"]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 6), st.integers(0, 3), st.sampled_from([[], [0]]))
def test_a_click_on_a_picture_is_column_then_row(column, row, depth):
    labels = Label(3, "liver"), Label(300, "spleen")
    request = {"label": "Spleen", "foreground": [[column, row, *depth]]}
    given = hints.from_clicks(request, labels, (4, 7))
    assert given.weight.nonzero().tolist() == [[row, column]]
    assert given.layers[0, row, column] == 300 and given.undeclared == {3}


@pytest.mark.parametrize("point", [[-1, 0, 0], [7, 0, 0], [0, 0, 1], [1], "ab", None, [np.nan] * 3])
def test_a_point_off_the_scan_is_refused(point):
    with pytest.raises(InputError, match="delete it"):
        hints.from_clicks({"background": [point]}, (Label(1, "liver"),), (4, 7))


def test_wrong_use_is_one_sentence(studies, island, capsys):
    assert here(f"monai-ccv serve --studies missing --port {free_port()}") == 2
    assert "not a folder" in capsys.readouterr().err
    assert here("monai-ccv app studies --unimed studies") == 2
    assert "no MONAI Label app" in capsys.readouterr().err
    with pytest.raises(InputError, match="no --conf lables"):
        start(studies, lables="liver")
    with pytest.raises(InputError, match="--conf network is wrong"):
        start(studies, network="perhaps")
    with pytest.raises(InputError, match="DICOMWEB_PASSWORD"):
        CycleContextApp(".", "http://user:secret@127.0.0.1/dicom-web", {})

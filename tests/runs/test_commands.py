import re
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import torch

from monai_ccv import io
from monai_ccv.cli import app
from monai_ccv.cli.common import load_examples
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label
from monai_ccv.pipeline import find_queries
from tests.runs.helpers import (
    ROOT,
    Threshold,
    disc,
    load,
    rows,
    save,
    statuses,
    write_examples,
    write_scans,
)


def test_help_and_wrong_arguments_import_nothing_heavy():
    script = """
import contextlib, sys
from monai_ccv.cli import main
for arguments in (["--help"], ["segment", "--help"], ["segment", "--cycle", "no"], ["bundle"]):
    with contextlib.suppress(SystemExit):
        main(arguments)
assert not {"torch", "numpy", "monai"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_segment_gives_the_python_masks_and_names_a_bad_case(task, command, tmp_path, output):
    scans = shutil.copytree(task.scans, tmp_path / "scans")
    (scans / "[bad].png").write_bytes(b"broken")
    said = command("segment", scans, "--examples", task.examples, "--output", output)
    assert said.status == 1
    assert "[bad].png" in said.err
    assert str(output / "report.html") in said.out
    assert statuses(output) == {"[bad]": "failed", "first": "done", "second": "done"}
    for name, mask in task.masks.items():
        assert np.array_equal(load(output / name), mask)
    truth, mask = disc(100)[1], task.masks["first.png"]
    assert 2 * (truth & mask).sum() / (truth.sum() + mask.sum()) > 0.85

    (scans / "[bad].png").unlink()
    said = command("segment", scans, "--examples", task.examples, "--output", output)
    assert said.status == 0
    assert "0 computed" in said.out
    assert list(statuses(output)) == ["first", "second"]


def test_verify_rates_a_true_mask_above_a_shifted_one(task, command, tmp_path, output):
    picture, truth = disc(100)
    for name, mask in {"true": truth, "shifted": np.roll(truth, 9, 1), "lacking": None}.items():
        save(tmp_path / f"scans/{name}.png", picture)
        if mask is not None:
            save(tmp_path / f"masks/{name}.png", mask)
    folders = "--masks", tmp_path / "masks", "--examples", task.examples, "--output", output
    assert command("verify", tmp_path / "scans", *folders).status == 1
    lacking, shifted, true = rows(output)
    assert "has no mask" in lacking["reason"]
    assert float(shifted["estimated_dice"]) < float(true["estimated_dice"])
    assert shifted["review"] == "yes"
    assert not list(output.glob("*.png"))


def test_check_puts_a_wrong_mask_first(command, tmp_path):
    examples = write_examples(tmp_path, 5)
    save(examples / "masks/example3.png", np.roll(disc(3)[1], 30, 1))
    said = command("check", "--examples", examples)
    assert said.status == 0
    assert re.findall(r"example\d", said.out)[0] == "example3"
    assert "Expect a Dice of about" in said.out


def test_dicom_is_filled_in_from_a_few_slices_and_stays_anonymous(
    shared, command, tmp_path, output
):
    source = shared / "data/dicom/odd_size"
    series = tmp_path / "examples/images/one"
    shutil.copytree(source / "series", series)
    for path in series.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.PatientName, dataset.PatientID = "Doe^Jane", "secret4711"
        path.unlink()
        dataset.save_as(path)
    case = io.as_case(series)
    drawn = torch.zeros_like(io.read_image(case).as_tensor(), dtype=torch.uint8)
    drawn[0, 5:15, 5:15, ::2] = 1
    path = tmp_path / "examples/masks/one.nii.gz"
    io.write_mask(Annotation(drawn), case=case, labels=Threshold.labels, path=path)
    scans = shutil.copytree(series.parent, tmp_path / "scans")
    shutil.copy(source / "label.seg", scans / "old.dcm")

    folders = "--examples", tmp_path / "examples", "--output", output
    said = command("segment", scans, *folders, "--sparse", "--fast", "--cycle", "off")
    assert said.status == 0
    assert "Skipped" in said.err and "old.dcm" in said.err
    filled = io.read_mask(output / "one.dcm", case=case).layers
    assert torch.equal(filled[..., ::2], drawn[..., ::2])
    assert rows(output)[0]["unit"] == "mL"
    ours = [p for p in output.rglob("*") if p.is_file() and p.suffix != ".dcm"]
    everything = said.out + said.err + "".join(p.read_text(encoding="utf-8") for p in ours)
    assert not re.search(r"Doe\^Jane|secret4711", everything)


def test_classes_that_an_example_leaves_out_are_shown(tmp_path, capsys):
    liver, spleen = Label(1, "liver"), Label(2, "spleen")
    for name, labels in {"both": (liver, spleen), "one": (liver,)}.items():
        case = io.as_case(save(tmp_path / f"images/{name}.png", disc(0)[0]))
        layers = torch.tensor(disc(0)[1])[None]
        layers[0, :3] = labels[-1].value
        path = tmp_path / f"masks/{name}.nrrd"
        io.write_mask(Annotation(layers), case=case, labels=labels, path=path)
    load_examples(tmp_path)
    table = [line.split() for line in capsys.readouterr().out.splitlines()[-2:]]
    assert table == [["both", "drawn", "drawn"], ["one", "drawn", "unknown"]]


def blank_masks(folder):
    for path in (folder / "masks").iterdir():
        save(path, np.zeros((48, 64), np.uint8))


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda ex: [shutil.rmtree(ex / part) for part in ("images", "masks")], "examples"),
        (lambda ex: (ex / "masks/example1.png").unlink(), "example1"),
        (lambda ex: save(ex / "masks/example1.png", disc(1, (30, 31))[1]), "example1"),
        (lambda ex: (ex / "images/example1.png").write_bytes(b"broken"), "example1"),
        (blank_masks, "empty"),
    ],
)
def test_bad_examples_get_one_sentence(command, scans, tmp_path, output, spoil, named):
    spoil(examples := write_examples(tmp_path / "examples"))
    said = command("segment", scans, "--examples", examples, "--output", output)
    assert said.status == 2
    assert len(said.err.splitlines()) == 1
    assert named in said.err


@pytest.mark.parametrize(
    ("option", "named"),
    [("--weights", "monai-ccv fetch"), ("--device", "no device"), ("--output", "scans themselves")],
)
def test_bad_options_get_one_sentence(task, command, scans, output, option, named):
    said = command("segment", scans, "--examples", task.examples, "--output", output, option, scans)
    assert said.status == 2
    assert len(said.err.splitlines()) == 1
    assert named in said.err


def test_results_and_examples_inside_the_input_are_not_scans(scans):
    examples, output = write_examples(scans / "examples"), write_scans(scans / "out", ["a"])
    found = find_queries([scans], output, apart=[examples])
    assert [case.name for case in found.cases] == ["a", "b", "deep/c"]
    assert len(find_queries([examples / "images"], output, apart=[examples]).cases) == 3


def test_the_demo_scores_slices_that_it_was_not_shown(command, output):
    said = command("demo", "--output", output)
    assert said.status == 0
    scores = re.findall(r"matter: Dice (\S+), which it estimated at (0\.\d+)", said.out)
    assert len(scores) == 2
    assert min(float(true) for true, _ in scores) > 0.8
    shown = {path.stem for path in (output / "examples/images").iterdir()}
    assert shown and not shown & set(statuses(output / "results"))
    assert {row["name"] for row in rows(output / "results")} == {"grey matter", "white matter"}
    assert load(output / "results/demo.png").std() > 20


def test_the_demo_keeps_out_of_other_peoples_folders(command, scans):
    assert command("demo", "--output", scans).status == 2
    assert not (scans / "examples").exists()


def test_the_reference_names_every_command_and_option_of_segment(command):
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    options = set(re.findall(r"--[a-z-]+", command("segment", "--help").out)) - {"--help"}
    commands = {f"`{one.callback.__name__}" for one in app.registered_commands}
    assert not [name for name in options | commands if name not in reference]


@pytest.mark.parametrize("page", ["segment.md", "reference.md"])
def test_the_manuals_python_runs(task, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(task.scans.parent, tmp_path / "work"))
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(code, names := {})
    mask = names["mask"][0, 0] if "mask" in names else load("results/first.png")
    assert np.array_equal(mask, task.masks["first.png"])

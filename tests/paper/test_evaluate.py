import csv
import shutil
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow
from PIL import Image
from safetensors.torch import save_file

from monai_ccv.cli import main
from monai_ccv.evaluation.metrics import compare
from tests.paper.literal_universeg import Literal
from tests.paper.toys import write_data_set

CONFIGS = Path(__file__).parents[2] / "bundles/ccv/configs"


def evaluate(data, output, *flags, status=0, **options):
    options |= {"masks": data / "masks", "output": output}
    with pytest.raises(SystemExit) as ending:
        main(
            ["evaluate", str(data / "images"), *flags, *(f"--{k}={v}" for k, v in options.items())]
        )
    assert ending.value.code == status
    return table(output / "results.csv") if status < 2 else None


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def shifted(data, folder, pixels):
    """The known masks, moved sideways, and saved as 0 and 255."""
    folder.mkdir()
    for path in (data / "masks").iterdir():
        Image.fromarray(255 * np.roll(Image.open(path), pixels, 1)).save(folder / path.name)
    return folder


@pytest.fixture
def data(tmp_path):
    return write_data_set(tmp_path / "data", 5)


@pytest.fixture
def small(tmp_path):
    torch.manual_seed(0)
    save_file(Literal(2, 2).state_dict(), tmp_path / "small.safetensors", {"side": "32"})
    return {"backbone": "universeg", "weights": str(tmp_path / "small.safetensors")}


def test_distances_are_in_millimetres_along_each_axis(tmp_path):
    truth = np.pad(np.ones((8, 8, 4), "u1"), 4)
    for folder in ("images", "masks", "found"):
        (tmp_path / folder).mkdir()
        for name, axis in (("across", 0), ("through", 2)):
            voxels = np.roll(truth, 1, axis) if folder == "found" else truth
            volume = nibabel.Nifti1Image(voxels, np.diag([0.5, 0.5, 3, 1]))
            nibabel.save(volume, tmp_path / folder / f"{name}.nii.gz")
    across, through = evaluate(tmp_path, tmp_path / "out", predictions=tmp_path / "found")
    assert [across[key] for key in ("dice", "surface_dice", "hd95")] == ["0.875", "1.0", "0.5"]
    assert [through[key] for key in ("dice", "hd95", "distance_unit")] == ["0.75", "3.0", "mm"]
    assert 0 < float(through["surface_dice"]) < 0.8


def test_empty_full_and_partly_known_masks():
    empty, full = torch.zeros(4, 4, dtype=bool), torch.ones(4, 4, dtype=bool)
    top = torch.tensor([[True], [True], [False], [False]])

    def scores(found, truth, known=None):
        return list(compare(found, truth, spacing=(1, 1), tolerance=1, known=known).values())

    assert scores(empty, empty) == scores(full, full) == [1, 1, 0]
    assert scores(empty, full) == scores(full, empty) == [0, 0, None]
    assert scores(full, full & top, known=top) == [1, None, None]


def test_two_evaluations_are_compared_case_by_case(data, tmp_path, capsys):
    evaluate(data, tmp_path / "far", predictions=shifted(data, tmp_path / "a", 4))
    near = shifted(data, tmp_path / "b", 2)
    evaluate(data, tmp_path / "near", predictions=near, baseline=tmp_path / "far", tolerance=1)
    dice, surface, *_ = table(tmp_path / "near/summary.csv")
    assert [dice[key] for key in ("mean", "pairs", "difference")] == ["0.875", "5", "0.125"]
    assert surface["pairs"] == ""  # another tolerance is another metric
    assert "Dice 0.875 (n = 5), +0.125 (+0.125 to +0.125)" in capsys.readouterr().out


def test_a_changed_prediction_is_scored_again(data, tmp_path):
    found = shifted(data, tmp_path / "found", 4)
    evaluate(data, tmp_path / "out", predictions=found)
    shutil.copy(data / "masks/case00.png", found)
    rows = evaluate(data, tmp_path / "out", predictions=found)
    assert [row["dice"] for row in rows] == ["1.0", *["0.75"] * 4]


def test_a_missing_or_damaged_mask_fails_alone_and_is_owned_up_to(data, tmp_path, capsys):
    found = shifted(data, tmp_path / "found", 0)
    (found / "case01.png").unlink()
    (data / "masks/case02.png").write_bytes(b"not a picture")
    rows = evaluate(data, tmp_path / "out", predictions=found, status=1)
    assert [row["status"] for row in rows] == ["done", "failed", "failed", "done", "done"]
    assert "leave out 2 of 5 cases" in capsys.readouterr().out


def test_it_must_be_told_one_thing_to_score(data, tmp_path):
    evaluate(data, tmp_path / "out", status=2)
    evaluate(data, tmp_path / "out", "--split", examples=data, status=2)
    evaluate(data, tmp_path / "out", "--split", baseline=data, status=2)


def test_the_split_scores_three_fifths_and_an_example_is_never_scored(data, tmp_path, small):
    assert len(evaluate(data, tmp_path / "split", "--split", cycle="off", **small)) == 3
    rows = evaluate(data, tmp_path / "leak", examples=data, status=1, **small)
    assert all("one of the examples" in row["reason"] for row in rows)


def test_the_bundle_scores_as_the_command_does(data, tmp_path, small, monkeypatch):
    examples = write_data_set(tmp_path / "examples", 2, seed=1)
    rows = evaluate(data, tmp_path / "command", examples=examples, cycle="off", **small)
    folders = {"examples": examples, "dataset": data / "images", "masks": data / "masks"}
    folders |= {"output": tmp_path / "bundle", "baseline": tmp_path / "command"}
    workflow = ConfigWorkflow(
        [str(CONFIGS / "inference.yaml"), str(CONFIGS / "evaluate.yaml")],
        workflow_type="infer",
        logging_file=False,
        cycle="off",
        **small,
        **{f"{name}_dir": str(folder) for name, folder in folders.items()},
    )
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # the bundle sets its own
    workflow.initialize()
    workflow.run()
    assert table(tmp_path / "bundle/results.csv") == rows
    assert table(tmp_path / "bundle/summary.csv")[0]["difference"] == "0.0"
    mean = np.mean([float(row["dice"]) for row in rows])
    assert workflow.evaluator.state.metrics["val_mean_dice"] == pytest.approx(mean, abs=1e-3)

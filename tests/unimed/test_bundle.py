import json
from dataclasses import asdict

import pytest
import yaml
from monai.bundle import run

from monai_ccv import __version__, bundles, unimed

CONFIGS = bundles.path("unimed") / "configs"
pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def run_configs(*names, **ids):
    files = [str(CONFIGS / f"{name}.yaml") for name in names]
    run(config_file=files, logging_file=False, **{key: str(value) for key, value in ids.items()})


@pytest.mark.parametrize("names", [["train"], ["train", "multi_gpu_train"]])
def test_training_gives_the_model_that_python_does(names, recipe, small, tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(asdict(recipe)))
    ids = {"recipe_name": tmp_path / "tiny.yaml", "dataset_dir": small, "steps": 2}
    run_configs(*names, bundle_root=tmp_path, **ids)
    unimed.train(small, tmp_path / "python", recipe=recipe, steps=2, quiet=True)
    cards = (json.loads((tmp_path / f / "unimed.json").read_text()) for f in ("models", "python"))
    assert next(cards)["sha256"] == next(cards)["sha256"]


def test_inference_writes_the_commands_files(model, small, command, tmp_path):
    scan, ours, theirs = small / "images/003.png", tmp_path / "bundle", tmp_path / "command"
    run_configs("inference", model_dir=model, dataset_dir=scan, output_dir=ours, text="disc, day")
    command("unimed", "predict", scan, "--model", model, "--output", theirs, "--text", "disc, day")
    for name in ("003.png", "boxes.json", "classes.csv", "results.csv"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes()


def test_evaluation_prints_the_scores(model, small, capsys):
    run_configs("evaluate", model_dir=model, dataset_dir=small)
    assert "mean class accuracy 100.0" in capsys.readouterr().out


def test_the_bundle_has_the_model_zoos_files():
    metadata = json.loads((CONFIGS / "metadata.json").read_text())
    assert metadata["version"] == __version__ in metadata["changelog"]
    assert (CONFIGS.parent / "LICENSE").read_text() == (bundles.path() / "LICENSE").read_text()
    assert (CONFIGS.parent / "docs/README.md").is_file()

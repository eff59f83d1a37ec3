"""The guide to one's own pipeline: its Python, and both bundles in MONAI Label's stock app."""

import importlib
import shlex
import shutil
import sys
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from monai.bundle import create_workflow

from monai_ccv import io, unimed
from tests.apps.hosts import blocks, here, line, need, shell
from tests.apps.scenes import OBLIQUE, ball, dice, same_place, voxels
from tests.io.builders import volume
from tests.unimed import shapes

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


@pytest.fixture
def command_mask(work):
    for folder, values in zip(("images", "masks"), ball(0), strict=True):
        volume(work / "examples" / folder / "a.nii.gz", values, OBLIQUE)
    volume(work / "scans" / "b.nii.gz", ball(1)[0], OBLIQUE)
    assert here("monai-ccv segment scans --examples examples --output command") == 0
    mask = voxels(work / "command" / "b.nii.gz")
    assert dice(mask, ball(1)[1]) > 0.7
    return mask


def test_the_python_runs_from_the_kit_with_no_network(work, island, command_mask):
    assert here(line("pipeline", "monai-ccv fetch --output kit")) == 0
    for code in blocks("pipeline", "python"):
        exec(code, {})
    for folder in "masks", "results":
        assert np.array_equal(voxels(work / folder / "b.nii.gz"), command_mask)


def stock_app(work, monkeypatch):
    """The app that the guide's `start_server` line would load."""
    need(find_spec("monailabel"), "MONAI Label is not installed")
    from monailabel.config import settings
    from monailabel.interfaces.utils.app import app_instance
    from monailabel.main import Main

    # No torchvision suits the tested build of torch. The app imports three names from it and from
    # TensorBoard, and uses none of them to run a bundle.
    unused = SimpleNamespace(make_grid=None, save_image=None, SummaryWriter=object)
    with monkeypatch.context() as absent:
        for module in "torchvision.utils", "torch.utils.tensorboard":
            absent.setitem(sys.modules, module, unused)
        for module in "transform.post", "deepedit.handlers":
            importlib.import_module(f"monailabel.{module}")
    words = shlex.split(line("pipeline", "monailabel start_server"))
    arguments = Main().args_parser().parse_args(words[1:])
    with patch.object(settings, "MONAI_LABEL_DATASTORE_AUTO_RELOAD", False):
        conf = dict(arguments.conf)
        return app_instance(str(work / arguments.app), str(work / arguments.studies), conf)


def test_both_bundles_run_in_the_stock_app(work, monkeypatch, command_mask):
    need(shutil.which("monailabel"), "MONAI Label is not installed")
    shell(line("pipeline", "monailabel apps"))
    assert here(line("pipeline", "monai-ccv fetch --output monaibundle")) == 0
    monkeypatch.setenv(*line("pipeline", "export MONAI_CCV_EXAMPLES").split()[1].split("="))
    data = shapes.write(work / "data", range(20), masks=(1, 2), size=(48, 64))
    recipe = shapes.tiny_recipe(work / "encoder")
    network = unimed.train(data, "model", recipe=recipe, steps=50, quiet=True)
    assert here(line("pipeline", "monai-ccv app")) == 0
    picture = shutil.copy(data / "images" / "000.png", work / "scans" / "shapes.png")
    expected = unimed.UniMedInferer("square").predict(io.read_image(picture), network)
    expected = expected.result.mask.layers[0].numpy()
    assert expected.any()

    app = stock_app(work, monkeypatch)
    request = {"device": "cpu", "result_extension": ".nrrd", "result_dtype": "uint8"}
    path = app.infer(request | {"model": "ccv", "image": "b"})["file"]
    assert np.array_equal(voxels(path), command_mask) and same_place(path, "scans/b.nii.gz")
    path = app.infer(request | {"model": "unimed", "image": "shapes", "text": "square"})["file"]
    assert np.array_equal(voxels(path).squeeze().T, expected)

    root = work / "monaibundle" / "model" / "unimed"
    workflow = create_workflow(
        config_file=str(root / "configs" / "inference.yaml"),
        workflow_type="infer",
        logging_file=False,
        bundle_root=str(root),
        dataset_dir=str(picture),
        text="square",
    )
    workflow.run()
    workflow.finalize()
    assert np.array_equal(voxels(work / "results" / "shapes.png").T, expected)

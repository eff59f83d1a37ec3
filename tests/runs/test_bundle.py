import json

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, create_workflow

from monai_ccv import __version__, bundles
from tests.runs.helpers import ROOT, load

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def test_the_workflow_is_complete_and_gives_the_python_masks(task, output):
    workflow = create_workflow(
        config_file=str(bundles.path() / "configs/inference.yaml"),
        workflow_type="infer",
        logging_file=False,
        examples_dir=str(task.examples),
        dataset_dir=str(task.scans),
        output_dir=str(output),
    )
    assert workflow.check_properties() == []
    workflow.run()
    workflow.finalize()
    for name, mask in task.masks.items():
        assert np.array_equal(load(output / name), mask)


def test_the_bundle_has_the_model_zoos_files():
    metadata = json.loads((bundles.path() / "configs/metadata.json").read_text())
    assert metadata["version"] == __version__ in metadata["changelog"]
    assert (bundles.path() / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert (bundles.path() / "docs/README.md").is_file()


def test_a_fetched_bundle_serves_a_host_with_its_own_loop(task, command, output, monkeypatch):
    assert command("fetch", "--output", output, "--bundle").status == 0
    monkeypatch.setenv("MONAI_CCV_EXAMPLES", str(task.examples))
    config = ConfigParser()
    config.read_config(output / "ccv/configs/inference.yaml")
    config["bundle_root"] = str(output / "ccv")
    part = config.get_parsed_content
    assert part("weights").is_relative_to(output)

    network = part("network_def")
    network.load_state_dict(torch.load(output / "ccv/models/model.pt"), strict=True)
    data = part("preprocessing")({"image": str(task.scans / "first.png")})
    with torch.no_grad():
        data["pred"] = part("inferer")(data["image"][None], network)[0]
    assert np.array_equal(part("postprocessing")(data)["pred"], task.masks["first.png"].T)

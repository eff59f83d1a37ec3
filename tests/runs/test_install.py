"""The package as a user installs it. Only its dependencies come from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from monai_ccv import weights
from tests.runs.helpers import ROOT, load, statuses

# Python runs this at start-up. It stops, and notes, any attempt to reach a network.
GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(os.environ["ATTEMPTS"], "a") as file:
            print(event, file=file)
        raise OSError("no network")

if "ATTEMPTS" in os.environ:
    sys.addaudithook(guard)
"""


def call(*arguments, status=0, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the work tree as it is now."""
    folder = tmp_path_factory.mktemp("clone")
    listed = call("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "test"]):
        call("git", *step, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_elsewhere_with_no_connection(source, clone, task, tmp_path):
    pip, home = (sys.executable, "-m", "pip"), tmp_path / "venv"
    alone = "--no-deps", "--no-build-isolation", "--no-index"
    venv.create(home)
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    site, scripts = Path(paths["purelib"]), Path(paths["scripts"])
    # A path in a .pth file does not bring that folder's own .pth files, so not the checkout.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (site / "sitecustomize.py").write_text(GUARD)
    package = f"git+{clone.as_uri()}"
    environment = os.environ | {"ATTEMPTS": str(tmp_path / "attempts")}
    if source == "wheel":
        call(*pip, "wheel", *alone, "--wheel-dir", tmp_path, shutil.copytree(clone, tmp_path / "c"))
        (package,) = tmp_path.glob("*.whl")
        # One source takes the weights from a fetched folder, the other from the hub's cache.
        weights.export(weights.DINOV2_SMALL, tmp_path / "weights")
        environment |= {"MONAI_CCV_WEIGHTS": "weights", "HF_HOME": "empty", "HF_HUB_CACHE": "empty"}
        # Each interface fits for itself here; from git, both take the task that Python fitted.
        environment["MONAI_CCV_CACHE"] = "off"
    call(scripts / "python", "-m", "pip", "install", *alone, "--ignore-installed", package)
    assert not {"transforms", "bundles", "tests"} & {path.name for path in site.iterdir()}

    def installed(program, *arguments, status=0):
        return call(scripts / program, *arguments, status=status, cwd=tmp_path, env=environment)

    bundle = Path(installed("monai-ccv", "bundle").stdout.strip())
    assert bundle.is_relative_to(site)
    installed(
        "monai-ccv", "segment", task.scans, "--examples", task.examples, "--output", "command"
    )
    scans = shutil.copytree(task.scans, tmp_path / "scans")
    if source == "git":
        (scans / "bad.png").write_bytes(b"broken")
    said = installed(
        *("python", "-m", "monai.bundle", "run"),
        *("--config_file", bundle / "configs/inference.yaml", "--examples_dir", task.examples),
        *("--dataset_dir", scans, "--output_dir", "bundle"),
        status=int(source == "git"),
    )
    assert "Traceback" not in said.stderr
    for output in (tmp_path / "command", tmp_path / "bundle"):
        assert statuses(output)["first"] == "done"
        for name, mask in task.masks.items():
            assert np.array_equal(load(output / name), mask)

    assert not (tmp_path / "attempts").exists()
    installed("python", "-c", "import socket; socket.getaddrinfo('localhost', 0)", status=1)
    assert (tmp_path / "attempts").exists()

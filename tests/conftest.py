import os
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`: a worker takes a whole file, or all of UniMed with its one model."""
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("unimed" if "/unimed/" in file else file))


@pytest.fixture(scope="session", autouse=True)
def task_cache(tmp_path_factory):
    """Keep fitted tasks out of the user's cache. Parallel workers share the folder."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MONAI_CCV_CACHE", str(folder / "cache"))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder}/data is missing")
    return folder


@pytest.fixture(scope="session")
def dino():
    """The default backbone, with its real weights."""
    from monai_ccv import backbones

    return backbones.Dino()


@pytest.fixture(scope="session")
def fast_dino():
    """The same, as `--fast` runs it."""
    from monai_ccv import backbones

    return backbones.Dino(fast=True)

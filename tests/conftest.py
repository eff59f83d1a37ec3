import os
from pathlib import Path

import pytest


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

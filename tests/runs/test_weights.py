import shutil

import huggingface_hub
import pytest

from monai_ccv import weights
from monai_ccv.errors import InputError


@pytest.fixture
def model():
    """The real repository's one small file."""
    real = weights.DINOV2_SMALL
    return weights.Pretrained(real.repo, real.revision, {"config.json": real.sha256["config.json"]})


def test_a_fetched_folder_or_the_models_own_will_do(model, tmp_path, monkeypatch):
    home = weights.export(model, tmp_path)
    for given in (tmp_path, home, home / "config.json"):
        assert weights.locate(model, given) == home
    monkeypatch.setenv("MONAI_CCV_WEIGHTS", str(tmp_path))
    assert weights.locate(model) == home


def test_damaged_and_missing_weights_are_named(model, tmp_path):
    home = weights.export(model, tmp_path)
    weights.locate(model, tmp_path)
    (home / "config.json").write_text("{")
    with pytest.raises(InputError, match=r"config\.json is damaged"):
        weights.locate(model, tmp_path)
    shutil.rmtree(home)
    with pytest.raises(InputError, match="monai-ccv fetch"):
        weights.locate(model, tmp_path)


def test_with_no_network_the_remedy_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="pass that folder as --weights"):
        weights.locate(model)

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch.nn.functional import cosine_similarity

from monai_ccv import backbones
from monai_ccv.task.views import resize
from monai_ccv.weights import DINOV2_SMALL, locate
from tests.task.scenes import scene

PICTURES = torch.cat(
    [resize(scene(seed, [(60, 100)])[0].as_subclass(torch.Tensor)[None], 112) for seed in (1, 2)]
).expand(-1, 3, -1, -1)
PICTURES = PICTURES / PICTURES.max()


@pytest.fixture(scope="module")
def on_cpu():
    return backbones.Dino()


def test_eight_bit_features_are_close_to_the_models_own(on_cpu):
    rough = on_cpu.encode(PICTURES)
    exact = copy.deepcopy(on_cpu)
    exact.int8 = False
    assert 0.97 < cosine_similarity(rough, exact.encode(PICTURES), dim=-1).mean() < 0.9999


def test_features_depend_on_neither_the_batch_nor_the_threads(on_cpu):
    together, threads = on_cpu.encode(PICTURES), torch.get_num_threads()
    torch.set_num_threads(threads + 1)
    try:
        assert torch.equal(on_cpu.encode(PICTURES[1:]), together[1:])
    finally:
        torch.set_num_threads(threads)


def test_the_runtime_keeps_no_telemetry(tmp_path):
    """With telemetry on, it would leave a device id and a queue of events in the user's cache."""
    program = (
        "import torch; from monai_ccv.backbones import Dino; "
        f"Dino({str(locate(DINOV2_SMALL))!r}).encode(torch.rand(1, 3, 28, 28))"
    )
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    env = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "CI"))} | home
    subprocess.run([sys.executable, "-c", program], env=env, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))

"""The paper's backbones behind the product's inferer."""

import pytest
import torch

from monai_ccv import CycleContextInferer, Examples, backbones
from tests.paper.literal_universeg import Literal


@pytest.fixture(params=["universeg", "seggpt"])
def network(request, device):
    if request.param == "seggpt":
        return backbones.SegGPT(request.getfixturevalue("seggpt_folder")).to(device)
    torch.manual_seed(0)
    network = backbones.UniverSeg(Literal(4, 2)).to(device)
    network.side = 16
    return network


def volume(seed):
    labels = torch.zeros(20, 24, 4)
    labels[3 + seed : 10, 4:18, 1:3], labels[11:17, 6 + seed : 20, 1:3] = 2, 7
    noise = torch.rand(labels.shape, generator=torch.Generator().manual_seed(seed))
    return (100 * (labels + noise))[None], labels


@pytest.mark.parametrize("cycle", ["off", "auto", "paper"])
def test_volumes_with_several_classes(network, cycle):
    images, masks = zip(*map(volume, range(3)), strict=True)
    inferer = CycleContextInferer(Examples.from_tensors(images[:2], masks[:2]), cycle=cycle)
    with torch.no_grad():
        found = inferer(images[2][None], network)
    (result,) = inferer.results
    assert found.shape == (1, 1, 20, 24, 4)
    assert set(found.unique().tolist()) <= {0, 2, 7}
    assert [rating.value for rating in result.ratings] == [2, 7]
    assert result.scores.isfinite().all() and not torch.equal(*result.scores)
    if cycle == "paper":
        assert result.prompt.any()

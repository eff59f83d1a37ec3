import hashlib

import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from monai_ccv.backbones import universeg
from monai_ccv.backbones.universeg import UniverSeg
from monai_ccv.cycle.verification import accuracy, reverse
from monai_ccv.errors import InputError
from tests.paper.literal_universeg import Literal


def pair(width=4, levels=3, side=16):
    torch.manual_seed(0)
    literal = Literal(width, levels, side)
    ours = UniverSeg(literal.state_dict())
    ours.side = side
    return literal, ours


def step(backbone, query, examples, masks):
    """The scores of both passes, and the gradient on the query."""
    query = query.clone().requires_grad_()
    encoded, examples = backbone.encode(query), backbone.encode(examples)
    scores = backbone.predict(encoded, backbone.condition(examples, masks))
    recovered = reverse(backbone, encoded, scores, examples)
    return (
        scores,
        recovered,
        *torch.autograd.grad(accuracy(recovered, masks, soft=True).sum(), query),
    )


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(*[st.integers(1, 3)] * 3, st.integers(2, 4))
def test_a_step_equals_the_literal_one(queries, examples, classes, levels):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    backbones = [model.to(device, torch.double) for model in pair(levels=levels)]
    shapes = [(queries, 3), (examples, 3), (examples, classes)]
    inputs = [torch.rand(*shape, 16, 16).to(device, torch.double) for shape in shapes]
    expected, actual = (step(backbone, *inputs) for backbone in backbones)
    assert expected[2].any()
    torch.testing.assert_close(actual, expected, rtol=1e-8, atol=1e-12)


def test_the_released_size_agrees_in_float32():
    literal, ours = pair(64, 4, side=32)
    assert sum(parameter.numel() for parameter in ours.parameters()) == 1_182_785
    inputs = torch.rand(1, 3, 32, 32), torch.rand(2, 3, 32, 32), torch.rand(2, 1, 32, 32).round()
    torch.testing.assert_close(step(ours, *inputs), step(literal, *inputs), rtol=0, atol=1e-4)


def test_each_query_may_have_its_own_examples():
    literal, ours = pair()
    inputs = torch.rand(2, 1, 16, 16), torch.rand(2, 3, 1, 16, 16), torch.rand(2, 3, 1, 16, 16)
    torch.testing.assert_close(ours.network(*inputs), literal(*inputs))


def test_a_model_from_the_universeg_package_is_accepted():
    theirs = pytest.importorskip("universeg").universeg(pretrained=False)
    query = torch.rand(1, 1, 32, 32, requires_grad=True)
    pairs = torch.rand(1, 3, 1, 32, 32), torch.rand(1, 3, 1, 32, 32).round()
    results = []
    for network in (theirs.double(), UniverSeg(theirs).network.double()):
        logits = network(query.double(), *(x.double() for x in pairs))
        results.append((logits, *torch.autograd.grad(logits.sum(), query)))
    torch.testing.assert_close(*results)


def test_unknown_examples_are_not_shown_and_an_unknown_class_is_empty():
    _, ours = pair()
    encoded, masks = torch.rand(3, 1, 16, 16), torch.rand(3, 2, 16, 16).round()
    weights = torch.zeros_like(masks)
    weights[0, 0] = weights[1, 0, :4] = 1
    scores = ours.predict(encoded, ours.condition(encoded, masks, weights))
    alone = ours.predict(encoded, ours.condition(encoded[:1], masks[:1, :1]))
    assert torch.equal(scores, torch.cat([alone, torch.zeros_like(alone)], dim=1))


def test_files_and_folders_give_the_same_model(tmp_path):
    literal, ours = pair(side=128)
    torch.save(literal.state_dict(), tmp_path / universeg.FILE)
    safetensors.torch.save_file(literal.state_dict(), tmp_path / "small.safetensors")
    for source in (tmp_path, tmp_path / universeg.FILE, str(tmp_path / "small.safetensors")):
        assert UniverSeg(source).fingerprint == ours.fingerprint
    assert UniverSeg(Literal(4, 3)).fingerprint != ours.fingerprint
    safetensors.torch.save_file(literal.state_dict(), tmp_path / "48.safetensors", {"side": "48"})
    assert UniverSeg(tmp_path / "48.safetensors").side == 48


@pytest.mark.parametrize("fault", ["missing key", "extra key", "damaged", "absent"])
def test_wrong_weights_are_refused(tmp_path, fault):
    state, path = Literal(4, 2).state_dict(), tmp_path / "weights.pt"
    if fault == "missing key":
        del state["dec_blocks.0.support.vmapped.conv.bias"]
    if fault == "extra key":
        state["head.weight"] = torch.zeros(1)
    if fault != "absent":
        torch.save(state, path)
    if fault == "damaged":
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"weights\.pt .*--weights"):
        UniverSeg(path)


def test_the_download_shows_the_terms_checks_the_hash_and_happens_once(
    tmp_path, monkeypatch, capsys
):
    release = tmp_path / "release.pt"
    torch.save(Literal(4, 2).state_dict(), release)
    monkeypatch.setattr(universeg, "URL", release.as_uri())
    monkeypatch.setattr(universeg, "user_cache_path", lambda name: tmp_path / name)
    with pytest.raises(InputError, match="invalid hash"):
        UniverSeg()
    assert "research only" in capsys.readouterr().err

    monkeypatch.setattr(universeg, "SHA256", hashlib.sha256(release.read_bytes()).hexdigest())
    first = UniverSeg()
    release.unlink()
    assert UniverSeg().fingerprint == first.fingerprint

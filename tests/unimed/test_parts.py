import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from monai_ccv.errors import InputError
from monai_ccv.unimed.metrics import BoxPrecision, dice, mean_class_accuracy
from monai_ccv.unimed.model.boxes import BINS, BoxDecoder, from_tokens, to_tokens
from monai_ccv.unimed.model.decoder import DecoderLayer
from monai_ccv.unimed.model.text import CausalTransformer
from monai_ccv.unimed.scoring import best_threshold
from monai_ccv.unimed.vocabulary import Concept, Vocabulary

NAMES = ["polyp", "non-neoplastic", "head and neck", "cyst, simple", "HER2-", "HER2+"]
VOCABULARY = Vocabulary(Concept(name, ("classify",)) for name in NAMES)


@pytest.mark.parametrize(
    ("text", "places"),
    [
        (None, ()),
        ("Polyp.", (0,)),
        ('["polyp", "non neoplastic"]', (0, 1)),
        ("head and neck and polyp;", (0, 2)),
        ("cyst, simple,her2-", (3, 4)),
    ],
)
def test_text_names_classes_as_people_type_them(text, places):
    assert VOCABULARY.parse(text) == places


@pytest.mark.parametrize("text", ["neoplastic", "no polyp", "polyp, cyst", "her2"])
def test_text_is_never_guessed_at(text):
    with pytest.raises(InputError, match=r'never learned .* "polyp", "non-neoplastic"'):
        VOCABULARY.parse(text)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_box_survives_its_tokens_to_half_a_bin(corners):
    tokens = to_tokens(torch.tensor(corners))
    assert 0 <= tokens.min() <= tokens.max() < BINS == 1000
    assert from_tokens(tokens).tolist() == pytest.approx(corners, abs=0.00051)


def test_each_box_token_depends_on_the_earlier_ones_alone():
    torch.manual_seed(0)
    decoder = BoxDecoder(32, 2, 1)
    torch.nn.init.normal_(decoder.output.weight)
    objects, masks = torch.randn(1, 32), torch.randn(1, 16, 16)
    first, second = (decoder(objects, masks, torch.tensor([[9, t, 700, 800]])) for t in (100, 500))
    assert (first != second).any(-1)[0].tolist() == [False, False, True, True]
    generated = decoder.generate(objects, masks)
    assert torch.equal(decoder(objects, masks, generated).argmax(-1)[:, :2], generated[:, :2])
    assert (generated[:, 2:] >= generated[:, :2]).all()


def test_the_text_encoder_is_causal():
    transformer, tokens = CausalTransformer(32, 2, 2), torch.randn(1, 5, 32)
    torch.testing.assert_close(transformer(tokens)[:, :3], transformer(tokens[:, :3]))


def test_queries_see_neither_hidden_pixels_nor_unnamed_text():
    layer = DecoderLayer(32, 2)
    queries, visual = (torch.randn(1, n, 32, requires_grad=True) for n in (3, 4))
    hidden = torch.tensor([False, False, True, True]).expand(1, 3, 4)
    output = layer(queries, visual, hidden, torch.tensor([[False, False, True]]))
    output[0, 0].square().sum().backward()
    assert visual.grad.any(-1)[0].tolist() == [True, True, False, False]
    assert queries.grad.any(-1)[0].tolist() == [True, True, False]


def test_the_metrics_give_known_values():
    assert (dice(3, 10), dice(0, 0)) == (0.6, 1)
    assert mean_class_accuracy([("a", "a")] * 9 + [("b", "a")]) == 0.5
    precision = BoxPrecision()
    assert precision.compute() is None
    precision.add_truth(0, 0, (0, 0, 1, 1), crowd=False)
    assert precision.compute() == 0
    precision.add_found(0, 0, (0, 0, 1, 0.72), 0.9)  # passes five of the ten overlaps
    assert precision.compute() == pytest.approx(0.5)


def test_a_threshold_moves_only_as_far_as_the_evidence_asks():
    present = [True] * 3 + [False] * 3
    assert 0.8 < best_threshold([0.99, 0.98, 0.95, 0.8, 0.7, 0.1], present) < 0.95
    assert best_threshold([0.99, 0.98, 0.95, 0.3, 0.2, 0.1], present) == 0.5
    assert best_threshold([0.9, 0.2, 0.1, 0.3], [True] * 4) == 0.5

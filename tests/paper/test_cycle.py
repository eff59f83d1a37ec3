import pytest
import torch

from monai_ccv.cycle.loop import Settings, optimise
from monai_ccv.cycle.verification import accuracy, cycle_score
from monai_ccv.errors import InputError
from tests.paper.toys import Prototypes, squares

NEVER = 2.0  # a threshold that no score passes


@pytest.fixture
def run(device):
    def run(query=None, backbone=None, **settings):
        backbone = (backbone or Prototypes()).to(device)
        pictures, masks = (x.to(device) for x in squares(3, noise=0.15))
        query = (dim_query() if query is None else query).to(device)
        with torch.no_grad():
            examples = backbone.encode(pictures)
            return optimise(
                backbone, query, examples, masks, settings=Settings(**settings), pictures=pictures
            )

    return run


def dim_query():
    return 0.35 * squares(1, noise=0.05, seed=1)[0]


def test_a_query_that_verifies_is_left_alone(run):
    outcome = run(squares(1, seed=1)[0])
    assert outcome.steps == 0
    assert outcome.before > 0.9
    assert not outcome.prompt.any()


def test_the_loop_stops_as_soon_as_the_score_passes_the_threshold(run):
    outcome = run()
    assert 0 < outcome.steps < 20
    assert outcome.before < 0.9 < outcome.after
    assert run(max_steps=outcome.steps - 1).after <= 0.9


def test_the_loop_stops_at_twenty_steps(run):
    assert run(threshold=NEVER).steps == 20


def test_the_gradient_is_the_sum_of_one_through_each_pass(run, monkeypatch):
    seen = []
    monkeypatch.setattr(
        torch.optim.Adam, "step", lambda self: seen.append(self.param_groups[0]["params"][0].grad)
    )
    for gradient in ("first", "second", "both"):
        run(gradient=gradient, max_steps=1)
    first, second, both = seen
    assert min(first.norm(), second.norm()) > 0.01 * both.norm() > 0
    torch.testing.assert_close(first + second, both)


def test_a_hard_mask_still_passes_the_first_gradient(run):
    outcome = run(squares(1)[0], mask="hard", gradient="first", threshold=NEVER, max_steps=1)
    assert outcome.prompt.any()


@pytest.mark.parametrize("tune", ["pixels", "border", "scores", "model"])
def test_the_backbone_stays_frozen_and_nothing_carries_over(run, tune):
    backbone = Prototypes()
    first = run(backbone=backbone, tune=tune, threshold=NEVER, max_steps=3)
    run(squares(1, noise=0.3, seed=5)[0], backbone=backbone, tune=tune, threshold=NEVER)
    again = run(backbone=backbone, tune=tune, threshold=NEVER, max_steps=3)
    assert not torch.equal(first.scores, first.initial)
    torch.testing.assert_close(first.scores, again.scores)
    assert torch.equal(backbone.patches.weight.cpu(), Prototypes().patches.weight)
    assert backbone.patches.weight.grad is None


def test_a_border_prompt_leaves_the_middle_alone(run):
    prompt = run(tune="border", max_steps=2).prompt
    assert prompt[..., :2, :].any()
    assert not prompt[..., 2:-2, 2:-2].any()


def test_without_the_cycle_the_scores_grow_more_certain(run):
    outcome = run(0.7 * squares(1)[0], objective="entropy")
    assert outcome.steps == 20
    assert (outcome.scores - 0.5).abs().mean() > (outcome.initial - 0.5).abs().mean()
    assert outcome.after.isnan().all()


def test_keeping_the_best_step_survives_a_wild_rate(run):
    wild = {"query": squares(1, seed=1)[0], "learning_rate": 3.0, "threshold": NEVER}
    last, best = run(**wild), run(**wild, keep="best")
    assert last.after < best.before <= best.after


def test_a_backbone_may_refuse_a_prompt(run):
    backbone = Prototypes()
    backbone.prompts = frozenset({"scores"})
    with pytest.raises(InputError, match="no prompt on its pixels"):
        run(backbone=backbone)


def test_a_right_mask_verifies_and_a_wrong_one_does_not():
    backbone = Prototypes()
    (query, truth), (pictures, masks) = squares(2, seed=1), squares(3)
    scores = torch.cat([truth, 1 - truth], dim=1)
    right, wrong = cycle_score(
        backbone,
        backbone.encode(query),
        scores,
        backbone.encode(pictures),
        masks.repeat(1, 2, 1, 1),
    )
    assert right > 0.95 and wrong < 0.05


def test_unknown_pixels_examples_and_classes_are_not_scored():
    masks = torch.ones(2, 2, 4, 4)
    recovered, weights = torch.zeros_like(masks), torch.zeros_like(masks)
    recovered[0, 0, :1] = weights[0, 0, :2] = 1
    score = accuracy(recovered, masks, weights)
    assert score[0].item() == pytest.approx(2 * 4 / (4 + 8), abs=1e-5)
    assert score[1].isnan()

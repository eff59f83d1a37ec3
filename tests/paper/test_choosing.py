import torch
from torch.nn.functional import normalize

from monai_ccv.context import choosing, vpr
from monai_ccv.evaluation.split import split
from monai_ccv.paper.inmemo import InMeMo
from tests.paper.toys import Prototypes, squares


def test_a_random_choice_depends_on_its_seed_alone():
    assert choosing.at_random(50, 8, "a") == choosing.at_random(50, 8, "a")
    assert choosing.at_random(50, 8, "a") != choosing.at_random(50, 8, "b")
    assert sorted(choosing.at_random(3, 8, "a")) == [0, 1, 2]


def test_nearest_goes_by_angle_not_length():
    pool = torch.tensor([[9.0, 9.0], [0.0, 1.0], [0.1, 0.01]])
    assert choosing.nearest(torch.tensor([1.0, 0.0]), pool, 8) == [2, 0, 1]


def test_dualsc_prefers_a_like_mask_among_like_pictures():
    pool = torch.tensor([[1.0, 0.0], [1.0, 0.1], [1.0, 0.2], [1.0, 0.3], [1.0, 0.4]])
    rough = squares(1)[1]
    masks = torch.cat([1 - rough, 1 - rough, rough.roll(2, -1), 1 - rough, rough])
    chosen = choosing.dual_similarity(
        pool[0], pool, 1, outline=lambda places: rough, masks=lambda places: masks[places]
    )
    assert chosen == [2]  # the last has the best mask, but is not among the four nearest


def test_vpr_learns_what_makes_an_example_help():
    embeddings = torch.randn(140, 8, generator=torch.Generator().manual_seed(0))
    kind = embeddings[:, 0] > 0
    embeddings[:, 0] = kind * 0.6 - 0.3  # what matters is faint beside the rest
    pool, queries = embeddings[:100], embeddings[100:]
    best, worst = vpr.best_and_worst(pool, lambda one, many: (kind[many] == kind[one]).float())
    assert best.shape == worst.shape == (100, 5)
    assert (best != torch.arange(100)[:, None]).all()

    def helpful(embed):
        found = (normalize(embed(queries)) @ normalize(embed(pool)).T).topk(4).indices
        return (kind[found] == kind[100:, None]).float().mean()

    assert helpful(lambda x: x) < 0.7 and helpful(vpr.train_head(pool, best, worst)) > 0.9


def test_inmemo_learns_a_border_that_mends_a_biased_model(device):
    class TooEager(Prototypes):
        def predict(self, encoded, context):
            return super().predict(encoded, [context[0] - 0.5, context[1]])

    backbone, border = TooEager().to(device), InMeMo(16).to(device)
    pictures, masks = (x.to(device) for x in squares(16, noise=0.15))
    examples, val, test = ((pictures[i], masks[i]) for i in torch.arange(16).tensor_split([8, 12]))
    before = border.dice(backbone, examples, test, soft=False)
    with torch.no_grad():
        border.fit(backbone, lambda i: (pictures[i], masks[i]), pool_size=8, count=4, val=[val])
    assert border.dice(backbone, examples, test, soft=False) > before + 0.1
    for part in (border.picture, border.mask):
        assert part.offset.any() and not part.offset[:, 2:-2, 2:-2].any()


def test_the_split_is_three_one_one_with_no_case_twice():
    parts = split(range(647))
    assert [len(part) for part in parts] == [389, 129, 129]
    assert sorted(case for part in parts for case in part) == list(range(647))
    assert parts == split(range(647)) != split(range(647), seed=1)

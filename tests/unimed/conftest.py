import pytest

from monai_ccv import unimed
from tests.runs.conftest import command  # noqa: F401
from tests.unimed import shapes


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    return shapes.tiny_recipe(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Twenty pictures with every kind of label."""
    return shapes.write(tmp_path_factory.mktemp("small"), range(20), masks=(1, 2), table=True)


@pytest.fixture(scope="session")
def model(tmp_path_factory, recipe):
    """A model's folder. No set that it learned from had all the labels, or all the classes."""
    folder = tmp_path_factory.mktemp("learned")
    sets = [
        shapes.write(folder / "discs", range(40), masks=(1,)),
        shapes.write(folder / "squares", range(40, 80), masks=(2,)),
        shapes.write(folder / "boxes", range(80, 120), boxes=(1, 2)),
        shapes.write(folder / "classes", range(120, 140), table=True),
    ]
    unimed.train(sets, folder / "model", recipe=recipe, steps=250, quiet=True)
    return folder / "model"


@pytest.fixture(scope="session")
def network(model):
    return unimed.load(model)

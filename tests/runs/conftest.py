from types import SimpleNamespace

import pytest

from monai_ccv import CycleContextInferer, Examples, io
from monai_ccv.cli import main
from tests.runs.helpers import write_examples, write_scans


@pytest.fixture
def scans(tmp_path):
    return write_scans(tmp_path / "scans", ["a", "b", "deep/c"])


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def command(capsys):
    """Run `monai-ccv` in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        said = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=said.out, err=said.err)

    return run


@pytest.fixture(scope="session")
def task(tmp_path_factory, dino):
    """Examples, scans, and the masks that the Python interface gives for them."""
    folder = tmp_path_factory.mktemp("task")
    examples = write_examples(folder / "examples")
    scans = write_scans(folder / "scans", ["first", "second"])
    inferer = CycleContextInferer(examples=Examples.from_folder(examples))

    def outline(path):
        return inferer(inputs=io.read_image(path)[None], network=dino)[0, 0].numpy()

    masks = {path.name: outline(path) for path in scans.iterdir()}
    return SimpleNamespace(examples=examples, scans=scans, masks=masks, outline=outline)

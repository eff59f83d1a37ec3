import csv

import nibabel
import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image
from safetensors.torch import save_file

from monai_ccv.backbones import UniverSeg
from monai_ccv.cli import main
from monai_ccv.cycle.settings import Settings
from monai_ccv.errors import InputError
from monai_ccv.paper import inmemo, protocol
from monai_ccv.paper.datasets import load, read_data_sets
from monai_ccv.paper.encoder import Encoder
from monai_ccv.paper.experiment import Experiment
from monai_ccv.paper.run import Trial, run
from monai_ccv.paper.tables import markdown
from tests.paper.literal_universeg import Literal
from tests.paper.toys import Prototypes, write_data_set

METHODS = protocol.methods(Settings(max_steps=3))
ONE_STEP = protocol.methods(Settings(max_steps=1))


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(inmemo, "STEPS", 4)
    monkeypatch.setattr("monai_ccv.context.vpr._STEPS", 5)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    from transformers import CLIPConfig, CLIPModel

    torch.manual_seed(0)
    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = CLIPConfig(
        text_config=small, vision_config=small | {"image_size": 16, "patch_size": 8}
    )
    folder = tmp_path_factory.mktemp("clip")
    CLIPModel(config).save_pretrained(folder)
    return folder


@pytest.fixture
def experiment(tmp_path, clip, device):
    (data,) = read_data_sets(write_data_set(tmp_path / "squares", 25))

    def experiment(folder="work", **options):
        backbone = Prototypes().to(device)
        return Experiment(
            data, backbone, Encoder(clip), tmp_path / folder, context_size=2, **options
        )

    return experiment


def figures(trials):
    return repr([(trial.case, trial.figures) for trial in trials])  # repr, so that NaN equals NaN


def test_a_killed_run_resumes_to_the_same_figures(experiment, tmp_path):
    def killed(stage, title):
        yield from stage[:2]
        if title == "Queries":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run([experiment()], METHODS, limit=4, track=killed)
    left = []
    resumed = run([experiment()], METHODS, limit=4, track=lambda s, _: left.append(len(s)) or s)
    assert left == [0, 2]
    assert figures(resumed) == figures(run([experiment("fresh")], METHODS, limit=4))


def test_a_query_that_another_run_holds_is_left_until_last(experiment):
    one = experiment()
    first, second = (one.trial(query, METHODS).path for query in one.data.cases.test[:2])
    first.parent.mkdir(parents=True)

    def contested(stage, title):
        with FileLock(first.with_suffix(".lock")):
            yield from stage
        assert (first.exists(), second.exists()) == (False, title == "Queries")

    assert len(run([one], METHODS, limit=2, track=contested)) == 2


def test_stored_results_are_not_taken_for_other_settings(experiment):
    query = experiment().data.cases.test[0]
    paths = {
        experiment().trial(query, METHODS).path,
        experiment(seed=1).trial(query, METHODS).path,
        experiment().trial(query, protocol.methods(Settings(learning_rate=0.5))).path,
    }
    assert len(paths) == 3


def test_the_ablations_start_from_one_prediction_and_part_ways(experiment):
    trials = run([experiment()], METHODS, limit=6)
    ablations = [name for name, method in METHODS.items() if method.choice == "fixed"]
    for trial in trials:
        assert len({trial.figures[name]["dice_before"] for name in ablations}) == 1
    endings = {repr([trial.figures[name] for trial in trials]) for name in ablations}
    assert len(endings) == len(ablations) == 6


def test_the_tables_give_each_data_set_one_vote_and_keep_names_as_text():
    def trial(data_set, before, after):
        own = {"dice_before": before, "dice_after": after, "steps": 2}
        each = own | {"cycle_before": 0.5, "cycle_after": 0.75}
        return Trial(data_set, "case", dict.fromkeys(METHODS, each), None)

    text = markdown([*[trial("a|b", 0.2, 0.1)] * 3, *[trial("c", 0.6, 0.9)] * 2])
    assert "| Method | a&#124;b (3) | c (2) | Average |" in text
    assert "| VPR | 20.00 | 60.00 | 40.00 |  | 50.0 |  |" in text
    assert "| VPR + CCV | 10.00 | 90.00 | 50.00 | +10.00 (+10.00 to +10.00) | 75.0 | 2.0 |" in text


def test_a_folder_keeps_its_own_split_and_each_class_is_a_data_set(tmp_path):
    for seed, (part, count) in enumerate({"pool": 4, "val": 2, "test": 3}.items()):
        write_data_set(tmp_path / part, count, seed, classes=2)
    data_sets = read_data_sets(tmp_path)
    assert [one.value for one in data_sets] == [1, 2]
    for part, cases in data_sets[0].cases._asdict().items():
        assert {case.case.source for case in cases} == set((tmp_path / part / "images").iterdir())


def test_universeg_gets_grey_from_0_to_1_and_others_the_plain_picture(tmp_path):
    (data,) = read_data_sets(write_data_set(tmp_path, 15))
    dim = next(case for part in data.cases for case in part if case.name == "case00")
    picture, truth = load(dim, 1, UniverSeg(Literal(2, 2)))
    assert (picture.shape, truth.shape) == ((1, 3, 128, 128), (1, 1, 32, 32))
    assert (picture.min(), picture.max()) == (0, 1)
    assert 0.3 < load(dim, 1, Prototypes())[0].max() < 110 / 255


def test_too_few_pictures_and_volumes_are_refused(tmp_path):
    with pytest.raises(InputError, match="too few pictures"):
        read_data_sets(write_data_set(tmp_path / "few", 8))
    for part in ("images", "masks"):
        (tmp_path / part).mkdir()
        for index in range(15):
            cube = np.pad(np.ones((4, 4, 4), "u1"), 2)
            nibabel.save(nibabel.Nifti1Image(cube, np.eye(4)), tmp_path / part / f"{index}.nii")
    with pytest.raises(InputError, match="not a grey or colour picture"):
        read_data_sets(tmp_path)


@pytest.mark.parametrize("backbone", ["universeg", "seggpt", "dino"])
def test_the_command_writes_tables_cases_and_the_figure(
    backbone, tmp_path, clip, seggpt_folder, monkeypatch
):
    monkeypatch.setattr(protocol, "methods", lambda loop: ONE_STEP)
    weights = {"universeg": tmp_path / "small.safetensors", "seggpt": seggpt_folder}.get(backbone)
    save_file(Literal(2, 2).state_dict(), tmp_path / "small.safetensors", {"side": "32"})
    data, output = write_data_set(tmp_path / "squares", 15), tmp_path / "out"
    options = {"backbone": backbone, "weights": weights, "encoder": clip, "output": output}
    options["side"] = backbone == "dino" and 28
    with pytest.raises(SystemExit, match="0"):
        main(["tables", str(data), "--limit=2", *(f"--{k}={v}" for k, v in options.items() if v)])
    assert (output / "tables.md").read_text().count("## Table") == 3
    rows = list(csv.DictReader((output / "cases.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == 2 * list(METHODS)
    assert np.array(Image.open(output / "figure2.png")).std() > 20


@pytest.mark.parametrize("options", [["--side=100"], ["--side=112", "--backbone=seggpt"]])
def test_a_side_that_the_backbone_cannot_take_is_refused(options, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["tables", str(tmp_path), f"--output={tmp_path / 'out'}", *options])
    assert "multiple of 14" in capsys.readouterr().err

import copy
import csv
import json
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
import yaml
from ignite.engine import Events
from safetensors.torch import load_file, save_file
from transformers import Dinov2Config, Dinov2Model, FocalNetConfig, FocalNetModel

from monai_ccv import Examples, bundles, unimed, weights
from monai_ccv.errors import InputError
from monai_ccv.unimed import Recipe
from monai_ccv.unimed.data.batches import Batches, Views
from monai_ccv.unimed.data.corpus import Corpus
from monai_ccv.unimed.data.folders import read_sets
from monai_ccv.unimed.model.visual import load_encoder
from monai_ccv.unimed.training.contrast import Contrast
from monai_ccv.unimed.training.losses import labelled_losses
from monai_ccv.unimed.training.run import build
from monai_ccv.unimed.training.schedule import Schedule
from tests.unimed import gradients, shapes

ROOT = Path(__file__).parents[2]
CPU = torch.device("cpu")


def saved(recipe, path):
    path.write_text(yaml.safe_dump(asdict(recipe)))
    return path


def test_two_processes_give_the_gradients_of_one(recipe, tmp_path):
    shapes.write(tmp_path / "masks", range(8), masks=(1,), table=True)
    shapes.write(tmp_path / "boxes", range(8, 16), boxes=(1, 2))
    shapes.write(tmp_path / "frames", range(16, 24))
    still = recipe.changed(steps=2, drop_path=0, learning_rate=1e-12, encoder_rate=0)
    saved(still, tmp_path / "recipe.yaml")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = [*torchrun, "--nproc-per-node=2", "-m", gradients.__name__, tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, timeout=300)
    gradients.train(tmp_path, "alone")
    alone, shared = (torch.load(tmp_path / f"{name}.pt") for name in ("alone", "shared"))
    for part in ("network.encoder.", "network.text.", "network.boxes.", "contrast.heads.dense"):
        assert any(name.startswith(part) and grad.abs().sum() > 0 for name, grad in alone.items())
    torch.testing.assert_close(shared, alone, rtol=1e-3, atol=2e-6)
    assert unimed.load(tmp_path / "shared").vocabulary == unimed.load(tmp_path / "alone").vocabulary


def test_a_killed_run_resumes_to_the_same_weights(recipe, small, command, tmp_path, monkeypatch):
    file = saved(recipe.changed(steps=24, validations=4), tmp_path / "recipe.yaml")
    frames = shapes.write(tmp_path / "frames", range(30, 36))
    arguments = ["unimed", "train", "--data", small, "--unlabelled", frames, "--recipe", file]
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    program = [sys.executable, "-c", "from monai_ccv.cli import main; main()"]
    with subprocess.Popen([*program, *arguments, "--output", tmp_path / "killed"]) as process:
        while not (tmp_path / "killed/checkpoint.pt").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert "Resuming from step" in command(*arguments, "--output", tmp_path / "killed").out
    assert command(*arguments, "--output", tmp_path / "whole").status == 0

    def outcome(folder):
        rows = list(csv.DictReader((folder / "history.csv").read_text().splitlines()))
        card = json.loads((folder / "unimed.json").read_text())
        return [row | {"minutes": None} for row in rows], card["sha256"]

    assert outcome(tmp_path / "killed") == outcome(tmp_path / "whole")
    assert not (tmp_path / "killed/checkpoint.pt").exists()
    assert "already holds" in command(*arguments, "--output", tmp_path / "whole").out


def test_the_best_model_is_kept_and_not_the_last(recipe, small, tmp_path):
    class Ruin:
        def attach(self, trainer):
            @trainer.on(Events.ITERATION_STARTED(once=40))
            def ruin():
                torch.nn.init.constant_(trainer.network.no_object.bias, 100)

    unimed.train(small, tmp_path, recipe=recipe, steps=40, handlers=[Ruin()], quiet=True)
    assert json.loads((tmp_path / "unimed.json").read_text())["training"]["step"] == 20
    assert load_file(tmp_path / "decoder.safetensors")["no_object.bias"] < 10
    lines = ElementTree.parse(tmp_path / "curves.svg").findall(".//{*}polyline")
    assert len(lines) == 5 + 4  # the losses; three scores and their mean
    [split] = json.loads((tmp_path / "run.json").read_text())["split"].values()
    assert split["validation"] and not set(split["validation"]) & set(split["training"])


def test_a_run_never_replaces_other_work(recipe, small, tmp_path):
    unimed.train(small, tmp_path / "model", recipe=recipe, steps=1, quiet=True)
    before = (tmp_path / "model/unimed.json").read_bytes()
    for change in ({"steps": 2}, {"steps": 1, "seed": 1}):
        with pytest.raises(InputError, match="--start-from"):
            unimed.train(small, tmp_path / "model", recipe=recipe, **change)
    assert (tmp_path / "model/unimed.json").read_bytes() == before
    (tmp_path / "history.csv").write_text("mine")
    with pytest.raises(InputError, match=r"history\.csv"):
        unimed.train(small, tmp_path, recipe=recipe)


def test_a_timed_schedule_decays_to_nothing_with_time_left_to_validate():
    schedule, rates = Schedule(None, 600.0, spent=50, before=50, reserve=30), []
    while schedule.progress < 1:
        rates.append(schedule.rate(0.04))
        schedule.step += 1
        schedule.spent += 2 if schedule.step < 100 else 5  # the machine gets busy
    assert 570 <= schedule.spent < 575
    assert rates[0] < 0.1 and max(rates) > 0.98 and 0 < rates[-1] < 0.02


def test_minutes_end_a_run_that_has_no_other_end(recipe, tmp_path):
    pictures, masks, _ = zip(*map(shapes.draw, range(2)), strict=True)
    examples = Examples.from_tensors(map(shapes.tensor, pictures), masks)
    network = unimed.train(examples, tmp_path, recipe=recipe, minutes=0.01, quiet=True)
    assert Recipe.load(tmp_path / "recipe.yaml").steps is None
    assert [label.value for label in network.vocabulary.labels()] == [1, 2]


@pytest.mark.parametrize("declared", [(1,), (1, 2)])
def test_a_class_is_pushed_down_only_where_it_is_declared(recipe, small, tmp_path, declared):
    recipe = recipe.changed(referring=0, blank=0)
    # Discs alone are drawn in these. One more picture lets the folder declare squares.
    partial = shapes.write(tmp_path, [*range(2, 100, 5), 3], masks=declared)
    [whole, part] = read_sets([small, partial])
    corpus = Corpus([whole, part], recipe)
    corpus.training.entries = [e for e in corpus.training.entries if e.scan in part.scans[2:]]
    batch = Batches(corpus, recipe, CPU).labelled(0)
    network = build(recipe, corpus, recipe.encoder)
    outputs = network(batch.images)
    terms = labelled_losses(network, outputs, batch)
    classes, dense = torch.autograd.grad(sum(terms.values()), [outputs.classes, outputs.dense])
    square, unmatched = corpus.vocabulary.find("square"), classes[..., -1] < 0
    assert unmatched.any()
    assert (
        bool(classes[unmatched][:, square].any()) == bool(dense[:, square].any()) == (2 in declared)
    )


def test_contrast_wants_views_of_one_picture_alike_and_others_apart(recipe):
    torch.manual_seed(0)
    encoder, exact = load_encoder(recipe.encoder, 0), torch.autocast("cpu", enabled=False)
    pictures = torch.stack([shapes.tensor(shapes.draw(seed)[0]) / 64 - 2 for seed in range(8)])
    sources = torch.arange(8)
    filled = Contrast(encoder, momentum=0.9, length=8)
    filled(encoder, Views(pictures, pictures, sources), exact)

    def losses(second, sources):
        terms = copy.deepcopy(filled)(encoder, Views(pictures, second, sources), exact)
        return torch.stack(list(terms.values()))

    alike = losses(pictures, sources)
    assert (alike < losses(pictures.roll(1, 0), sources)).all()
    assert (alike < losses(pictures, sources + 8)).all()  # its own keys now count against it

    weight, key = next(encoder.parameters()), next(filled.key_encoder.parameters())
    weight.data += 1
    filled(encoder, Views(pictures, pictures, sources), exact)
    torch.testing.assert_close(key, weight - 0.9)


@pytest.fixture(scope="module")
def encoders(tmp_path_factory, recipe):
    folder = tmp_path_factory.mktemp("encoders")
    focal = FocalNetConfig(embed_dim=8, hidden_sizes=[16, 32, 64, 64], depths=[1] * 4)
    FocalNetModel(focal).save_pretrained(folder / "focalnet-tiny")
    dino = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=1, image_size=56)
    Dinov2Model(dino).save_pretrained(folder / "dinov2")
    return folder


@pytest.mark.parametrize("name", sorted(p.stem for p in bundles.path("unimed").glob("recipes/*")))
def test_every_recipe_runs_when_shrunk(name, recipe, small, encoders, tmp_path):
    full = Recipe.load(name)
    encoder = {"swin": recipe.encoder, "dinov2": encoders / "dinov2"}.get(full.encoder)
    sizes = {"side": 64, "width": 32, "layers": 1, "text_layers": 1, "batch": 2, "steps": 1}
    frames = shapes.write(tmp_path / "frames", range(30, 33))
    options = {"unlabelled": frames, "weights": encoders, "encoder": encoder, "quiet": True}
    network = unimed.train(small, tmp_path / "model", recipe=full, **sizes, **options)
    kind = next(kind for kind in ("swin", "dinov2", "focalnet") if kind in full.encoder)
    assert network.shape.encoder == kind
    assert "loss dense contrast" in (tmp_path / "model/history.csv").read_text()


def test_the_default_encoder_is_pretrained_and_survives_saving(small, tmp_path):
    network = unimed.train(small, tmp_path, steps=1, batch=1, encoder_rate=0, side=64, device="cpu")
    published = load_file(weights.locate(weights.SWIN_TINY) / "model.safetensors")
    ours = {round(float(weight.sum()), 3) for weight in network.encoder.state_dict().values()}
    blocks = [w for name, w in published.items() if ".blocks." in name and w.is_floating_point()]
    assert len(blocks) > 150 and {round(float(weight.sum()), 3) for weight in blocks} <= ours


def test_an_encoder_with_missing_weights_is_refused(recipe, tmp_path):
    folder = shutil.copytree(recipe.encoder, tmp_path / "encoder")
    save_file({"other": torch.zeros(1)}, folder / "model.safetensors")
    with pytest.raises(InputError, match="could not be loaded"):
        load_encoder(folder, 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--minutes", "0"], "minutes cannot be 0"),
        (["--set", "side=100"], "multiple of 32"),
        (["--set", "rate=1"], "no setting rate"),
        (["--set", "tasks=caption"], "classify, detect, segment"),
        (["--recipe", "fast"], "no recipe fast"),
        (["--unlabelled", ".", "."], "put an option before each"),
    ],
)
def test_bad_settings_get_a_sentence(command, small, tmp_path, arguments, words):
    ran = command("unimed", "train", "--data", small, "--output", tmp_path / "model", *arguments)
    assert ran.status == 2 and words in ran.err and not (tmp_path / "model").exists()

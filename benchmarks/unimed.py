"""UniMed's figures: one model on four public sets, and short side studies.

    python -m benchmarks.unimed cost                           # CPU seconds a step, one thread
    python -m benchmarks.unimed all OUTPUT --minutes 150       # the headline model
    python -m benchmarks.unimed kvasir OUTPUT --minutes 20     # any other name in STUDIES

Models train on `pool`, keep their best checkpoint and thresholds by `val`, and are scored on
`--split`. Each command prints one line of JSON; scores are times 100.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import Any

import torch

from monai_ccv import unimed
from monai_ccv.devices import choose_device
from monai_ccv.unimed.data.corpus import Corpus
from monai_ccv.unimed.data.scans import ScanSet
from monai_ccv.unimed.metrics import dice
from monai_ccv.unimed.model.visual import locate_encoder
from monai_ccv.unimed.training.output import RunFolder
from monai_ccv.unimed.training.run import build
from monai_ccv.unimed.training.trainer import UniMedTrainer
from monai_ccv.unimed.vocabulary import TASKS

from .unimed_data import CLASSES, labelled, unlabelled
from .unimed_unet import Baseline


@dataclass(frozen=True)
class Study:
    """`count` labels of each set; `after` names the study whose model is fine-tuned."""

    sets: tuple[str, ...]
    count: int | None = None
    tasks: tuple[str, ...] = TASKS
    unlabelled: bool = False
    after: str | None = None
    also: tuple[str, ...] = ()  # scored, but not trained on


STUDIES = {
    "all": Study(tuple(CLASSES)),
    "kvasir": Study(("kvasir",), also=("neopolyp",)),
    "unet": Study(("kvasir",)),
    "100-shot": Study(("neopolyp",), 100, after="kvasir"),
    "100-alone": Study(("neopolyp",), 100),
    "together": Study(("neopolyp",)),
    **{task: Study(("neopolyp",), tasks=(task,)) for task in TASKS},
    "100-labels": Study(("kvasir",), 100),
    "100-labels-unlabelled": Study(("kvasir",), 100, unlabelled=True),
}


def run(
    name: str, data: Path, output: Path, recipe: unimed.Recipe, device: str, split: str
) -> dict[str, Any]:
    study = STUDIES[name]
    sets = [labelled(data, task, "pool", study.count) for task in study.sets]
    validation = [labelled(data, task, "val") for task in study.sets]
    if name == "unet":
        baseline = Baseline(
            Corpus(sets, recipe, validation=validation), recipe, choose_device(device)
        )
        steps = baseline.train()
        return {
            "steps": steps,
            "kvasir/dice": 100 * baseline.score(labelled(data, "kvasir", split)),
        }
    if study.unlabelled:
        sets.append(unlabelled(data, study.sets[0], study.count or 0))
    network = unimed.train(
        sets,
        output / name,
        validation=validation,
        recipe=recipe.changed(tasks=study.tasks),
        start_from=study.after and output / study.after,
        device=device,
    )
    assert network is not None
    kept = unimed.folder.read_card(output / name)["training"]["step"]
    return {"kept step": kept, **score(network, study, data, split)}


def score(network: unimed.UniMed, study: Study, data: Path, split: str) -> dict[str, float]:
    """The general tasks, with no text; then the referring ones."""
    sets = [labelled(data, task, split) for task in study.sets + study.also]
    figures = {}
    for mode, referring in (("general", False), ("referring", True)):
        evaluator = unimed.UniMedEvaluator.from_folders(network, sets, referring=referring)
        evaluator.run()
        figures |= {f"{mode} {key}": value for key, value in evaluator.state.metrics.items()}
    by_name = {one.name: one for one in sets}
    if "blood_cells" in by_name:
        figures |= _one_name_at_a_time(network, by_name["blood_cells"])
    if "breast_us" in by_name:
        figures |= _present_and_absent(network, by_name["breast_us"])
    return {key: round(100 * value, 1) for key, value in figures.items()}


def _dices(network: unimed.UniMed, scans: ScanSet, text: str) -> list[dict[str, float]]:
    """For each scan, the Dice of what the text gives against each class's mask."""
    inferer, rows = unimed.UniMedInferer(text, "segment"), []
    for scan in scans.scans:
        image, truth = scan.load()
        result = inferer.predict(image, network).result
        assert truth is not None and result is not None
        found = result.mask.layers.any(0).bool()
        masks = {label.name: truth.mask(label.value) for label in scans.labels}
        rows.append(
            {n: dice(int((found & m).sum()), int(found.sum() + m.sum())) for n, m in masks.items()}
        )
    return rows


def _one_name_at_a_time(network: unimed.UniMed, cells: ScanSet) -> dict[str, float]:
    answers = {label.name: _dices(network, cells, label.name) for label in cells.labels}
    return {
        f'"{text}" against {mask}': fmean(row[mask] for row in rows)
        for text, rows in answers.items()
        for mask in answers
    }


def _present_and_absent(network: unimed.UniMed, scans: ScanSet) -> dict[str, float]:
    figures = {}
    for key, wanted in (
        ('"lesion" Dice where present', True),
        ('"lesion" empty where absent', False),
    ):
        part = replace(scans, scans=tuple(s for s in scans.scans if bool(s.present) == wanted))
        figures[key] = fmean(row["lesion"] for row in _dices(network, part, "lesion"))
    return figures


def cost(data: Path, recipe: unimed.Recipe, which: str) -> dict[str, float]:
    """CPU seconds of a whole step on one thread, data and optimiser included: the median of 7."""
    torch.set_num_threads(1)
    sets = [
        labelled(data, task, "pool", 40) for task in (["kvasir"] if which == "unet" else CLASSES)
    ]
    corpus = Corpus(
        [*sets, *([unlabelled(data, "kvasir", 760)] if which == "unlabelled" else [])], recipe
    )
    step: Callable[[int], object]
    if which == "unet":
        baseline = Baseline(corpus, recipe, torch.device("cpu"))
        step = lambda number: baseline.step(baseline.batches.labelled(number))  # noqa: E731
    else:
        network = build(recipe, corpus, locate_encoder(recipe.encoder)).train()
        trainer = UniMedTrainer(network, corpus, recipe, RunFolder(Path("unused"), ""))
        step = partial(trainer._iteration, trainer)
    times = [time.process_time()]
    for number in range(9):
        step(number)
        times.append(time.process_time())
    return {"seconds": round(median(b - a for a, b in pairwise(times[2:])), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", choices=["cost", *STUDIES])
    parser.add_argument("output", type=Path, nargs="?", default=Path("build/unimed"))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument(
        "--of", choices=["unimed", "unlabelled", "unet"], default="unimed", help="for cost"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--recipe", default="cpu")
    parser.add_argument("--minutes")
    parser.add_argument("--steps")
    given = parser.parse_args()
    recipe = unimed.Recipe.load(given.recipe, minutes=given.minutes, steps=given.steps)
    if given.study == "cost":
        print(json.dumps(cost(given.data, recipe, given.of)))
    else:
        print(
            json.dumps(
                run(given.study, given.data, given.output, recipe, given.device, given.split)
            )
        )


if __name__ == "__main__":
    main()

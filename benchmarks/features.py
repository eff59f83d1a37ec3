"""Every feature through every interface that has it, on a small, a long and a large input.

    python benchmarks/features.py --work DIR [--inputs one many ct] [--features segment ...]

Each time is a whole process's, from its start, with nothing cached. UniMed trains for 20 steps on
the input, and predicts with that model. Finished runs in DIR are kept.
"""

import argparse
import json
import os
import shutil
import sys
import time
from itertools import chain
from pathlib import Path

from episodes import SHARED
from interfaces import measure
from label_requests import serving
from phantoms import save_ct

from monai_ccv import bundles

PRELUDE = """
from monai_ccv import CycleContextInferer, Examples, backbones, io
from monai_ccv.evaluation.engine import CaseEvaluator
from monai_ccv.evaluation.jobs import Segment
from monai_ccv.evaluation.scoring import MaskFolder, ScoreInferer
from monai_ccv.evaluation.verifying import Verify
cases = io.find_cases("scans/images").cases
"""
FEW_SHOT = "CycleContextInferer(Examples.from_folder('examples')), backbones.Dino()"
KNOWN = "MaskFolder(cases, 'scans/masks')"
SCANS = "--examples_dir examples --dataset_dir scans/images --output_dir OUT"


def command(words: str) -> list[str]:
    return ["-m", "monai_ccv", *words.split()]


def bundle(name: str, configs: str, words: str) -> list[str]:
    files = [str(bundles.path(name) / f"configs/{config}.yaml") for config in configs.split()]
    return ["-m", "monai.bundle", "run", "--config_file", repr(files), *words.split()]


def python(line: str) -> list[str]:
    return ["-c", PRELUDE + line]


def unimed(call: str) -> list[str]:
    return python(f"from monai_ccv import unimed; unimed.{call}")


RUNS: dict[str, dict[str, list[str] | str]] = {
    "segment": {
        "command": command("segment scans/images --examples examples --output OUT"),
        "bundle": bundle("ccv", "inference", SCANS),
        "python": python(f"CaseEvaluator(cases, Segment({FEW_SHOT}), 'OUT').run()"),
        "server": "ccv",
    },
    "verify": {
        "command": command(
            "verify scans/images --masks scans/masks --examples examples --output OUT"
        ),
        "python": python(f"CaseEvaluator(cases, Verify({FEW_SHOT}, {KNOWN}), 'OUT').run()"),
    },
    "check": {
        "command": command("check --examples examples"),
        "python": python(f"CycleContextInferer.check({FEW_SHOT})"),
    },
    "evaluate": {
        "command": command(
            "evaluate scans/images --masks scans/masks --examples examples --output OUT"
        ),
        "bundle": bundle("ccv", "inference evaluate", f"{SCANS} --masks_dir scans/masks"),
        "python": python(f"CaseEvaluator(cases, ScoreInferer({FEW_SHOT}, {KNOWN}), 'OUT').run()"),
    },
    "evaluate-masks": {
        "command": command(
            "evaluate scans/images --masks scans/masks --predictions segment-command --output OUT"
        ),
    },
    "train": {
        "command": command("unimed train --data scans --steps 20 --output OUT"),
        "bundle": bundle("unimed", "train", "--dataset_dir scans --steps 20 --output_dir OUT"),
        "python": unimed("train('scans', 'OUT', steps=20)"),
    },
    "predict": {
        "command": command("unimed predict scans/images --model train-command --output OUT"),
        "bundle": bundle(
            "unimed",
            "inference",
            "--model_dir train-command --dataset_dir scans/images --output_dir OUT",
        ),
        "python": unimed(
            "UniMedPredictor(cases, unimed.UniMedInferer(), unimed.load('train-command'), 'OUT')"
            ".run()"
        ),
        "server": "unimed",
    },
}


def prepare(folder: Path) -> None:
    if folder.name == "ct":
        for seed, centre in enumerate([(200, 300, 5), (310, 220, 7)]):
            save_ct(folder / "examples", f"{seed}", 12, [centre], seed)
        save_ct(folder / "scans", "scan", 600, [(260, 180, 420)], 9)
        return
    for kind in ("images", "masks"):
        sets = (SHARED / "data" / task / "pool" / kind for task in ("kvasir", "neopolyp"))
        files = list(chain(*(sorted(one.iterdir()) for one in sets)))
        for i, file in enumerate(files[: 9 if folder.name == "one" else 1008]):
            (place := folder / ("examples" if i < 8 else "scans") / kind).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(file, place / f"{i:04}{file.suffix}")


def serve(model: str, folder: Path, studies: Path) -> float:
    shutil.copytree(folder / "examples/images", studies)
    shutil.copytree(folder / "examples/masks", studies / "labels/final")
    shutil.copytree(folder / "scans/images", studies, dirs_exist_ok=True)
    started = time.perf_counter()
    options = ["--model", str(folder / "train-command")] if model == "unimed" else []
    with serving(studies, *options) as client:
        for scan in sorted((folder / "scans/images").iterdir()):
            Path(client.infer(model, scan.name.partition(".")[0], {})[0]).unlink()
        return time.perf_counter() - started


def timed(folder: Path, name: str, run: list[str] | str) -> tuple[float, float | None]:
    """Seconds and peak MB."""
    stamp = folder / f"{name}.json"
    if not stamp.exists():
        shutil.rmtree(folder / name, ignore_errors=True)
        if isinstance(run, str):
            taken = serve(run, folder, folder / name), None
        else:
            taken = measure([sys.executable, *(word.replace("OUT", name) for word in run)], folder)
        stamp.write_text(json.dumps(taken))
    return json.loads(stamp.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--inputs", nargs="+", default=["one", "many", "ct"])
    parser.add_argument("--features", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--without", nargs="+", choices=["bundle", "python", "server"], default=[])
    options = parser.parse_args()
    os.environ["MONAI_CCV_CACHE"] = "off"
    for size in options.inputs:
        if not (folder := options.work.resolve() / size).exists():
            prepare(folder)
        for feature in options.features:
            runs = {way: run for way, run in RUNS[feature].items() if way not in options.without}
            taken = {way: timed(folder, f"{feature}-{way}", run) for way, run in runs.items()}
            seconds, peak = taken.pop("command")
            ratios = (f"{way} {other / seconds:.2f}×" for way, (other, _) in taken.items())
            print(f"{size}, {feature}: {seconds:.0f} s, {peak / 1024:.1f} GB;", *ratios, flush=True)


if __name__ == "__main__":
    main()

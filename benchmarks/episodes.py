"""Run the few-shot episodes through the real command, beside the yardstick, and score them.

    python benchmarks/episodes.py --work DIR [--split val] [--methods yardstick auto] [--shots 8]

Finished runs in DIR are kept, so a killed benchmark resumes. Empty DIR after changing the code.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import nibabel as nib
import numpy as np
from PIL import Image

from monai_ccv.evaluation.bootstrap import paired_difference

SHARED = Path(__file__).resolve().parents[2] / "shared"
PICTURES = ("kvasir", "neopolyp", "breast_us", "chest_xray", "blood_cells")
VOLUMES = ("hippocampus_mr", "heart_mr")
SEGMENT = [sys.executable, "-m", "monai_ccv", "segment"]
UNCACHED = {**os.environ, "MONAI_CCV_CACHE": "off"}
METHODS = {
    "yardstick": [sys.executable, str(SHARED / "yardstick.py"), "segment"],
    "off": [*SEGMENT, "--cycle", "off"],
    "auto": SEGMENT,
    "fast": [*SEGMENT, "--fast"],
}


@dataclass(frozen=True)
class Episode:
    task: str
    shots: int
    first: int
    split: str
    work: Path

    @property
    def folder(self) -> Path:
        return self.work / self.split / f"{self.task}-{self.shots}-{self.first}"

    @property
    def queries(self) -> Path:
        return SHARED / "data" / self.task / self.split

    def examples(self) -> Path:
        for kind in ("images", "masks"):
            files = sorted((SHARED / "data" / self.task / "pool" / kind).iterdir())
            (self.folder / "examples" / kind).mkdir(parents=True, exist_ok=True)
            for file in files[self.first : self.first + self.shots]:
                shutil.copyfile(file, self.folder / "examples" / kind / file.name)
        return self.folder / "examples"

    def run(self, method: str) -> None:
        stamp = self.folder / f"{method}.json"
        if stamp.exists():
            return
        arguments = [self.queries / "images", "--examples", self.examples()]
        start = time.perf_counter()
        command = [*METHODS[method], *map(str, arguments), "--output", str(self.folder / method)]
        subprocess.run(command, check=True, capture_output=True, env=UNCACHED)
        stamp.write_text(json.dumps({"seconds": time.perf_counter() - start}))

    def rows(self, method: str) -> list[dict]:
        """The method's own table, by case and class, with the true Dice added."""
        with (self.folder / method / "results.csv").open(encoding="utf-8-sig") as file:
            rows = sorted(csv.DictReader(file), key=lambda row: (row["case"], row["class"]))
        scores = self.scores(method).ravel()
        return [{**row, "dice": score} for row, score in zip(rows, scores, strict=True)]

    def scores(self, method: str) -> np.ndarray:
        """Dice, (cases, classes)."""
        masks = {path: read_labels(path) for path in sorted((self.queries / "masks").iterdir())}
        values = np.unique(np.concatenate([np.unique(mask) for mask in masks.values()]))[1:]
        found = (read_labels(self.folder / method / path.name) for path in masks)
        pairs = zip(found, masks.values(), strict=True)
        return np.array([[dice(a == value, b == value) for value in values] for a, b in pairs])


def read_labels(path: Path) -> np.ndarray:
    return np.asarray(nib.load(path).dataobj if ".nii" in path.name else Image.open(path))


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    total = found.sum() + truth.sum()
    return float(2 * (found & truth).sum() / total) if total else 1.0


def episodes(task: str, shots: int, split: str, work: Path) -> Iterator[Episode]:
    for first in (0,) if task in VOLUMES else (0, 8, 16):
        yield Episode(task, shots, first, split, work)


def tabulate(runs: dict[str, list[Episode]], methods: list[str]) -> None:
    """Mean Dice by task, and each method's paired difference from those before it."""
    scores = {
        method: [100 * np.array([e.scores(method).mean(1) for e in some]) for some in runs.values()]
        for method in methods
    }
    print("| |", " | ".join(runs), "| mean |\n|---" + "|---" * (len(runs) + 1) + "|")
    for i, (method, tasks) in enumerate(scores.items()):
        for name, means in (
            (method, [task.mean() for task in tasks]),
            (f"{method}, first 40 of the first episode", [task[0, :40].mean() for task in tasks]),
        ):
            print(f"| {name} |", *(f"{mean:.1f} |" for mean in [*means, np.mean(means)]))
        for other in methods[:i]:
            ours, theirs = ([task.mean(0) for task in scores[m]] for m in (method, other))
            groups = np.repeat(list(runs), list(map(len, ours)))
            whole = paired_difference(np.concatenate(ours), np.concatenate(theirs), groups=groups)
            gains = [*map(paired_difference, ours, theirs), whole]
            print(f"| {method} − {other} |", *(f"{gain:.1f} |" for gain in gains))
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--shots", nargs="+", type=int, choices=[8, 4, 1], default=[8, 4, 1])
    arguments = parser.parse_args()
    for shots in arguments.shots:
        tasks = VOLUMES if shots == 4 else PICTURES
        runs = {t: list(episodes(t, shots, arguments.split, arguments.work)) for t in tasks}
        for episode in chain(*runs.values()):
            for method in arguments.methods:
                episode.run(method)
        print(f"{shots} examples\n")
        tabulate(runs, arguments.methods)


if __name__ == "__main__":
    main()

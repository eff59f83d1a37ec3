"""Whether the app's next case beats a random one: python benchmarks/label_choice.py --work DIR

An episode draws some scans from a task's pool, and labels eight of them, once as the strategy
`helpful` offers them and three times at random. All start from the same scan, and are scored on the
same queries. Finished episodes in DIR are kept; empty it after changing the code or the sizes.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from episodes import PICTURES, SHARED, dice, read_labels

from monai_ccv import CycleContextInferer, Examples, backbones, io
from monai_ccv.apps.label.application import CycleContextApp
from monai_ccv.evaluation.bootstrap import paired_difference

LABELS = 8


def mask_of(scan: Path) -> Path:
    return scan.parents[1] / "masks" / f"{scan.stem}.png"


def offered(scans: list[Path], fast: bool) -> list[Path]:
    """The first scan, and then those that the app asks for as each label is submitted."""
    chosen, by_name = scans[:1], {scan.stem: scan for scan in scans}
    with tempfile.TemporaryDirectory() as folder:
        studies = Path(folder, "studies")
        studies.mkdir()
        for scan in scans:
            shutil.copy(scan, studies)
        app = CycleContextApp(folder, str(studies), {"fast": str(fast)})
        while len(chosen) < LABELS:
            app.store.save_label(chosen[-1].stem, str(mask_of(chosen[-1])), "final", {})
            # Time enough to rate every scan, so that the choice does not depend on the machine.
            chosen.append(by_name[app.next_sample({"seconds": 3600})["id"]])
    return chosen


def score(scans: list[Path], queries: list[Path], network: backbones.Backbone) -> float:
    examples = Examples.from_pairs((scan, mask_of(scan)) for scan in sorted(scans))
    inferer, scores = CycleContextInferer(examples), []
    for query in queries:
        found, truth = inferer.segment(io.read_image(query), network), read_labels(mask_of(query))
        for label in examples.labels:
            scores.append(dice(found.mask.mask(label.value).numpy(), truth == label.value))
    return 100 * float(np.mean(scores))


def episode(task: str, seed: int, options: argparse.Namespace) -> dict[str, float]:
    started, draw = time.process_time(), random.Random(f"{task} {seed}")
    pool, queries = (
        sorted((SHARED / "data" / task / split / "images").iterdir())
        for split in ("pool", options.split)
    )
    scans = draw.sample(pool, min(options.scans, len(pool)))
    queries = draw.sample(queries, min(options.queries, len(queries)))
    network = backbones.Dino(fast=options.fast)
    by_chance = ([scans[0], *draw.sample(scans[1:], LABELS - 1)] for _ in range(3))
    return {
        "helpful": score(offered(scans, options.fast), queries, network),
        "random": float(np.mean([score(some, queries, network) for some in by_chance])),
        "seconds": time.process_time() - started,
    }


def main(options: argparse.Namespace) -> None:
    options.work.mkdir(parents=True, exist_ok=True)
    rows = []
    for seed in range(options.seeds):
        for task in options.tasks:
            path = options.work / f"{options.split}-{task}-{seed}.json"
            if not path.exists():
                path.write_text(json.dumps(episode(task, seed, options)))
            rows.append(json.loads(path.read_text()))
            print(
                task, seed, *(f"{key} {value:.1f}" for key, value in rows[-1].items()), flush=True
            )
    ours, chance = ([row[key] for row in rows] for key in ("helpful", "random"))
    print(f"helpful {np.mean(ours):.1f}, random {np.mean(chance):.1f}, over {len(rows)} episodes")
    print(f"difference: {paired_difference(ours, chance):.1f}")
    for i, task in enumerate(options.tasks):
        step = len(options.tasks)
        print(f"{task}: {paired_difference(ours[i::step], chance[i::step]):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--tasks", nargs="+", choices=PICTURES, default=PICTURES)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--scans", type=int, default=30, help="to choose from")
    parser.add_argument("--queries", type=int, default=40, help="to score on")
    parser.add_argument("--fast", action="store_true")
    main(parser.parse_args())

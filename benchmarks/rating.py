"""How far the ratings can be trusted.

python benchmarks/rating.py estimates --work DIR    # after episodes.py, on its `auto` runs
python benchmarks/rating.py absent | camera | verify | check [--split val] [--count N]
"""

import argparse
import re
from itertools import product
from pathlib import Path

import numpy as np
import torch
from episodes import PICTURES, dice, episodes
from scans import pairs, taught
from scipy import ndimage
from scipy.stats import mannwhitneyu

from monai_ccv import backbones
from monai_ccv.context.annotation import Annotation


def pinball(truth: np.ndarray, bound: np.ndarray) -> float:
    return float(np.maximum(0.1 * (truth - bound), 0.9 * (bound - truth)).mean())


def estimates(options: argparse.Namespace) -> None:
    """The constant bound is the best one in hindsight: the task's own tenth percentile."""
    print("| | r | covered | pinball | of a constant | flagged under 50 | over 80 | unrated |")
    for task in PICTURES:
        runs = episodes(task, 8, options.split, options.work)
        rows = [row for episode in runs for row in episode.rows("auto")]
        truth = np.array([row["dice"] for row in rows])
        flagged = np.array([row["review"] == "yes" for row in rows])
        guess, low = (
            np.array([float(row[name] or "nan") for row in rows])
            for name in ("estimated_dice", "estimated_dice_low")
        )
        rated, low = ~np.isnan(guess), np.nan_to_num(low)
        print(
            f"| {task} | {np.corrcoef(truth[rated], guess[rated])[0, 1]:.2f} "
            f"| {(truth >= low).mean():.0%} | {100 * pinball(truth, low):.2f} "
            f"| {100 * pinball(truth, np.quantile(truth, 0.1)):.2f} "
            f"| {flagged[truth < 0.5].sum()} of {(truth < 0.5).sum()} "
            f"| {flagged[truth > 0.8].mean():.0%} | {(~rated).sum()} |"
        )


def absent(options: argparse.Namespace) -> None:
    """The first episode of `breast_us`, with and without eight healthy scans as examples."""
    network, lesions = backbones.Dino(), pairs("breast_us", "pool", stop=8)
    for healthy in ([], pairs("breast_us", "absent_pool")):
        inferer, queries = taught(lesions + healthy), pairs("breast_us", options.split)
        scores = [
            dice(inferer.segment(image, network).mask.layers[0].numpy() > 0, truth.numpy() > 0)
            for image, truth in queries
        ]
        queries = pairs("breast_us", f"absent_{options.split}")
        results = [inferer.segment(image, network) for image, _ in queries]
        empty = np.array([not result.mask.layers.any() for result in results])
        flagged = np.array([result.ratings[0].review for result in results])
        print(
            f"{len(healthy)} healthy examples: Dice on lesions {100 * np.mean(scores):.1f}; "
            f"healthy scans left empty {empty.mean():.0%}, "
            f"empty or flagged {(empty | flagged).mean():.0%}"
        )


def camera(options: argparse.Namespace) -> None:
    """How often a polyp is called unlike the examples, from their hospital and from the other."""
    network, hospitals = backbones.Dino(), ("kvasir", "neopolyp")
    for home, first in product(hospitals, (0, 8, 16)):
        inferer = taught(pairs(home, "pool", first, first + 8))
        for source in hospitals:
            scans = pairs(source, options.split, stop=options.count)
            reasons = (inferer.segment(image, network).ratings[0].reasons for image, _ in scans)
            unlike = sum(bool(re.search("unlike|another device", " ".join(r))) for r in reasons)
            print(f"examples {first} to {first + 7} of {home}, {source}: {unlike} of {len(scans)}")


def spoiled(mask: np.ndarray, way: int, random: np.random.Generator) -> np.ndarray:
    """Shifted, shrunk or grown, to a Dice between 0.5 and 0.8."""
    depth = ndimage.distance_transform_edt(mask) - ndimage.distance_transform_edt(~mask)
    wanted, angle = random.uniform(0.52, 0.78), random.uniform(0, 2 * np.pi)
    for step in range(1, max(mask.shape)):
        if way == 0:
            wrong = ndimage.shift(mask, step * np.array([np.cos(angle), np.sin(angle)]), order=0)
        else:
            wrong = depth > (step if way == 1 else -step)
        if dice(wrong, mask) <= wanted:
            break
    return wrong


def verify(options: argparse.Namespace) -> None:
    """On each task's first episode. A mask that gets no rating counts as rated 0."""
    network, random = backbones.Dino(), np.random.default_rng(0)
    for task in PICTURES:
        inferer, rated = taught(pairs(task, "pool", stop=8)), []
        for i, (image, truth) in enumerate(pairs(task, options.split, stop=options.count)):
            value = int(truth.max())
            wrong = torch.from_numpy(spoiled((truth == value).numpy(), i % 3, random))
            masks = truth, truth.masked_fill(truth == value, 0).masked_fill(wrong, value)
            results = (inferer.verify(image, Annotation(mask[None]), network) for mask in masks)
            rated.append([result.ratings[-1].estimated_dice or 0 for result in results])
        auroc = mannwhitneyu(*np.transpose(rated)).statistic / len(rated) ** 2
        print(f"{task}: AUROC {auroc:.3f} on {len(rated)} pairs", flush=True)


def check(options: argparse.Namespace) -> None:
    """Eight scans at random, of which one has a ninth scan's mask."""
    network, random = backbones.Dino(), np.random.default_rng(0)
    for task in PICTURES:
        pool, caught = pairs(task, options.split, stop=16), 0
        for _ in range(options.count):
            *examples, (_, other) = (pool[i] for i in random.permutation(len(pool))[:9])
            image, _ = examples[odd := int(random.integers(8))]
            wrong = torch.nn.functional.interpolate(other[None, None], image.shape[1:])[0, 0]
            examples[odd] = image, wrong
            caught += np.argmax([one.suspicion for one in taught(examples).check(network)]) == odd
        print(f"{task}: first in {caught} of {options.count}", flush=True)


def main() -> None:
    jobs = {job.__name__: job for job in (estimates, absent, camera, verify, check)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--count", type=int, default=20, help="masks or trials for each task")
    options = parser.parse_args()
    jobs[options.job](options)


if __name__ == "__main__":
    main()

"""Small pictures, and a job with no model, for testing all that surrounds the model."""

import csv
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from monai_ccv import io
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label
from monai_ccv.evaluation.engine import CaseEvaluator
from monai_ccv.evaluation.jobs import Job, Outcome
from monai_ccv.result import Rating, Result

ROOT = Path(__file__).resolve().parents[2]


def disc(seed, shape=(48, 64)):
    """A bright disc on a noisy ground, and its mask."""
    random = np.random.default_rng(seed)
    centre, radius = random.uniform(0.3, 0.7, 2) * shape, random.uniform(7, 13)
    inside = np.hypot(*(np.indices(shape) - centre[:, None, None])) < radius
    picture = np.where(inside, 200, 60) + random.integers(-20, 20, shape)
    return picture.astype(np.uint8), inside.astype(np.uint8)


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)
    return path


def load(path):
    with Image.open(path) as picture:
        return np.array(picture)


def write_scans(folder, names, first_seed=100):
    for seed, name in enumerate(names, first_seed):
        save(folder / f"{name}.png", disc(seed)[0])
    return folder


def write_examples(folder, count=3):
    for seed in range(count):
        for place, array in zip(("images", "masks"), disc(seed), strict=True):
            save(folder / place / f"example{seed}.png", array)
    return folder


def rows(folder, name="results.csv"):
    with (folder / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def statuses(folder, name="results.csv"):
    return {row["case"]: row["status"] for row in rows(folder, name)}


class Threshold(Job):
    """Outlines what is brighter than `level`. `before` is called with each case's name."""

    name = "threshold"
    labels = (Label(1, "disc"),)

    def __init__(self, level=128, before=lambda name: None):
        self.level, self.before = level, before
        self.seen, self.prepared = [], 0

    def settings(self):
        return {"level": self.level}

    def read(self, case):
        return super().read(case) | {"name": case.name}

    def prepare(self):
        self.prepared += 1

    def __call__(self, data):
        self.before(data["name"])
        self.seen.append(data["name"])
        inside = data["image"].as_tensor()[:1] > self.level
        estimate = min(1.0, 5 * inside.float().mean().item())
        reasons = ("It is small.",) if estimate < 0.5 else ()
        rating = Rating(1, estimate, estimate / 2, 0.5, reasons)
        embedding = torch.nn.functional.normalize(torch.tensor([estimate, 0.5]), dim=0)
        return Outcome(Result(Annotation(inside.to(torch.uint8)), (rating,), embedding=embedding))


def run(scans, output, job=None, **options):
    evaluator = CaseEvaluator(io.find_cases(scans).cases, job or Threshold(), output, **options)
    evaluator.run()
    return evaluator

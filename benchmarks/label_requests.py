"""What the real server's answers cost, and what clicks gain: python benchmarks/label_requests.py

MONAI Label's client asks for each breast_us scan, and then clicks five times, each at the deepest
point of what is still wrong. The pipeline outlines the same scans in turns with the server, so
that both meet the same load on the machine.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from episodes import SHARED, dice, read_labels
from monailabel.client import MONAILabelClient
from scipy import ndimage

from monai_ccv import CycleContextInferer, Examples, backbones, io
from monai_ccv.evaluation.bootstrap import paired_difference
from monai_ccv.evaluation.engine import CaseEvaluator
from monai_ccv.evaluation.jobs import Segment

DATA = SHARED / "data" / "breast_us"
SHOTS, CLICKS, TURN = 8, 5, 20


@contextmanager
def serving(studies: Path, *options: str) -> Iterator[MONAILabelClient]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["-m", "monai_ccv", "serve", "--studies", str(studies), "--port", str(port)]
    with subprocess.Popen(
        [sys.executable, *command, *options], stdout=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield MONAILabelClient(f"http://127.0.0.1:{port}", str(studies.parent))
        finally:
            server.terminate()


def next_click(found: np.ndarray, truth: np.ndarray) -> tuple[str, list[int]]:
    missed, extra = (
        ndimage.distance_transform_edt(np.pad(wrong, 1))[1:-1, 1:-1]
        for wrong in (truth & ~found, found & ~truth)
    )
    kind, depth = ("foreground", missed) if missed.max() >= extra.max() else ("background", extra)
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return kind, [int(column), int(row), 0]


def correct(client: MONAILabelClient, name: str, truth: np.ndarray) -> list[tuple[float, float]]:
    """The seconds and the Dice of the first answer, and of the answer to each click."""
    clicks: dict[str, list[list[int]]] = {"foreground": [], "background": []}
    steps = []
    for count in range(CLICKS + 1):
        started = time.perf_counter()
        path, _ = client.infer("ccv_clicks" if count else "ccv", name, clicks)
        seconds = time.perf_counter() - started
        found = sitk.GetArrayFromImage(sitk.ReadImage(path)).squeeze() > 0
        steps.append((seconds, 100 * dice(found, truth)))
        kind, point = next_click(found, truth)
        clicks[kind].append(point)
    return steps


def pipeline_seconds(job: Segment, cases: list[io.Case], output: Path) -> np.ndarray:
    """From one mask to the next, which leaves out starting and the report."""
    CaseEvaluator(cases, job, output).run()
    return np.diff(sorted(path.stat().st_mtime for path in output.glob("*.png")))


def main(work: Path, split: str, count: int | None) -> None:
    studies = work / "studies"
    shutil.copytree(DATA / split / "images", studies)
    for kind, folder in {"images": studies, "masks": studies / "labels" / "final"}.items():
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted((DATA / "pool" / kind).iterdir())[:SHOTS]:
            shutil.copy(path, folder)
    job = Segment(CycleContextInferer(Examples.from_folder(studies)), backbones.Dino())
    job.prepare()
    cases = list(io.find_cases(DATA / split / "images").cases)[:count]

    pipeline, served = [], []
    with serving(studies) as client:
        client.infer("ccv", "pool_000", {})  # warms the server
        for start in range(0, len(cases), TURN):
            turn = cases[start : start + TURN]
            pipeline += [*pipeline_seconds(job, turn, work / f"results-{start}")]
            for case in turn:
                truth = read_labels(DATA / split / "masks" / f"{case.name}.png") > 0
                served.append(correct(client, case.name, truth))

    own, (seconds, scores) = np.mean(pipeline), np.array(served).T
    print(f"{len(cases)} scans; the pipeline takes {own:.3f} s a case")
    for name, times in {"a warm request": seconds[0], "a click": seconds[1:]}.items():
        mean, median = times.mean(), np.median(times)
        print(f"{name}: {mean:.3f} s, {mean / own:.2f}× the pipeline; median {median:.3f} s")
    print(f"Dice after 0 to {CLICKS} clicks:", *(f"{score:.1f}" for score in scores.mean(1)))
    print(f"gain: {paired_difference(scores[-1], scores[0]):.1f}")
    print(f"worse after the clicks: {(scores[-1] < scores[0]).sum()} scans")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--cases", type=int, help="only the first so many")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), arguments.split, arguments.cases)

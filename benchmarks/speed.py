"""Time against the yardstick, as ratios within one run.

    python benchmarks/speed.py [pictures] [ct] [--cases N]

A whole command's time includes its start and its work on the examples.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from episodes import METHODS, SHARED, UNCACHED, dice, read_labels
from interfaces import measure, per_case
from phantoms import save_ct

POOL = SHARED / "data" / "kvasir" / "pool"


def run(method: str, inputs: Path) -> tuple[float, float]:
    """Seconds and peak GB, with the examples that lie beside the inputs."""
    output = inputs.with_name(f"{inputs.name}-{method}")
    shutil.rmtree(output, ignore_errors=True)
    arguments = [inputs, "--examples", inputs.with_name("examples"), "--output", output]
    seconds, peak = measure([*METHODS[method], *arguments], inputs.parent, env=UNCACHED)
    return seconds, peak / 1024


def copy(kind: str, start: int, count: int, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for path in sorted((POOL / kind).iterdir())[start : start + count]:
        shutil.copy(path, folder)
    return folder


def pictures(folder: Path, cases: int) -> None:
    for kind in ("images", "masks"):
        copy(kind, 0, 8, folder / "examples" / kind)
    inputs = copy("images", 100, cases, folder / "scans")
    seconds = {method: run(method, inputs)[0] for method in METHODS}
    pace = {method: per_case(folder / f"scans-{method}") for method in METHODS}
    for name, times in {"the whole command": seconds, "each further case": pace}.items():
        for method, taken in times.items():
            print(f"{name}, {method}: {taken:.3f} s, {times['yardstick'] / taken:.2f}× as fast")
        print(f"{name}: auto takes {times['auto'] / times['off']:.2f}× the time of off", flush=True)


def ct(folder: Path, _: int) -> None:
    """The yardstick encodes every slice, so its time for 600 follows from 4 and 24."""
    for seed, centre in enumerate([(200, 300, 5), (310, 220, 7)]):
        save_ct(folder / "examples", f"{seed}", 12, [centre], seed)
    for slices in (4, 24, 600):
        save_ct(folder, "scan", slices, [(260, 180, int(0.7 * slices))], 9)
        (folder / "images").rename(folder / f"ct{slices}")
    short, long = (run("yardstick", folder / f"ct{slices}")[0] for slices in (4, 24))
    theirs, (ours, peak) = short + (long - short) * 596 / 20, run("auto", folder / "ct600")
    found, truth = (read_labels(folder / f / "scan.nii.gz") for f in ("ct600-auto", "masks"))
    score = dice(found > 0, truth > 0)
    print(f"CT: {ours:.0f} s, {theirs / ours:.1f}× the yardstick; {peak:.1f} GB; Dice {score:.2f}")


def main() -> None:
    jobs = {job.__name__: job for job in (pictures, ct)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    parser.add_argument("--cases", type=int, default=100)
    options = parser.parse_args()
    for name in options.jobs:
        with tempfile.TemporaryDirectory() as folder:
            jobs[name](Path(folder), options.cases)


if __name__ == "__main__":
    main()

"""What each interface costs, as ratios within one run: python benchmarks/interfaces.py [CASES]

Time per case is read off the masks' modification times, so it leaves out start-up and fitting.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from monai_ccv import bundles

DATA = Path(__file__).resolve().parents[2] / "shared/data/kvasir"
COMMAND = [sys.executable, "-m", "monai_ccv"]
PYTHON = """
import sys
from monai_ccv import CycleContextInferer, Examples, backbones, io
from monai_ccv.evaluation.engine import CaseEvaluator
from monai_ccv.evaluation.jobs import Segment

job = Segment(CycleContextInferer(Examples.from_folder("32")), backbones.Dino())
CaseEvaluator(io.find_cases("few").cases, job, "python").run()
"""


def measure(
    arguments: list, folder: Path, status: int = 0, env: dict[str, str] | None = None
) -> tuple[float, float]:
    """A process's seconds, and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        arguments, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, ending, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(ending) == status, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def per_case(output: Path) -> float:
    times = sorted(path.stat().st_mtime for path in output.glob("*.png"))
    return (times[-1] - times[0]) / (len(times) - 1)


def prepare(folder: Path, cases: int) -> None:
    for part in ("images", "masks"):
        for count in (3, 32):
            (place := folder / str(count) / part).mkdir(parents=True)
            for path in sorted((DATA / "pool" / part).iterdir())[:count]:
                shutil.copy(path, place)
    queries = sorted((DATA / "pool/images").iterdir())[32:]
    for name, count in {"few": cases, "many": 10 * cases}.items():
        (folder / name).mkdir()
        for path in queries[:count]:
            shutil.copy(path, folder / name)


def main(folder: Path, cases: int) -> None:
    def quick(arguments: list, status: int = 0) -> float:
        return median(measure(arguments, folder, status)[0] for _ in range(5))

    torch = quick([sys.executable, "-c", "import torch"])
    print(f"--help: {torch / quick([*COMMAND, '--help']):.1f}× quicker than importing torch")
    print(f"a wrong argument: {torch / quick([*COMMAND, 'segment', '--cycle', 'no'], 2):.1f}×")

    prepare(folder, cases)
    segment = [*COMMAND, "segment", "--examples", "32", "--output"]
    os.environ["MONAI_CCV_CACHE"] = str(folder / "cache")
    query = min((folder / "few").iterdir())

    def one_query(examples: str, output: str) -> float:
        arguments = "segment", query, "--examples", examples, "--output", output
        return measure([*COMMAND, *arguments], folder)[0]

    three, first, second = one_query("3", "a"), one_query("32", "b"), one_query("32", "c")
    print(f"one query: {three:.1f} s from 3 examples, {first:.1f} s from 32, {second:.1f} s again")

    _, few_memory = measure([*segment, "command", "few"], folder)
    measure([sys.executable, "-c", PYTHON], folder)
    config = ["--config_file", bundles.path() / "configs/inference.yaml"]
    places = ["--examples_dir", "32", "--dataset_dir", "few", "--output_dir", "bundle"]
    measure([sys.executable, "-m", "monai.bundle", "run", *config, *places], folder)
    _, many_memory = measure([*segment, "tenfold", "many"], folder)

    command = per_case(folder / "command")
    print(f"the command, on {cases} cases: {command:.3f} s a case, {few_memory:.0f} MB")
    for name in ("bundle", "python", "tenfold"):
        print(f"{name}: {per_case(folder / name) / command:.2f}× the command's time per case")
    print(f"tenfold: {many_memory / few_memory:.2f}× its peak memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 20)

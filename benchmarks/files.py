"""Peak memory and CPU time to read and write the largest inputs, each in a fresh process.

python benchmarks/files.py [nifti] [nrrd] [seg] [rtstruct] [picture]
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from monai_ccv import io
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.io import builders

CT = (512, 512, 600)
LABELS = tuple(Label(value, f"organ {value}") for value in range(1, 21))


def organs(shape: tuple[int, ...]) -> Iterator[tuple[int, torch.Tensor]]:
    """Twenty cylinders, each 200 slices long. The last lies inside the first."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    for index, label in enumerate(LABELS):
        row, column = divmod(index % 19, 5)
        disc = (rows - 60 - 98 * row) ** 2 + (columns - 60 - 98 * column) ** 2 < (45 - index) ** 2
        inside = np.zeros(shape, dtype=bool, order="F")
        inside[disc, *([slice(20 * (index % 19), 20 * (index % 19) + 200)] * (len(shape) - 2))] = 1
        yield label.value, torch.from_numpy(inside)


def build(folder: Path, job: str) -> Path:
    if job == "picture":
        Image.linear_gradient("L").resize((10000, 10000)).convert("RGB").point(
            [*range(256), *range(255, -1, -1), *range(256)]
        ).save(folder / "scan.jpg")
        return folder / "scan.jpg"
    values = np.broadcast_to(builders.scan(CT[:2])[..., None], CT)
    if job in ("nifti", "nrrd"):
        return builders.volume(folder / f"scan.{'nii' if job == 'nifti' else 'nrrd'}", values)
    return builders.series(folder / "scan", builders.slices(values))


def run(scan: Path, job: str) -> None:
    times = [time.process_time()]
    image = io.read_image(case := io.as_case(scan))
    times.append(time.process_time())
    mask = Annotation.from_masks(organs(tuple(image.shape[1:])))
    format = "png" if job == "picture" else job
    path = io.mask_path(case, scan.parent / "out", format)
    times.append(time.process_time())
    io.write_mask(mask, case=case, labels=LABELS, path=path, format=format)
    times.append(time.process_time())
    again = io.read_mask(path, image=image, case=case, labels=LABELS)
    times.append(time.process_time())
    assert torch.equal(again.label_map(), mask.label_map())
    read, _, write, reread = np.diff(times)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"| {job} | {peak:.1f} | {read:.0f} | {write:.0f} | {reread:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run(Path(sys.argv[2]), sys.argv[3])
        sys.exit()
    print("| job | peak GB | read scan, s | write mask, s | read mask, s |", flush=True)
    for name in sys.argv[1:] or ("nifti", "nrrd", "seg", "rtstruct", "picture"):
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, __file__, "--run", str(build(Path(scratch), name)), name]
            subprocess.run(command, check=True)

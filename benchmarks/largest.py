"""Peak memory, time and Dice of `segment` on the largest inputs.

python benchmarks/largest.py [classes] [examples] [megapixels] [speck]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from episodes import dice, read_labels
from phantoms import save_ct, save_picture
from PIL import Image
from speed import run

Image.MAX_IMAGE_PIXELS = None


def classes(folder: Path) -> None:
    """A 512 × 512 × 600 CT with 20 classes, from one example of 40 slices."""
    for place, slices in ((folder / "examples", 40), (folder, 600)):
        centres = [(130 + 62 * (i % 5), 150 + 70 * (i // 5), slices // 2) for i in range(20)]
        save_ct(place, "scan", slices, centres, slices, radii=(26, 26, 12))


def examples(folder: Path) -> None:
    """200 example volumes of 256 × 256 × 16."""
    for seed in range(201):
        centre = (*np.random.default_rng(seed).integers(80, 176, 2), 8)
        save_ct(folder / "examples" if seed else folder, f"{seed}", 16, [centre], seed, side=256)


def megapixels(folder: Path) -> None:
    """Pictures of 100 megapixels."""
    for seed in range(3):
        save_picture(folder / "examples" if seed else folder, f"{seed}", 10_000, 1500, seed)


def speck(folder: Path) -> None:
    """A 20-pixel target in a 4,000-pixel picture."""
    for seed in range(3):
        save_picture(folder / "examples" if seed else folder, f"{seed}", 4000, 20, seed)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (classes, examples, megapixels, speck)}
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as temporary:
            jobs[name](folder := Path(temporary))
            seconds, peak = run("auto", folder / "images")
            (path,) = (folder / "masks").iterdir()
            truth, found = read_labels(path), read_labels(folder / "images-auto" / path.name)
            score = np.mean([dice(found == v, truth == v) for v in np.unique(truth[truth > 0])])
            print(f"{name}: {peak:.1f} GB, {seconds:.0f} s, Dice {100 * score:.0f}", flush=True)

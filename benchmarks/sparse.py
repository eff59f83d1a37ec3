"""Fill in a volume from every fifth labelled slice, and score the slices that were not given.

python benchmarks/sparse.py [--split val] [--cases N]
"""

import argparse

import numpy as np
import torch
from episodes import SHARED, dice
from scans import pairs, taught
from torch import Tensor

from monai_ccv import backbones, io


def filled_in(image: Tensor, truth: Tensor, network: backbones.Backbone) -> float:
    """Slices are given along the last axis, from the second labelled one on."""
    given = torch.zeros(truth.shape[-1], dtype=torch.bool)
    given[truth.flatten(0, 1).any(0).nonzero()[1::5, 0]] = True
    mask = taught([(image, truth * given)], sparse=True).segment(image, network).mask
    scores = [
        dice(mask.mask(value)[..., ~given].numpy(), (truth == value)[..., ~given].numpy())
        for value in truth.unique()[1:].tolist()
    ]
    return 100 * float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--cases", type=int)
    arguments, network = parser.parse_args(), backbones.Dino()
    folder = SHARED / "data" / "dicom" / "lung_ct"
    image = io.read_image(folder / "series")
    truth = io.read_mask(folder / "mask.nii.gz", image=image).layers[0]
    print(f"lung_ct: {filled_in(image, truth, network):.1f}", flush=True)
    scans = pairs("hippocampus_mr", arguments.split, stop=arguments.cases)
    scores = [filled_in(*pair, network) for pair in scans]
    print(f"hippocampus_mr, {len(scores)} cases: {np.mean(scores):.1f}")


if __name__ == "__main__":
    main()

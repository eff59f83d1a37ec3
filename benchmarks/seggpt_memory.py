"""Peak memory of one step of the loop on a full-size SegGPT. The weights are random.

    python -m benchmarks.seggpt_memory [--device cuda]

The figure is the whole process's, loading included. It needs Linux.
"""

import argparse
import resource
import tempfile
import time

import torch
from transformers import SegGptConfig, SegGptForImageSegmentation

from monai_ccv.backbones.seggpt import SegGPT
from monai_ccv.cycle.loop import Settings, optimise
from tests.paper.toys import squares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = torch.device(parser.parse_args().device)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        SegGptForImageSegmentation(SegGptConfig()).save_pretrained(folder)
        backbone = SegGPT(folder).to(device)
        pictures, masks = (x.to(device) for x in squares(2, noise=0.1, side=backbone.side))
        example, start = backbone.encode(pictures[1:]), time.perf_counter()
        outcome = optimise(
            backbone, pictures[:1], example, masks[1:], settings=Settings(max_steps=1)
        )
    assert outcome.steps == 1 and outcome.prompt.any()
    print(f"{sum(p.numel() for p in backbone.parameters()) / 1e6:.1f} M parameters")
    print(f"one step and the final prediction: {time.perf_counter() - start:.1f} s")
    print(
        f"peak resident: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB"
    )
    if device.type == "cuda":
        print(f"peak on the GPU: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB")


if __name__ == "__main__":
    main()

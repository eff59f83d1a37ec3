"""Train a small UniverSeg on episodes, then check on unseen tasks that it uses its context.

    python -m benchmarks.train_universeg --output small.safetensors

It sees the pools of the polyp and MR tasks, and synthetic shapes. Ultrasound, X-ray and cells are
kept for `monai-ccv tables`.
"""

import argparse
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from benchmarks.training_episodes import RealTasks, augment, synthetic
from monai_ccv.backbones.cross_unet import CrossUNet
from monai_ccv.backbones.universeg import UniverSeg
from monai_ccv.cycle.verification import accuracy
from monai_ccv.paper.datasets import load, read_data_sets, resize_mask

SEEN = ("kvasir", "neopolyp", "heart_mr", "hippocampus_mr")
UNSEEN = ("breast_us", "chest_xray", "blood_cells")
RATE = 1e-3


def train(real: RealTasks, args: argparse.Namespace) -> CrossUNet:
    network = CrossUNet(args.width)
    for name, parameter in network.named_parameters():
        if name.endswith("weight"):
            torch.nn.init.kaiming_normal_(parameter, a=0 if "vmapped" in name else 1)
    network.to(args.device)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, betas=(0.9, 0.99), fused=True)
    start, step, recent = time.perf_counter(), 0, []
    while (progress := (time.perf_counter() - start) / args.seconds) < 1:
        step += 1
        optimiser.param_groups[0]["lr"] = RATE * min(step / 100, 1, 2 - 2 * progress)
        size = 1 + (1 if step % 8 == 0 else 8)  # the reverse pass has one example
        with torch.device(args.device):
            drawn = real.draw(args.batch // 4, size)
            made = synthetic(args.batch - args.batch // 4, size, args.side)
            pictures, masks = augment(torch.cat([drawn, made])).split(1, dim=2)
        with torch.autocast(torch.device(args.device).type, torch.bfloat16):
            logits = network(pictures[:, 0], pictures[:, 1:], masks[:, 1:]).float()
        dice = accuracy(logits.sigmoid(), masks[:, 0], soft=True)[0]
        loss = 1 - dice + F.binary_cross_entropy_with_logits(logits, masks[:, 0])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        recent.append(dice.detach())
        if step % 500 == 0:
            print(f"step {step}: soft Dice {torch.stack(recent).mean():.3f}", flush=True)
            recent.clear()
    print(f"{step} steps of {args.batch} episodes")
    return network


@torch.no_grad()
def report_context_use(backbone: UniverSeg, data: Path, device: str) -> None:
    """Dice on each task's val, given eight examples of each task. The diagonal should win."""
    tasks = [task for name in UNSEEN for task in read_data_sets(data / name)]

    def encoded(task: int, part: str, count: int | None) -> tuple[Tensor, Tensor]:
        cases = getattr(tasks[task].cases, part)[:count]
        pairs = [load(case, tasks[task].value, backbone) for case in cases]
        masks = torch.cat([resize_mask(mask, backbone.side) for _, mask in pairs])
        return backbone.encode(torch.cat([one for one, _ in pairs]).to(device)), masks.to(device)

    contexts = [backbone.condition(*encoded(task, "pool", 8)) for task in range(len(tasks))]
    print("queries by context:", *(task.name for task in tasks), sep=" | ")
    for place, task in enumerate(tasks):
        queries, truth = encoded(place, "val", None)
        scores = [100 * float(accuracy(backbone.predict(queries, c), truth)) for c in contexts]
        print(task.name, *(f"{score:.1f}" for score in scores), sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=170)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--side", type=int, default=32)
    parser.add_argument("--batch", type=int, default=8)
    args = parser.parse_args()
    torch.manual_seed(0)
    real = RealTasks([args.data / name / "pool" for name in SEEN], args.side, args.device)
    state = train(real, args).state_dict()
    save_file(state, args.output, metadata={"side": str(args.side)})
    report_context_use(UniverSeg(args.output).to(args.device), args.data, args.device)


if __name__ == "__main__":
    main()

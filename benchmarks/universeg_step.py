"""One step of the loop on a full-size UniverSeg with eight examples: ours against the literal one.

    python -m benchmarks.universeg_step [--device cuda]

The weights are random and shared. Both are frozen, and the literal reverse pass is one batch.
"""

import argparse
import statistics
import time

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from monai_ccv.backbones.base import Backbone
from monai_ccv.backbones.universeg import UniverSeg
from monai_ccv.cycle.verification import accuracy, reverse
from tests.paper.literal_universeg import Literal
from tests.paper.toys import squares


def step(backbone: Backbone, pictures: Tensor, masks: Tensor) -> list[Tensor]:
    """Both passes and the gradient, with the first picture as the query."""
    prompt = torch.zeros_like(pictures[:1], requires_grad=True)
    query, examples = backbone.encode(pictures[:1] + prompt), backbone.encode(pictures[1:])
    scores = backbone.predict(query, backbone.condition(examples, masks[1:]))
    recovered = reverse(backbone, query, scores, examples)
    loss = 1 - accuracy(recovered, masks[1:], soft=True).mean()
    return [x.detach().cpu() for x in (scores, recovered, loss, *torch.autograd.grad(loss, prompt))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--double", action="store_true", help="rule out float32's rounding")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    torch.set_default_dtype(torch.double if args.double else torch.float)
    literal = Literal().to(args.device)
    models = {"literal": literal, "ours": UniverSeg(literal).to(args.device)}
    inputs = [x.to(args.device) for x in squares(9, noise=0.1, side=128)]
    # One thread's processor time is not disturbed by other programs.
    alone = args.device == "cpu" and torch.get_num_threads() == 1
    clock = time.process_time if alone else time.perf_counter

    results, seconds = {}, {name: list[float]() for name in models}
    for name, model in models.items():
        with FlopCounterMode(display=False) as counter:
            results[name] = step(model, *inputs)
        print(f"{name}: {counter.get_total_flops() / 1e9:.0f} GFLOP")
    for _ in range(args.repeats):
        for name, model in models.items():
            start = clock()
            step(model, *inputs)
            seconds[name].append(clock() - start)
    slow, fast = map(statistics.median, seconds.values())
    print(f"literal {slow:.3f} s, ours {fast:.3f} s: {slow / fast:.1f}× as fast")
    names = ("scores", "reverse scores", "loss", "gradient")
    for name, expected, actual in zip(names, *results.values(), strict=True):
        gap = actual - expected
        relative = gap.norm() / expected.norm()
        print(f"{name}: largest gap {gap.abs().max():.1e}, relative {relative:.1e}")


if __name__ == "__main__":
    main()

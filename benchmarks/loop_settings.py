"""Choose on val what the paper leaves open: the rate, a soft or hard mask, the last or best step.

python -m benchmarks.loop_settings DATA... --backbone universeg --weights FILE --output DIR
"""

import argparse
from pathlib import Path

from monai_ccv.backbones import Dino
from monai_ccv.cli.common import load_network
from monai_ccv.cycle.settings import Settings
from monai_ccv.paper.datasets import read_data_sets
from monai_ccv.paper.encoder import Encoder
from monai_ccv.paper.experiment import Experiment
from monai_ccv.paper.protocol import Method
from monai_ccv.paper.run import run
from monai_ccv.paper.tables import gain, means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--backbone", default="dino")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.001, 0.003, 0.01, 0.03])
    parser.add_argument("--variants-at", type=float, nargs="*", default=[0.003])
    parser.add_argument("--limit", type=int)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()

    grid = [Settings(learning_rate=rate, mask="soft", keep="last") for rate in args.rates]
    for rate in args.variants_at:
        grid.append(Settings(learning_rate=rate, mask="hard", keep="last"))
        grid.append(Settings(learning_rate=rate, mask="soft", keep="best"))
    methods = {f"{s.learning_rate} {s.mask} {s.keep}": Method("random", s) for s in grid}
    backbone, encoder = load_network(args.backbone, args.weights, args.device), Encoder()
    if isinstance(backbone, Dino):
        backbone.int8 = False
    data_sets = [one for folder in args.data for one in read_data_sets(folder)]
    experiments = [Experiment(one, backbone, encoder, args.output) for one in data_sets]
    trials = run(experiments, methods, part="val", limit=args.limit)

    print("settings", *(one.name for one in data_sets), "average", "change", sep=" | ")
    print(
        "none", *(f"{100 * x:.1f}" for x in means(trials, min(methods), "dice_before")), sep=" | "
    )
    for name in methods:
        dice = (f"{100 * x:.1f}" for x in means(trials, name, "dice_after"))
        print(name, *dice, f"{gain(trials, name):.2f}", sep=" | ")


if __name__ == "__main__":
    main()

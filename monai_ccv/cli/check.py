"""`monai-ccv check`."""

from statistics import fmean

import typer

from . import options
from .startup import load_libraries


def check(
    examples: options.ExamplesDir,
    backbone: options.Backbone = options.BackboneName.dino,
    weights: options.Weights = None,
    sparse: options.Sparse = False,
    fast: options.Fast = False,
    device: options.Device = "auto",
) -> None:
    """Say what accuracy to expect, and which example looks off.

    Each example is outlined from the others, and compared with its own mask.
    """
    load_libraries()
    from ..inferers import CycleContextInferer
    from .common import load_examples, load_network, print_table

    known = load_examples(examples, sparse)
    network = load_network(backbone.value, weights, device, fast)
    typer.echo("Outlining each from the others...")
    checks = CycleContextInferer(known).check(network)
    if not any(one.dice for one in checks):
        typer.echo("There is nothing to compare an example with; outline at least one more scan.")
        return

    checks.sort(key=lambda one: -one.suspicion)
    typer.echo("\nDice of each example when outlined from the others, the most suspect first:")
    print_table(
        ["example", *(label.name for label in known.labels), "suspicion"],
        [
            [
                one.name,
                *(f"{one.dice[c.value]:.2f}" if c.value in one.dice else "" for c in known.labels),
                f"{one.suspicion:.2f}",
            ]
            for one in checks
        ],
    )
    typer.echo()
    for label in known.labels:
        if scores := [one.dice[label.value] for one in checks if label.value in one.dice]:
            typer.echo(f"Expect a Dice of about {fmean(scores):.2f} for {label.name}.")
    suspects = [one for one in checks if one.reasons]
    for one in suspects:
        typer.echo(f"Look at {one.name}: {' '.join(one.reasons)}")
    if not suspects:
        typer.echo("No example looks mislabelled.")

"""`monai-ccv demo`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .startup import load_libraries


def demo(
    output: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="Where everything goes.")
    ] = Path("ccv-demo"),
    weights: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Outline a real brain MR from a few of its slices."""
    if find_spec("nilearn") is None:
        raise InputError("The demo's scan comes with nilearn; run `pip install nilearn`.")
    load_libraries()
    from .. import demo as brain
    from ..evaluation.folder import OutputFolder
    from .segment import segment

    brain.write_slices(output)
    scans, examples, results = (output / name for name in ("scans", "examples", "results"))
    typer.echo(f"$ monai-ccv segment {scans} --examples {examples} --output {results}")
    segment([scans], examples, results, weights=weights, device=device)

    scores = brain.score(output)
    typer.echo(f"\nOn {len(scores)} slices that it was not shown:")
    for index, label in enumerate(brain.LABELS):
        true, estimated = brain.mean_dice([case[index] for case in scores.values()])
        typer.echo(f"  {label.name}: Dice {true:.2f}, which it estimated at {estimated:.2f}")
    picture = OutputFolder(results).publish("demo.png", brain.draw(output, scores).save)
    typer.echo(f"See {picture}")

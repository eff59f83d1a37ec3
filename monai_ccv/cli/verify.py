"""`monai-ccv verify`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .startup import load_libraries


def verify(
    inputs: options.Inputs,
    masks: Annotated[
        Path,
        typer.Option(
            exists=True, file_okay=False, metavar="DIR", help="The masks, named like their scans."
        ),
    ],
    examples: options.ExamplesDir,
    output: options.OutputDir,
    backbone: options.Backbone = options.BackboneName.dino,
    weights: options.Weights = None,
    sparse: options.Sparse = False,
    fast: options.Fast = False,
    all_series: options.AllSeries = False,
    device: options.Device = "auto",
) -> None:
    """Rate masks that another model or a person made."""
    load_libraries()
    from ..evaluation.scoring import MaskFolder
    from ..evaluation.verifying import Verify
    from ..inferers import CycleContextInferer
    from ..pipeline import find_queries
    from .common import load_examples, load_network, run_job

    known = load_examples(examples, sparse)
    apart = [examples, masks]
    found = find_queries(inputs, output, examples=known, apart=apart, all_series=all_series)
    network = load_network(backbone.value, weights, device, fast)
    job = Verify(CycleContextInferer(known), network, MaskFolder(found.cases, masks))
    run_job(job, found, output).raise_if_failed()

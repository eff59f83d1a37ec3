"""`monai-ccv segment`."""

from . import options
from .startup import load_libraries


def segment(
    inputs: options.Inputs,
    examples: options.ExamplesDir,
    output: options.OutputDir,
    backbone: options.Backbone = options.BackboneName.dino,
    weights: options.Weights = None,
    cycle: options.Cycle = options.CycleName.auto,
    format: options.Format = None,
    sparse: options.Sparse = False,
    fast: options.Fast = False,
    all_series: options.AllSeries = False,
    device: options.Device = "auto",
) -> None:
    """Outline scans from a few examples, and say which to check.

    Run it again to finish an interrupted run, or to redo what has changed. A mask that you have
    edited is kept.
    """
    load_libraries()
    from ..evaluation.jobs import Segment
    from ..inferers import CycleContextInferer
    from ..pipeline import find_queries
    from .common import load_examples, load_network, run_job

    known = load_examples(examples, sparse)
    found = find_queries(inputs, output, examples=known, apart=[examples], all_series=all_series)
    inferer = CycleContextInferer(known, cycle=cycle.value)
    job = Segment(inferer, load_network(backbone.value, weights, device, fast))
    run_job(job, found, output, format.value if format else None).raise_if_failed()

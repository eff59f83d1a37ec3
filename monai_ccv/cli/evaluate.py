"""`monai-ccv evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from . import options
from .startup import load_libraries


def _folder(text: str) -> Any:
    return typer.Option(exists=True, file_okay=False, metavar="DIR", help=text)


def evaluate(
    inputs: options.Inputs,
    masks: Annotated[Path, _folder("The known masks, named like their scans.")],
    output: options.OutputDir,
    predictions: Annotated[Path | None, _folder("Score these masks.")] = None,
    examples: Annotated[Path | None, _folder("Outline from these examples, and score.")] = None,
    split: Annotated[
        bool,
        typer.Option("--split", help="Split 3:1:1: outline three fifths from one, and score."),
    ] = False,
    baseline: Annotated[Path | None, _folder("Another evaluation's output, to compare.")] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, metavar="MM", help="Of surface Dice; pixels if no spacing.")
    ] = 2.0,
    backbone: options.Backbone = options.BackboneName.dino,
    weights: options.Weights = None,
    cycle: options.Cycle = options.CycleName.auto,
    sparse: options.Sparse = False,
    fast: options.Fast = False,
    all_series: options.AllSeries = False,
    device: options.Device = "auto",
) -> None:
    """Score against known masks: Dice, surface Dice and HD95, per case and class.

    Give one of --predictions, --examples and --split.
    """
    if sum(map(bool, (predictions, examples, split))) != 1:
        raise InputError("Say what to score with one of --predictions, --examples and --split.")

    load_libraries()
    from ..context.examples import Examples
    from ..evaluation.score_summary import ScoreSummary
    from ..evaluation.scoring import MaskFolder, Score, ScoreInferer, ScoreMasks
    from ..evaluation.split import split as split_cases
    from ..inferers import CycleContextInferer
    from ..pipeline import find_queries
    from .common import load_examples, load_network, run_job

    summarise = ScoreSummary(baseline)
    shown = load_examples(examples, sparse) if examples else None
    apart = [folder for folder in (masks, predictions, examples, baseline) if folder]
    found = find_queries(inputs, output, examples=shown, apart=apart, all_series=all_series)
    known = MaskFolder(found.cases, masks)
    if split:
        test, _, pool = split_cases(found.cases)
        if not pool:
            raise InputError("--split needs at least three scans; add more, or give --examples.")
        shown = Examples.from_pairs([(case, known.path(case)) for case in pool], sparse=sparse)
        found = replace(found, cases=tuple(test))
        typer.echo(f"Split: {len(pool)} as the examples, {len(test)} to score.")

    job: Score
    if shown:
        inferer = CycleContextInferer(shown, cycle=cycle.value)
        network = load_network(backbone.value, weights, device, fast)
        job = ScoreInferer(inferer, network, known, tolerance, sparse)
    else:
        assert predictions is not None
        job = ScoreMasks(MaskFolder(found.cases, predictions), known, tolerance, sparse)
    evaluator = run_job(job, found, output)
    summarise(evaluator)
    evaluator.raise_if_failed()

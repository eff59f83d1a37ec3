"""`monai-ccv unimed train`, `predict` and `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .startup import load_libraries

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="One model of your own that classifies, detects and segments, steered by text.",
)


def _folders(help: str) -> typer.models.OptionInfo:
    return typer.Option(exists=True, file_okay=False, metavar="DIR", help=help)


Data = Annotated[
    list[Path],
    _folders("Labelled folders: masks, results of `segment`, COCO, classes.csv or class folders."),
]
# An option takes one value, so the further folders of `--data A B C` arrive as arguments.
MoreData = Annotated[
    list[Path] | None, typer.Argument(exists=True, file_okay=False, hidden=True, metavar="")
]
Model = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder from `unimed train`.  [required]")
]


@app.command()
def train(
    data: Data,
    output: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="The model's folder.")
    ],
    more: MoreData = None,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="N", help="Fit the schedule to this time.  [default: 60 on a CPU]"),
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Or to this many steps.")] = None,
    unlabelled: Annotated[
        list[Path] | None,
        _folders("Pictures or frames with no labels. Repeat the option for more."),
    ] = None,
    validation: Annotated[
        list[Path] | None, _folders("Labelled scans to validate on.  [default: a tenth of --data]")
    ] = None,
    start_from: Annotated[Path | None, _folders("A model to fine-tune.")] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="[default: cpu; on a GPU, paper]")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change the recipe.")
    ] = None,
    sparse: options.Sparse = False,
    weights: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Train on whatever labels you have. Run it again to resume after a stop."""
    if more and (unlabelled or validation):
        raise InputError(f"It is unclear what {more[0]} is for; put an option before each folder.")
    changes = {name.strip(): value for name, _, value in (s.partition("=") for s in settings or ())}

    load_libraries()
    from .. import unimed
    from ..devices import choose_device

    base = unimed.Recipe.for_device(choose_device(device).type, recipe)
    unimed.train(
        [*data, *(more or ())],
        output,
        unlabelled=unlabelled or (),
        validation=validation or (),
        recipe=base.changed(**{"minutes": minutes, "steps": steps} | changes),
        start_from=start_from,
        weights=weights,
        sparse=sparse,
        device=device,
    )


@app.command()
def predict(
    inputs: options.Inputs,
    output: options.OutputDir,
    model: Model = None,
    text: Annotated[
        str | None, typer.Option(help='Such as "polyp" or "nucleus, cytoplasm".  [default: all]')
    ] = None,
    tasks: Annotated[
        str, typer.Option(metavar="LIST", help="What to do.")
    ] = "classify,detect,segment",
    format: options.Format = None,
    device: options.Device = "auto",
) -> None:
    """Write masks, boxes.json, classes.csv, results.csv and report.html."""
    folder = _trained(model)

    load_libraries()
    from .. import unimed
    from ..evaluation.progress import Progress
    from ..pipeline import find_queries

    found = find_queries(inputs, output)
    predictor = unimed.UniMedPredictor(
        found.cases,
        unimed.UniMedInferer(text, tasks),
        unimed.load(folder, device),
        output,
        mask_format=format.value if format else None,
        skipped=found.skipped,
        val_handlers=[Progress()],
    )
    predictor.run()
    for path in predictor.written:
        typer.echo(f"  also:   {path}")
    predictor.raise_if_failed()


@app.command()
def evaluate(
    data: Data,
    more: MoreData = None,
    model: Model = None,
    general: Annotated[
        bool,
        typer.Option("--general", help="Give no text; by default each set's classes are named."),
    ] = False,
    sparse: options.Sparse = False,
    device: options.Device = "auto",
) -> None:
    """Score a model on labelled folders: Dice, COCO mAP and mean class accuracy."""
    folder = _trained(model)

    load_libraries()
    from .. import unimed

    network, sets = unimed.load(folder, device), [*data, *(more or ())]
    evaluator = unimed.UniMedEvaluator.from_folders(network, sets, sparse, referring=not general)
    evaluator.run()
    typer.echo(evaluator.table())


def _trained(model: Path | None) -> Path:
    if model is None:
        raise InputError(
            "monai-ccv ships no trained UniMed model; make one with `monai-ccv unimed train`, "
            "and give its folder as --model."
        )
    return model

"""`monai-ccv tables`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .startup import load_libraries


def tables(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            exists=True,
            file_okay=False,
            help="Folders with images/ and masks/, or with pool/, val/ and test/ that have them.",
        ),
    ],
    output: options.OutputDir,
    backbone: options.Backbone = options.BackboneName.dino,
    weights: options.Weights = None,
    encoder: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="A saved CLIP or DINOv2 that retrieves examples.  [default: DINOv2-small]",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Queries per data set.  [default: all]")
    ] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(min=1e-9, metavar="X", help="Of the prompt.  [default: the backbone's]"),
    ] = None,
    side: Annotated[
        int | None,
        typer.Option(min=28, metavar="N", help="Smaller pictures for dino, for a quick look."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the split and every draw.")] = 0,
    device: options.Device = "auto",
) -> None:
    """Rerun the CCV paper's three tables and its Figure 2 on your own pictures.

    Run it again to finish an interrupted run. Several runs with one --output share the work.
    """
    if side and (backbone is not options.BackboneName.dino or side % 14):
        raise InputError("--side is for the dino backbone, and must be a multiple of 14.")

    load_libraries()
    from rich.progress import track

    from ..backbones import Dino
    from ..cycle.settings import Settings
    from ..paper.datasets import read_data_sets
    from ..paper.encoder import Encoder
    from ..paper.experiment import Experiment
    from ..paper.protocol import methods
    from ..paper.publish import publish
    from ..paper.run import run
    from ..paper.tables import markdown
    from .common import load_network

    data_sets = [one for folder in data for one in read_data_sets(folder, seed)]
    if len({one.name for one in data_sets}) < len(data_sets):
        raise InputError("Two of the data folders have the same name; rename one.")
    network = load_network(backbone.value, weights, device)
    if isinstance(network, Dino):
        network.int8, network.side = False, side or network.side
        encoder = encoder or weights
    retriever, work = Encoder(encoder), output / "work"
    work.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds pictures of the queries
    trials = run(
        [Experiment(one, network, retriever, work, seed=seed) for one in data_sets],
        methods(Settings(learning_rate=learning_rate)),
        limit=limit,
        track=lambda stage, title: track(stage, title) if stage else stage,
    )
    written = publish(trials, output)
    typer.echo(markdown(trials))
    typer.echo(f"Written: {', '.join(map(str, written))}")

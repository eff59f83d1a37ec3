"""`monai-ccv serve`, `install` and `app`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .startup import load_libraries


class HostName(StrEnum):
    label = "label"
    deploy = "deploy"


def serve(
    studies: Annotated[
        str, typer.Option(metavar="DIR|URL", help="A folder of scans, or a DICOMweb address.")
    ],
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 8000,
    labels: Annotated[
        str, typer.Option(metavar="NAMES", help="The structures, with commas between.")
    ] = "",
    search: Annotated[
        str, typer.Option(metavar="TERMS", help="Narrow a DICOMweb archive: Modality=MR,...")
    ] = "",
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 opens it to the network."),
    ] = "127.0.0.1",
    names: Annotated[
        str,
        typer.Option(metavar="NAMES", help="Host names by which clients reach this machine."),
    ] = "",
    model: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="A UniMed to start with."),
    ] = None,
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="UniMed's recipe for the Train button.")
    ] = "",
    backbone: options.Backbone = options.BackboneName.dino,
    weights: options.Weights = None,
    cycle: options.Cycle = options.CycleName.auto,
    sparse: options.Sparse = False,
    fast: options.Fast = False,
    device: options.Device = "auto",
) -> None:
    """Serve 3D Slicer and OHIF through MONAI Label. Submitted labels are the examples."""
    from ..apps import hosts

    hosts.require("label")
    load_libraries()
    from ..apps.label.server import run
    from ..apps.label.settings import Settings

    settings = Settings(
        labels=labels,
        search=search,
        names=names,
        model=str(model.resolve()) if model else "",
        recipe=recipe,
        backbone=backbone.value,
        weights=str(weights.resolve()) if weights else "",
        cycle=cycle.value,
        sparse=sparse,
        fast=fast,
        device=device,
    )
    run(studies, settings, host, port, announce=typer.echo)


def install(
    host: Annotated[HostName, typer.Argument(help="MONAI Label, or the MONAI Deploy SDK.")],
    wheels: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="Install from here alone."),
    ] = None,
    download: Annotated[
        Path | None,
        typer.Option(file_okay=False, metavar="DIR", help="Only save the files for --wheels."),
    ] = None,
) -> None:
    """Install a host for the apps, keeping the torch, MONAI and NumPy that are here."""
    from ..apps import hosts

    if download:
        hosts.download(host.value, download)
    else:
        hosts.install(host.value, wheels)


def app(
    folder: Annotated[Path, typer.Argument(file_okay=False, metavar="DIR")],
    unimed: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            metavar="MODEL",
            help="Instead, add this model to MONAI Label's stock bundle app in DIR.",
        ),
    ] = None,
) -> None:
    """Write a folder for `monailabel start_server --app`."""
    if unimed:
        load_libraries()
        from ..apps.stock import add_unimed

        typer.echo(add_unimed(unimed, folder))
    else:
        from ..apps.label import write_app

        typer.echo(write_app(folder))

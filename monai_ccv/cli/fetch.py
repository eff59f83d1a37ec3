"""`monai-ccv fetch` and `monai-ccv bundle`."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .. import bundles
from ..errors import InputError


class BundleName(StrEnum):
    ccv = "ccv"
    unimed = "unimed"


def fetch(
    output: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, metavar="DIR", help="Also copy them here, to pass as --weights."
        ),
    ] = None,
    bundle: Annotated[
        bool,
        typer.Option("--bundle", help="Also write DIR/ccv: the bundle with its weights inside."),
    ] = False,
) -> None:
    """Download the weights, so that no later run needs a network."""
    if bundle and output is None:
        raise InputError("--bundle needs a place to go; add --output DIR.")
    from .. import weights

    for model in weights.FETCHED:
        home = weights.export(model, output) if output else weights.download(model)
        typer.echo(f"{model.repo} is in {home}")
    if output:
        typer.echo(f"Copy {output} to the other machine, and pass it as --weights.")
    if output and bundle:
        typer.echo(f"The bundle is in {_complete_bundle(output / 'ccv')}")


def bundle(name: Annotated[BundleName, typer.Argument()] = BundleName.ccv) -> None:
    """Print the folder of an installed MONAI bundle."""
    typer.echo(bundles.path(name.value))


def _complete_bundle(folder: Path) -> Path:
    import torch

    from .. import backbones, weights
    from ..io import atomic_write

    def copy_if_missing(source: str, target: str) -> None:
        if not Path(target).exists():  # the user may have edited a config
            shutil.copyfile(source, target)

    shutil.copytree(bundles.path("ccv"), folder, copy_function=copy_if_missing, dirs_exist_ok=True)
    network = backbones.Dino(weights.export(weights.DINOV2_SMALL, folder / "models"))
    with atomic_write(folder / "models" / "model.pt") as temporary:
        torch.save(network.state_dict(), temporary)
    return folder

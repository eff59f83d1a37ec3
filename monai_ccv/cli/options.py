"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class BackboneName(StrEnum):
    dino = "dino"
    universeg = "universeg"
    seggpt = "seggpt"


class CycleName(StrEnum):
    auto = "auto"
    paper = "paper"
    off = "off"


class FormatName(StrEnum):
    png = "png"
    nifti = "nifti"
    nrrd = "nrrd"
    seg = "seg"
    rtstruct = "rtstruct"


Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...",
        exists=True,
        help="Pictures, volumes, DICOM series, or folders of any of these.",
    ),
]
ExamplesDir = Annotated[
    Path,
    typer.Option(
        exists=True, file_okay=False, metavar="DIR", help="Outlined scans: images/ and masks/."
    ),
]
OutputDir = Annotated[
    Path, typer.Option(file_okay=False, metavar="DIR", help="Where the results go.")
]
Backbone = Annotated[BackboneName, typer.Option(help="The frozen model that outlines.")]
Weights = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        metavar="PATH",
        envvar="MONAI_CCV_WEIGHTS",
        help="A folder from `monai-ccv fetch`, for a machine with no network.",
    ),
]
Cycle = Annotated[
    CycleName,
    typer.Option(help="auto: what helps on these examples. paper: as published. off: none."),
]
Format = Annotated[FormatName | None, typer.Option(help="Of the masks.  [default: like the scan]")]
Sparse = Annotated[
    bool, typer.Option("--sparse", help="An example volume's empty slices are unlabelled.")
]
Fast = Annotated[bool, typer.Option("--fast", help="Quicker, and a little less accurate.")]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:1... auto takes a GPU if any.")
]
AllSeries = Annotated[
    bool, typer.Option("--all-series", help="Take DICOM series that are unlike the examples' too.")
]

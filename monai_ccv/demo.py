"""The demo's data: the MNI152 template and its tissue maps, as nilearn ships them.

The template is © Louis Collins, McConnell Brain Imaging Centre, Montreal Neurological Institute,
McGill University (Fonov et al., 2011).
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from monai.metrics import compute_dice
from PIL import Image, ImageDraw, ImageFont

from . import io
from .context.labels import Label
from .errors import InputError
from .evaluation.folder import OutputFolder
from .evaluation.previews import draw_overlay

LABELS = (Label(1, "grey matter", (255, 150, 40)), Label(2, "white matter", (60, 170, 255)))
_SHOWN = range(50, 131, 16)
_UNSEEN = [shown + step for shown in _SHOWN[:-1] for step in (4, 8, 12)]
_MARKER = ".ccv-demo"
_TILE, _MARGIN, _CAPTION = (197, 233), 14, 30


class Score(NamedTuple):
    true: float
    estimated: float


def write_slices(folder: Path) -> None:
    """Write axial slices as `examples/`, `scans/`, and the latter's `truth/`."""
    from nilearn import datasets

    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise InputError(f"{folder} already holds other files; choose a new --output.")
    (folder / "examples").mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    loaders = (
        datasets.load_mni152_template,
        datasets.load_mni152_gm_template,
        datasets.load_mni152_wm_template,
    )
    scan, grey, white = (np.rot90(load(resolution=1).get_fdata()) for load in loaders)
    for index in [*_SHOWN, *_UNSEEN]:
        tissues = grey[..., index], white[..., index]
        places = ("examples/images", "examples/masks") if index in _SHOWN else ("scans", "truth")
        planes = np.round(scan[..., index] * 255), np.argmax([1 - sum(tissues), *tissues], 0)
        for place, plane in zip(places, planes, strict=True):
            if not (path := folder / place / f"{_name(index)}.png").exists():
                with io.atomic_write(path) as temporary:
                    Image.fromarray(plane.astype(np.uint8)).save(temporary)
    table = {label.value: {"name": label.name, "colour": label.colour} for label in LABELS}
    if not (path := folder / "examples/labels.json").exists():
        path.write_text(json.dumps(table), encoding="utf-8")


def score(folder: Path) -> dict[str, list[Score]]:
    """Each unseen slice's true and estimated Dice, by class."""
    results, scores = OutputFolder(folder / "results"), {}
    for record in filter(None, map(results.record, map(_name, _UNSEEN))):
        files = results.path / record.mask, folder / "truth" / f"{record.case}.png"
        made, truth = (
            torch.stack([mask.mask(label.value) for label in LABELS])[None]
            for mask in map(io.read_mask, files)
        )
        scores[record.case] = [
            Score(dice, np.nan if row.estimated_dice is None else row.estimated_dice)
            for dice, row in zip(compute_dice(made, truth)[0].tolist(), record.rows, strict=False)
        ]
    return scores


def mean_dice(scores: Sequence[Score]) -> Score:
    return Score(*np.ma.masked_invalid(scores).mean(0).filled(np.nan))


def draw(folder: Path, scores: dict[str, list[Score]]) -> Image.Image:
    """An example, then four unseen slices, each bare and outlined."""
    example, unseen = _name(_SHOWN[2]), [_name(index) for index in _UNSEEN[1::3][1:]]
    columns = [("examples/images", "examples/masks", example, f"1 of {len(_SHOWN)} examples")]
    for name in unseen:
        true, estimated = mean_dice(scores[name])
        columns.append(("scans", "results", name, f"Dice {true:.2f}, estimated {estimated:.2f}"))
    width, height = _TILE
    page = Image.new("RGB", (len(columns) * width + 3 * _MARGIN, 2 * (height + _CAPTION)))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(14)
    for column, (scans, masks, name, caption) in enumerate(columns):
        left = column * width + (2 * _MARGIN if column else 0)
        layers = io.read_mask(folder / masks / f"{name}.png").layers.numpy()
        overlay = draw_overlay(layers, LABELS, _TILE).convert("RGBA")
        with Image.open(folder / scans / f"{name}.png") as scan:
            for top in (_CAPTION, _CAPTION + height):
                page.paste(scan, (left, top))
        page.paste(overlay, (left, _CAPTION + height), overlay)
        title = "Outlined by monai-ccv" if column else "Given"
        for text, middle in ((title, _CAPTION * 0.6), (caption, page.height - _CAPTION * 0.6)):
            pen.text((left + width / 2, middle), text, "white", font, anchor="mm")
    pen.line([(width + _MARGIN, _MARGIN), (width + _MARGIN, page.height - _MARGIN)], "grey")
    return page


def _name(index: int) -> str:
    return f"slice_{index:03d}"

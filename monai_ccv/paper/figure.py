"""Figure 2: a query, its learned prompt, and its mask before and after."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from ..cycle.loop import Outcome
from ..cycle.verification import accuracy
from .datasets import resize

_TILE, _CAPTION, _GAP = 192, 22, 4
_TINT = (1.0, 0.25, 0.25)


def strip(picture: Tensor, outcome: Outcome, truth: Tensor) -> Image.Image:
    """One row of the figure, for one picture and one class."""
    query, prompt = (resize(x, _TILE)[0].cpu() for x in (picture, outcome.prompt))

    def tinted(mask: Tensor) -> Tensor:
        inside = resize(mask, _TILE)[0].cpu() > 0.5
        return query.lerp(torch.tensor(_TINT)[:, None, None], 0.45 * inside)

    before, after = (100 * float(accuracy(x, truth)) for x in (outcome.initial, outcome.scores))
    tiles = {
        "query": query,
        f"prompt, {outcome.steps} steps": 0.5 + prompt / (2 * prompt.abs().max() + 1e-12),
        "query + prompt": query + prompt,
        f"before: Dice {before:.1f}": tinted(outcome.initial),
        f"after: Dice {after:.1f}": tinted(outcome.scores),
        "known mask": tinted(truth),
    }
    row = Image.new("RGB", (len(tiles) * (_TILE + _GAP), _CAPTION + _TILE), "white")
    for place, (caption, tile) in enumerate(tiles.items()):
        left, pixels = place * (_TILE + _GAP), (255 * tile.clamp(0, 1)).byte().movedim(0, -1)
        row.paste(Image.fromarray(pixels.numpy()), (left, _CAPTION))
        ImageDraw.Draw(row).text((left + 2, 4), caption, "black", ImageFont.load_default(14))
    return row


def stack(strips: Sequence[Path]) -> Image.Image:
    rows = [Image.open(path) for path in strips]
    figure = Image.new("RGB", (rows[0].width, rows[0].height * len(rows)))
    for place, row in enumerate(rows):
        figure.paste(row, (0, place * row.height))
    return figure

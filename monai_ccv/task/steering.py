"""Spread a user's clicks and scribbles to the pixels that resemble them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ..context.annotation import Annotation
from .deciding import Outline, Piece, touching
from .looks import Look
from .outliner import Viewing
from .search import closer_looks, margin
from .survey import CONNECTED
from .views import Box, resize

_REACH = 0.23  # of a look's width
_LIKENESS = 0.3  # the distance between features at which a click's pull has faded
_FIRM = 0.25  # how far a marked pixel must end up from the edge, in scores
_MOST_POINTS = 200


def steer(viewing: Viewing, outlines: list[Outline], hints: Annotation) -> list[Outline]:
    """Outlines that agree with the hints, which are on the scan's upright slices."""
    assert hints.weight is not None
    marked = hints.weight.expand(viewing.scan.shape).numpy()
    points = torch.from_numpy(np.argwhere(marked))
    steered = []
    for k, (value, outline) in enumerate(zip(viewing.scan.values, outlines, strict=True)):
        if value in hints.undeclared:
            steered.append(outline)
            continue
        inside = Annotation(hints.layers[:, *points.T]).mask(value)
        pieces = [*outline.pieces]
        for point in _spots(points[inside]):
            if not any(_within(piece.look.box, point[None], spare=0.1) for piece in pieces):
                pieces.append(_new_piece(viewing, k, point))
        steered.append(
            replace(outline, pieces=[_steer(viewing, p, points, inside) for p in pieces])
        )
    return steered


def _spots(points: Tensor) -> Iterator[Tensor]:
    yield from points[:: 1 + len(points) // _MOST_POINTS]


def _within(box: Box, points: Tensor, spare: float = 0.0) -> Tensor:
    border = torch.tensor(box.size * (0, spare, spare))
    start, stop = torch.tensor(box.start), torch.tensor(box.stop)
    return ((points >= start + border * (start > 0)) & (points < stop - border)).all(1)


def _new_piece(viewing: Viewing, k: int, point: Tensor) -> Piece:
    """A look where the user says that the structure is, in which nothing is kept yet."""
    survey, scan = viewing.outliner.survey, viewing.scan
    structure = survey.structures[k]
    size = np.array([structure.thickness, 1.5 * structure.width, 1.5 * structure.width]) / scan.unit
    group = next(group for group in survey.groups if k in group)
    find = Box.around(point.tolist(), size, scan.shape), group
    (site,) = closer_looks([find], scan, survey, viewing.encoder)
    look = viewing.sharpened(site)
    layers = [survey.structures[j].layer for j in look.classes]
    return Piece(look, margin(look.scores, look.classes.index(k), layers), kept=False)


def _steer(viewing: Viewing, piece: Piece, points: Tensor, inside: Tensor) -> Piece:
    """Gaussian-process regression, from the errors at the points to the whole look."""
    look, box = piece.look, piece.look.box
    here = _within(box, points)
    if not here.any():
        return piece
    scale = torch.tensor(piece.margin.shape) / torch.tensor(box.size)
    cells = ((points[here] - torch.tensor(box.start) + 0.5) * scale).long()
    marks = torch.cat([cells, inside[here, None]], 1).unique(dim=0)
    marks = marks[:: 1 + len(marks) // _MOST_POINTS]
    cells, wanted = marks[:, :3], marks[:, 3].bool()
    kernel = _kernel(viewing, look, cells)
    now = piece.margin[*cells.T]
    error = torch.where(wanted, now.clamp(min=_FIRM), now.clamp(max=-_FIRM)) - now
    among = kernel[:, *cells.T]
    weights = torch.linalg.solve((among + among.T) / 2 + 0.05 * torch.eye(len(cells)), error)
    moved = piece.margin + torch.tensordot(weights, kernel, 1)

    # A part stays if it was clicked, or if it was there before and nobody struck it out, by
    # a mark near its middle or by marks that leave little of it.
    seeds = piece.mask.numpy() & piece.kept
    labels, _ = ndimage.label(seeds, CONNECTED)
    struck = {int(labels[*cell]) for cell in cells[~wanted].tolist()} - {
        int(labels[*cell]) for cell in cells[wanted].tolist()
    }
    for label in struck - {0}:
        part = labels == label
        depth = ndimage.distance_transform_edt(np.pad(part, ((0, 0), (1, 1), (1, 1))))[
            :, 1:-1, 1:-1
        ]
        central = depth[*cells[~wanted].T.numpy()].max() > 0.8 * depth.max()
        if central or (moved.numpy()[part] > 0).mean() < 0.4:
            seeds &= ~part
    seeds[*cells[wanted].T.numpy()] = True
    return Piece(look, touching(moved, seeds), piece.offset)


def _kernel(viewing: Viewing, look: Look, cells: Tensor) -> Tensor:
    """How much each cell of the look has in common with each of N cells: (N, slices, r, r)."""
    slices, side = look.scores.shape[1:3]
    lengths = look.box.size * viewing.scan.unit
    step = torch.tensor(lengths / (slices, side, side) / lengths[1:].max()).float()
    z, y, x = (
        (-(((torch.arange(count) - cells[:, [axis]]) * step[axis] / _REACH) ** 2) / 2).exp()
        for axis, count in enumerate((slices, side, side))
    )
    plane = y[:, :, None] * x[:, None, :]
    if viewing.encoder.linear:
        for index in cells[:, 0].unique().tolist():
            features = F.normalize(
                viewing.encode(look.box.at(look.box.start[0] + index))[0].cpu(), dim=-1
            )
            on = (cells[:, 0] == index).nonzero()[:, 0]
            patch = cells[on, 1:] * len(features) // side
            alike = ((features @ features[*patch.T].T - 1) / _LIKENESS).exp().permute(2, 0, 1)
            alike = resize(alike[None], side)[0]
            own = alike[torch.arange(len(on)), *cells[on, 1:].T]
            plane[on] *= (alike / own[:, None, None]).clamp(max=1)
    return z[:, :, None, None] * plane[:, None]

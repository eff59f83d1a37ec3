"""Signs of how good a mask is. The prompt was not free to push on them."""

import math

import torch
from torch import Tensor

from ..cycle.verification import reverse
from .deciding import Outline, dilated, rim, steepness, widest_slice
from .outliner import Viewing
from .search import relative
from .views import resize

Evidence = dict[str, float]


def gather(viewing: Viewing, k: int, outline: Outline, *, verifies: bool) -> Evidence:
    """Evidence on the main piece of class `k`'s outline. Empty if the outline is.

    `strength` is the scores inside it, and `stray` the search's scores outside it. `ragged` is its
    edge's length; `edge` and `slope` say how fast pixels and scores change there. `cycle` is how
    well a reverse pass gives back the examples, and `coherence` the mask itself.
    """
    if not outline.pieces or not outline.pieces[0].mask.any():
        return {}
    piece = outline.pieces[0]
    look, mask = piece.look, piece.mask.float()
    i, z = look.classes.index(k), widest_slice(mask)
    shared, search = look.shared[i], viewing.search
    painted = viewing.scores([outline])[0, search.first :: search.stride] > 0.5
    # Slices that the mask does not reach would make a long scan look clean.
    held = painted.any((1, 2)) | ~painted.any()
    outside = dilated(dilated(painted[held].float())) == 0
    stray = (relative(search.scores[k])[0][held].clamp(0, 1) * outside).square().sum()
    pixels, cells = (resize(one, 48)[0] for one in (look.pixels[[z]], mask[[z]][None]))
    width, scattered = mask[z].sum().sqrt(), viewing.outliner.survey.structures[k].scattered
    evidence = {
        "strength": _log(shared[piece.mask].mean() * look.peaks[i]),
        "stray": _log(0.03 + (stray / outside.sum().clamp(min=1)).sqrt()),
        "ragged": _log(rim(mask[[z]]).sum() / width),
        "edge": _log(steepness(pixels, (cells > 0.5).float())),
        "slope": _log(steepness(shared[[z]], mask[[z]]) * width),
        "extra": float(len(outline.pieces) > 1 and not scattered),
        "rival": outline.rival,
    }
    verifier = viewing.verifier(k)
    if verifies and verifier:
        # The mask as it was before the prompt moved its threshold.
        evidence["cycle"] = float(verifier(look, z, (piece.margin[[z]] > piece.offset).float()))
        backbone, query = (
            viewing.encoder.backbone,
            viewing.encode(look.box.at(look.box.start[0] + z)),
        )
        again = reverse(backbone, query, mask[[z]][None].to(query.device), query).cpu()
        agreement = _correlation(again, resize(mask[[z]][None], again.shape[-2:]))
        evidence["coherence"] = -math.log(1.001 - agreement)
    return evidence


def dice(first: Tensor, second: Tensor) -> float:
    """Two empty masks agree fully."""
    total = int(first.count_nonzero() + second.count_nonzero())
    return 2 * int(torch.logical_and(first, second).count_nonzero()) / total if total else 1.0


def _log(value: Tensor) -> float:
    return float(value.clamp(min=1e-3).log())


def _correlation(first: Tensor, second: Tensor) -> float:
    first, second = (one.flatten() - one.mean() for one in (first, second))
    return float(torch.cosine_similarity(first, second, dim=0))

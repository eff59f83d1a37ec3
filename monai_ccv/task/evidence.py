"""Signs of how good a mask is. None of them was pushed on while the mask was made."""

import numpy as np
import torch
from torch import Tensor

from ..cycle.verification import reverse
from .deciding import Outline, steepness, widest_slice
from .outliner import Viewing
from .search import relative
from .views import resize

Evidence = dict[str, float]


def gather(viewing: Viewing, k: int, outline: Outline, *, verifies: bool) -> Evidence:
    """Evidence on the main piece of class `k`'s outline. Empty if the outline is."""
    if not outline.pieces or not outline.pieces[0].mask.any():
        return {}
    piece = outline.pieces[0]
    look, mask = piece.look, piece.mask.float()
    i, z = look.classes.index(k), widest_slice(mask)
    shared = look.shared[i]
    evidence = {
        "strength": float(np.log(max(1e-3, float(shared[piece.mask].mean()) * look.peaks[i]))),
        "coarse": float(np.log(max(1e-3, float(look.coarse[i][piece.mask].mean())))),
        "fit": _correlation(mask, look.own[i]),
        "fit2": _correlation(mask, shared),
        "steadiness": float((shared > 0.6).sum() / (shared > 0.35).sum().clamp(min=1)),
        "agreement": dice(mask, (relative(look.coarse[i])[0] > 0.5).float()),
        "edge": float(
            np.log(
                1e-3
                + steepness(
                    resize(look.pixels[[z]], 48)[0], (resize(mask[[z]][None], 48)[0] > 0.5).float()
                )
            )
        ),
        "slope": float(np.log(1e-4 + steepness(shared[[z]], mask[[z]]) * mask[z].sum().sqrt())),
        "rival": outline.rival,
        "pieces": float(len(outline.pieces) > 1),
        "fill": float(mask.mean()),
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
        evidence["coherence"] = _correlation(again, resize(mask[[z]][None], again.shape[-2:]))
    return evidence


def dice(first: Tensor, second: Tensor) -> float:
    """Two empty masks agree fully."""
    total = int(first.count_nonzero() + second.count_nonzero())
    return 2 * int(torch.logical_and(first, second).count_nonzero()) / total if total else 1.0


def _correlation(first: Tensor, second: Tensor) -> float:
    centred = [one.flatten() - one.mean() for one in (first, second)]
    return float(torch.cosine_similarity(*centred, dim=0))

"""The labelled part of equation 10: semantic and pixel losses, after Hungarian matching.

Every term is a mean over pictures of a per-picture loss, so a batch that is shared among
processes gives the gradient of the whole batch.
"""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from ..data.batches import Batch
from ..model.boxes import BINS, to_tokens
from ..model.network import EXCLUDED, Outputs, UniMed, among
from ..model.visual import resize

CLASS, BCE, DICE, NO_OBJECT = 2.0, 5.0, 5.0, 0.1
_BOX, _TAG = 1.0, 2.0
_EXTENT = 1.0  # beside an outline; a box that stands alone gets the weight of Dice


def labelled_losses(network: UniMed, outputs: Outputs, batch: Batch) -> dict[str, Tensor]:
    """Weighted terms by name, each averaged over the decoder's layers where it has several."""
    layers, size, _, height, width = outputs.masks.shape
    coarse = height, width
    # With a text, only what it names is to be found. A class that the set does not declare is
    # left out of "no object"'s softmax, so nothing says that it is absent.
    wanted = batch.named | ~batch.named.any(1, keepdim=True)
    classes = batch.classes.clamp(min=0)
    asked = (batch.classes >= 0) & wanted.gather(1, classes)
    as_object = among(outputs.classes, wanted)
    as_nothing = among(outputs.classes, wanted & batch.declared)[..., -1]

    masks, known = (functional.adaptive_avg_pool2d(m, coarse) for m in (batch.masks, batch.known))
    layer, row, query, thing = _match(outputs.masks, as_object, masks, known, batch, asked)
    share = 1 / (asked.sum(1)[row] * size)

    weights = torch.full_like(as_nothing, NO_OBJECT).index_put((layer, row, query), share**0)
    chosen = as_nothing.index_put(
        (layer, row, query), as_object[layer, row, query, classes[row, thing]]
    )
    terms = {"class": CLASS * -((chosen * weights).sum(-1) / weights.sum(-1)).mean()}

    found, outlined = outputs.masks[layer, row, query], batch.outlined[row, thing]
    extent = _extent_loss(found.sigmoid() * known[row, 0], masks[row, thing])
    extent = extent * torch.where(outlined, _EXTENT * batch.boxed[row, thing], DICE)
    early = _mask_loss(found, masks[row, thing], known[row, 0]) * outlined * (layer < layers - 1)
    terms["mask"] = ((extent + early) * share).sum() / layers

    # Matches are in order of layer. The last layer's masks are judged at full size.
    last = slice(len(layer) - len(layer) // layers, None)
    row, query, thing, share, found = (part[last] for part in (row, query, thing, share, found))
    if len(row):
        truth = batch.masks[row, thing]
        fine = _mask_loss(resize(found[:, None], truth.shape[1:])[:, 0], truth, batch.known[row, 0])
        terms["mask"] = terms["mask"] + (fine * outlined[last] * share).sum() / 2
        tokens = to_tokens(_corners(truth))
        logits = network.boxes(outputs.objects[row, query], found, tokens)
        terms["box"] = _BOX * (_token_loss(logits, tokens) * batch.boxed[row, thing] * share).sum()

    if network.shape.dense_weight:
        terms["dense"] = network.shape.dense_weight * _dense_loss(outputs.dense, batch)
    picture = outputs.picture.masked_fill(~batch.rivals, EXCLUDED)
    wrong = functional.cross_entropy(picture, batch.tag, reduction="none")
    terms["picture"] = _TAG * (wrong * batch.tag_weight).mean()
    return terms


@torch.no_grad()
def _match(
    found: Tensor, classes: Tensor, masks: Tensor, known: Tensor, batch: Batch, asked: Tensor
) -> Tensor:
    """The (layer, picture, query, object) of each pair in the cheapest one-to-one matching."""
    inside, truth = found.sigmoid() * known, masks * known
    flat = truth.flatten(2)
    bce = (functional.softplus(found) * known).mean((3, 4))[..., None]
    bce = bce - found.flatten(3) @ flat.mT / flat.shape[-1]
    outline = BCE * bce + DICE * _pairwise_dice(inside.flatten(3), flat)
    extent = sum(_pairwise_dice(inside.amax(axis), truth.amax(axis)) for axis in (-1, -2))
    cost = torch.where(batch.outlined[:, None], outline, DICE * extent)
    index = batch.classes.clamp(min=0)[:, None].expand_as(cost)
    costs = (cost - CLASS * classes.exp().gather(-1, index)).nan_to_num().cpu().numpy()

    things = [np.flatnonzero(row) for row in asked.cpu().numpy()]
    pairs = [
        (layer, row, query, things[row][column])
        for layer, row in np.ndindex(costs.shape[:2])
        for query, column in np.transpose(linear_sum_assignment(costs[layer, row][:, things[row]]))
    ]
    return torch.tensor(np.array(pairs, np.int64).reshape(-1, 4).T).to(found.device)


def _pairwise_dice(found: Tensor, truth: Tensor) -> Tensor:
    sizes = found.sum(-1)[..., None] + truth.sum(-1)[..., None, :]
    return 1 - (2 * found @ truth.mT + 1) / (sizes + 1)


def _dice_loss(found: Tensor, truth: Tensor) -> Tensor:
    """Of each (N, ...) item. Empty batches are common here, which MONAI's `DiceLoss` refuses."""
    found, truth = found.flatten(1), truth.flatten(1)
    return 1 - (2 * (found * truth).sum(1) + 1) / (found.sum(1) + truth.sum(1) + 1)


def _mask_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    bce = functional.binary_cross_entropy_with_logits(logits, truth, known, reduction="none")
    dice = _dice_loss(logits.sigmoid() * known, truth * known)
    return BCE * bce.mean((1, 2)) + DICE * dice * (truth.amax((1, 2)) > 0)


def _extent_loss(inside: Tensor, truth: Tensor) -> Tensor:
    """A mask's shadows on the two axes should be those of its box (Tian et al., BoxInst)."""
    rows, columns = (_dice_loss(inside.amax(axis), truth.amax(axis)) for axis in (1, 2))
    return rows + columns


def _corners(masks: Tensor) -> Tensor:
    """(N, 4) boxes of square masks that are not empty."""
    shadows = (torch.stack([masks.amax(1), masks.amax(2)], 1) > 0.5).byte()
    side = shadows.shape[-1]
    return torch.cat([shadows.argmax(-1), side - shadows.flip(-1).argmax(-1)], 1) / side


def _token_loss(logits: Tensor, tokens: Tensor) -> Tensor:
    """Cross entropy, with targets spread over nearby tokens: more widely for a larger box."""
    spread = 4 + 0.01 * (tokens[:, 2:] - tokens[:, :2]).repeat(1, 2)
    distance = (torch.arange(BINS, device=tokens.device) - tokens[..., None]) / spread[..., None]
    target = (-0.5 * distance**2).log_softmax(-1)
    return (target.exp() * (target - logits.log_softmax(-1))).sum(-1).mean(-1)


def _dense_loss(dense: Tensor, batch: Batch) -> Tensor:
    row, place = batch.drawn.nonzero().T
    members = (batch.classes[row] == place[:, None]).float()
    truth = torch.einsum("pn,pnhw->phw", members, batch.masks[row]).clamp(max=1)
    logits = resize(dense[row, place][:, None], truth.shape[1:])[:, 0]
    losses = _mask_loss(logits, truth, batch.known[row, 0])
    return (losses / batch.drawn.sum(1)[row]).sum() / len(dense)

"""MONAI's UNet, given UniMed's pictures, augmentation, schedule, validations and second view."""

import time
from copy import deepcopy
from statistics import fmean

import torch
from monai.losses import DiceCELoss
from monai.networks.nets import UNet

from monai_ccv.unimed import Recipe
from monai_ccv.unimed.data.batches import Batch, Batches
from monai_ccv.unimed.data.corpus import Corpus
from monai_ccv.unimed.data.scans import ScanSet
from monai_ccv.unimed.metrics import dice
from monai_ccv.unimed.reading import rescale, slices_of
from monai_ccv.unimed.training.objective import mixed_precision
from monai_ccv.unimed.training.schedule import Schedule

_RATE = 2e-3


class Baseline:
    """One class, from random weights."""

    def __init__(self, corpus: Corpus, recipe: Recipe, device: torch.device) -> None:
        torch.manual_seed(recipe.seed)
        self.corpus, self.recipe, self.device = corpus, recipe, device
        channels = (32, 64, 128, 256, 512)
        self.network = UNet(2, 3, 1, channels, (2, 2, 2, 2), num_res_units=2, norm="batch")
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = torch.optim.AdamW(self.network.parameters(), _RATE, fused=True)
        self.batches = Batches(corpus, recipe, device)

    def step(self, batch: Batch) -> None:
        with mixed_precision(self.device):
            logits = self.network(batch.images.contiguous(memory_format=torch.channels_last))
        self.optimizer.zero_grad()
        DiceCELoss(sigmoid=True)(logits.float(), batch.masks.amax(1, keepdim=True)).backward()
        self.optimizer.step()

    def train(self) -> int:
        """Keep the weights that do best in validation, and return the number of steps taken."""
        [validation] = self.corpus.validation_sets
        kept: list[tuple[float, dict[str, torch.Tensor]]] = []
        recipe, started = self.recipe, time.monotonic()
        schedule = Schedule(recipe.steps, recipe.minutes and 60 * recipe.minutes)
        while schedule.progress < 1:
            self.optimizer.param_groups[0]["lr"] = _RATE * schedule.rate(recipe.warm_up)
            self.step(self.batches.labelled(schedule.step))
            schedule.step, schedule.spent = schedule.step + 1, time.monotonic() - started
            if schedule.progress >= (len(kept) + 1) / recipe.validations:
                kept.append((self.score(validation), deepcopy(self.network.state_dict())))
                self.network.train()
        self.network.load_state_dict(max(kept, key=lambda one: one[0])[1])
        return schedule.step

    @torch.no_grad()
    def score(self, scans: ScanSet) -> float:
        self.network.eval()
        scores = []
        for scan in scans.scans:
            image, mask = scan.load()
            assert mask is not None
            [picture] = slices_of(image, self.corpus.reading.intensity)
            view = rescale(picture, (self.recipe.side, self.recipe.side)).to(self.device)
            plain, mirrored = self.network(torch.stack([view, view.flip(-1)])).sigmoid().cpu()
            found = rescale(plain + mirrored.flip(-1), picture.shape[1:]) > 1
            truth = mask.layers > 0
            scores.append(dice(int((found & truth).sum()), int(found.sum() + truth.sum())))
        return fmean(scores)

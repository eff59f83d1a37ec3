"""Run alone or under torchrun: saves the gradients of the second step, and trains to the end."""

import sys
from pathlib import Path

import torch
from ignite.engine import Events

from monai_ccv import unimed


class SaveGradients:
    def __init__(self, path):
        self.path = path

    def attach(self, trainer):
        @trainer.on(Events.ITERATION_COMPLETED(once=2))
        def save():
            weights = trainer.objective.named_parameters()
            torch.save({name: w.grad for name, w in weights if w.grad is not None}, self.path)


def train(folder, name):
    """The first step barely moves the weights, but fills the contrastive queue."""
    unimed.train(
        [folder / "masks", folder / "boxes"],
        folder / name,
        unlabelled=folder / "frames",
        recipe=folder / "recipe.yaml",
        handlers=[SaveGradients(folder / f"{name}.pt")],
        quiet=True,
    )


if __name__ == "__main__":
    train(Path(sys.argv[1]), "shared")

"""UniMed: one model that classifies, detects and segments, steered by text.

Example:
    >>> from monai_ccv import unimed
    >>> network = unimed.train(["polyps"], "model", minutes=60)  # folders, or `Examples`
    >>> network = unimed.load("model")
    >>> unimed.UniMedInferer("polyp").predict(io.read_image("new.jpg"), network).boxes
"""

from .evaluator import UniMedEvaluator
from .folder import load
from .inferer import Box, PictureClass, Prediction, UniMedInferer
from .model.network import UniMed
from .predictor import UniMedPredictor
from .recipe import Recipe
from .training.run import train

__all__ = [
    "Box",
    "PictureClass",
    "Prediction",
    "Recipe",
    "UniMed",
    "UniMedEvaluator",
    "UniMedInferer",
    "UniMedPredictor",
    "load",
    "train",
]

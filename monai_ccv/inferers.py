"""MONAI inferers."""

from typing import Any

import torch
import torch.nn.functional as F
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import Tensor

from .backbones import Backbone
from .context.annotation import Annotation
from .context.examples import Examples
from .result import ExampleCheck, Rating, Result
from .task.geometry import Layout
from .task.intensity import Intensity

_UNRATED = ("This result has no calibrated rating.",)


class CycleContextInferer(Inferer):
    """Outline scans from examples."""

    def __init__(self, examples: Examples, cycle: str = "auto", sparse: bool = False) -> None:
        self.examples, self.cycle = examples, cycle
        self.results: list[Result] = []
        self._context: Any = None

    def _encode(self, image: Tensor, network: Backbone) -> Tensor:
        slices = Layout.of(image).to_slices(Intensity()(image))
        slices = F.adaptive_avg_pool3d(F.interpolate(slices, 224, mode="bilinear"), (3, 224, 224))
        return network.encode(slices)

    @torch.no_grad()
    def fit(self, network: Backbone) -> None:
        if self._context is None:
            codes, masks = [], []
            for example in self.examples:
                image, annotation = example.load()
                mask = torch.stack([annotation.mask(c.value) for c in self.examples.labels])
                codes.append(self._encode(image, network))
                masks.append(F.interpolate(Layout.of(image).to_slices(mask.float()), 224))
            self._context = network.condition(torch.cat(codes), torch.cat(masks))

    @torch.no_grad()
    def segment(self, image: Tensor, network: Backbone, hints: Annotation | None = None) -> Result:
        self.fit(network)
        layout, values = Layout.of(image), [label.value for label in self.examples.labels]
        scores = network.predict(self._encode(image, network), self._context)
        best, index = F.interpolate(scores, layout.to_slices(image).shape[-2:], mode="bicubic").max(
            1
        )
        table = torch.tensor(values, dtype=torch.uint8 if max(values) < 256 else torch.int32)
        layers = layout.from_slices((table[index] * (best > 0.5))[:, None])
        if hints is not None and hints.weight is not None:
            layers = torch.where(hints.weight > 0, hints.layers.to(layers.dtype), layers)
        ratings = tuple(Rating(value, None, None, None, _UNRATED) for value in values)
        return Result(
            Annotation(layers), ratings, scores.transpose(0, 1), None, self.embed(image, network)
        )

    def verify(self, image: Tensor, annotation: Annotation, network: Backbone) -> Result:
        return Result(annotation, self.segment(image, network).ratings)

    def check(self, network: Backbone) -> list[ExampleCheck]:
        return [ExampleCheck(example.name, {}, 0.0) for example in self.examples]

    @torch.no_grad()
    def embed(self, image: Tensor, network: Backbone) -> Tensor:
        return F.normalize(self._encode(image, network).mean((0, 1, 2)), dim=0)

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> MetaTensor:
        self.results = [self.segment(image, network) for image in inputs]
        masks = MetaTensor(torch.stack([result.mask.layers for result in self.results]))
        if isinstance(inputs, MetaTensor):
            masks.copy_meta_from(inputs)
        masks.meta["ratings"] = [result.ratings for result in self.results]
        return masks

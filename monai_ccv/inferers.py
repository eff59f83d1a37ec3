"""MONAI inferers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import Tensor

from .backbones import Backbone
from .context.annotation import Annotation
from .context.examples import Examples
from .errors import InputError
from .result import ExampleCheck, Result
from .task.checking import check
from .task.encoder import Encoder
from .task.intensity import Intensity
from .task.outliner import Viewing
from .task.prompting import PromptedViewing
from .task.reading import Reading
from .task.task import Task
from .task.views import Scan

if TYPE_CHECKING:
    from .unimed.inferer import UniMedInferer

__all__ = ["CycleContextInferer", "UniMedInferer"]

_CYCLES = ("auto", "paper", "off")


class CycleContextInferer(Inferer):
    """Outline scans from examples, and rate each result by Cycle Context Verification.

    A result depends on its scan, the examples and the settings alone. One inferer serves one
    thread at a time.

    Args:
        examples: the outlined scans. With `Examples.from_folder(..., sparse=True)`, a query that
            is one of them has its unlabelled slices filled in.
        cycle: `auto` uses the reverse pass where it helps; `paper` is the published loop; `off`
            makes no reverse pass.

    Attributes:
        results: the last call's scores, prompt and ratings, one for each scan of the batch.

    Example:
        >>> inferer = CycleContextInferer(examples=Examples.from_folder("examples"))
        >>> mask = inferer(inputs=image[None], network=backbones.Dino())
        >>> inferer.results[0].ratings[0].estimated_dice
    """

    def __init__(self, examples: Examples, cycle: str = "auto") -> None:
        if cycle not in _CYCLES:
            raise InputError(f"There is no cycle {cycle!r}; choose from {', '.join(_CYCLES)}.")
        self.examples, self.cycle = examples, cycle
        self.results: list[Result] = []
        self._fitted: tuple[object, Task, Encoder] | None = None
        self._last: Reading | None = None

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> MetaTensor:
        """(B, C, *spatial) scans to (B, L, *spatial) label maps, with `meta["ratings"]`.

        L is 1 unless the examples' classes overlap. A scan with no batch axis is taken too,
        where the examples leave no doubt about that, and gives a mask with none.
        """
        dimensions = 2 if self.fit(network).framing.across is None else 3
        batched = inputs.ndim > 3 and (inputs.ndim == 5 or dimensions == 2)
        self.results = [self.segment(scan, network) for scan in _scans(inputs, batched)]
        layers = torch.stack([result.mask.layers for result in self.results]).to(inputs.device)
        masks = MetaTensor(layers if batched else layers[0])
        if isinstance(inputs, MetaTensor):
            masks.copy_meta_from(inputs)
        ratings = [result.ratings for result in self.results]
        masks.meta["ratings"] = ratings if batched else ratings[0]
        return masks

    @property
    def intensity(self) -> Intensity:
        """The window that was fitted to the examples; the default one before `fit`."""
        return self._fitted[1].framing.intensity if self._fitted else Intensity()

    def fit(self, network: Backbone) -> Task:
        """Do the work on the examples, unless it is done. Every other method calls this."""
        return self._fit(network)[0]

    def segment(self, image: Tensor, network: Backbone, hints: Annotation | None = None) -> Result:
        """Outline one (C, *spatial) scan.

        Args:
            hints: clicks, scribbles or outlined slices, with weight 1 where the user has spoken.
                Those voxels are kept as given. New hints on the last scan reuse its passes.
        """
        task, encoder = self._fit(network)
        with _working(encoder):
            scan = Scan(image, framing=task.framing, device=encoder.device)
            if self._last is None or self._last.scan.digest != scan.digest:
                self._last = None  # lets go of a large scan before the work on the next
                self._last = self._read(scan, task, encoder)
            self._last.scan.layout = scan.layout
            if hints is None and scan.digest in task.sparse:
                example = self.examples.items[task.sparse[scan.digest]].load()
                drawn = Scan(*example, framing=task.framing, device=encoder.device).annotation
            else:
                drawn = hints and scan.upright(hints)
            return self._last.result(drawn)

    def verify(self, image: Tensor, annotation: Annotation, network: Backbone) -> Result:
        """Rate a mask that another model or a person made."""
        task, encoder = self._fit(network)
        with _working(encoder):
            scan = Scan(image, annotation, framing=task.framing, device=encoder.device)
            reading = self._read(scan, task, encoder)
            return Result(annotation, reading.verify(), embedding=reading.viewing.search.embedding)

    def check(self, network: Backbone) -> list[ExampleCheck]:
        """Outline each example from the others, and say which look mislabelled."""
        task, encoder = self._fit(network)
        with _working(encoder):
            return check(self.examples, task, Encoder.for_examples(network))

    def embed(self, image: Tensor, network: Backbone) -> Tensor:
        """A unit vector that lies close to those of scans with similar finds."""
        task, encoder = self._fit(network)
        with _working(encoder):
            scan = Scan(image, framing=task.framing, device=encoder.device)
            return Viewing(task.outliner, encoder, scan).search.embedding

    def _fit(self, network: Backbone) -> tuple[Task, Encoder]:
        if not isinstance(network, Backbone):
            raise InputError(
                f"The network is a {type(network).__name__}; pass one of monai_ccv.backbones."
            )
        encoder = Encoder(network)
        key = (network.fingerprint, encoder.device, self.examples.key, self.cycle)
        if self._fitted is None or self._fitted[0] != key:
            self._last = None
            with _working(encoder):
                task = Task.of(self.examples, network, verifies=self.cycle == "auto")
            self._fitted = (key, task, encoder)
        return self._fitted[1:]

    def _read(self, scan: Scan, task: Task, encoder: Encoder) -> Reading:
        viewing = (PromptedViewing if self.cycle == "paper" else Viewing)(
            task.outliner, encoder, scan
        )
        return Reading(task, viewing, rates_by_cycle=self.cycle != "off")


@contextmanager
def _working(encoder: Encoder) -> Iterator[None]:
    """Set aside the host's modes: prompts and the edge network need gradients, in float32."""
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast(encoder.device.type, enabled=False),
    ):
        yield


def _scans(inputs: Tensor, batched: bool) -> list[Tensor]:
    if inputs.ndim not in (3, 4, 5):
        raise InputError(
            f"The input is {tuple(inputs.shape)}; give (B, C, H, W) or (B, C, I, J, K)."
        )
    return [inputs[index] for index in range(len(inputs))] if batched else [inputs]


def __getattr__(name: str) -> Any:
    # On first use, so that outlining does not wait for UniMed's imports.
    if name == "UniMedInferer":
        from .unimed.inferer import UniMedInferer

        return UniMedInferer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

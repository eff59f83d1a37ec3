"""Whether a scan is of the examples' kind, and from their kind of device."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import torch
import torch.nn.functional as F
from torch import Tensor

from .encoder import Encoder
from .survey import Survey
from .teaching import spread
from .views import Box, Scan

FEWEST = 3
_FOREIGN = 1.7  # times as far from the examples as any of them lies from its nearest
_SAME = 0.005  # examples that lie closer than this say nothing about the spread
_JITTER = 1e-3  # lets two examples be the same


class Likeness(Enum):
    FAMILIAR = auto()
    OTHER_DEVICE = auto()
    OTHER_KIND = auto()


def appearance(scan: Scan, survey: Survey, encoder: Encoder) -> Tensor:
    """Two unit vectors: for the whole of a few slices, and for their borders.

    Patients differ more than cameras do, except at the border, which is mostly the device's.
    """
    whole = Box((0, 0, 0), scan.shape)
    views = spread([whole.at(z) for z in survey.searched_slices(scan)], 3)
    encoded = torch.cat([encoder(scan.pixels(view, encoder.search_side)) for view in views])
    content = border = torch.stack([encoder.summary(one) for one in encoded.split(1)]).mean(0)
    if encoder.linear:
        border = encoded.sum((0, 1, 2)) - encoded[:, 1:-1, 1:-1].sum((0, 1, 2))
    return F.normalize(torch.stack([content, border]), dim=1).cpu()


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The examples' appearances. `inverse` is that of their borders' Gram matrix."""

    contents: Tensor
    borders: Tensor
    inverse: Tensor
    farthest: float

    @classmethod
    def of(cls, appearances: Sequence[Tensor]) -> "Familiarity":
        contents, borders = torch.stack(list(appearances), 1).double()
        identity = torch.eye(len(contents))
        among = (1 - contents @ contents.T + 2 * identity).amin(1)
        inverse = torch.linalg.inv(borders @ borders.T + _JITTER * identity)
        return cls(contents, borders, inverse, max(_SAME, float(among.max())))

    def judge(self, appearance: Tensor) -> Likeness:
        count, (content, border) = len(self.contents), appearance.double()
        if count < FEWEST:
            return Likeness.FAMILIAR
        if (1 - self.contents @ content).min() > _FOREIGN * self.farthest:
            return Likeness.OTHER_KIND
        # What no mix of the examples' borders explains, against the same for each example.
        overlaps = self.borders @ border
        unexplained = 1 + _JITTER - overlaps @ self.inverse @ overlaps
        usual = max(2 * _SAME, float((1 / self.inverse.diagonal()).quantile(0.75)))
        # The fewer the examples, the less they say. This flags one familiar scan in 50.
        limit = (1.8 + 3.5 / count) * usual
        return Likeness.OTHER_DEVICE if unexplained > limit else Likeness.FAMILIAR

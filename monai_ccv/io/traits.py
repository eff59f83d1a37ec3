"""What kind of series a DICOM scan is, so that queries can be matched with the examples."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class SeriesTraits:
    """How a series was acquired. It holds no free text and no identifier, only their hashes.

    Args:
        weighting: for MR, such as `T1`, `FLAIR` or `ADC`; None if it cannot be told.
        plane: the patient axis across its slices: 0 sagittal, 1 coronal, 2 axial.
    """

    modality: str
    weighting: str | None = None
    contrast: bool = False
    plane: int | None = None
    description: str = ""
    study: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.weighting, self.modality)))

    def likeness(self, examples: Sequence["SeriesTraits"]) -> tuple[bool, ...] | None:
        """None if it is another kind of scan than every example; else higher for a closer one."""
        return max(filter(None, map(self._likeness, examples)), default=None)

    def _likeness(self, other: "SeriesTraits") -> tuple[bool, ...] | None:
        for mine, theirs in (self.modality, other.modality), (self.weighting, other.weighting):
            if mine and theirs and mine != theirs:
                return None
        if self.weighting and other.weighting:
            same_kind = True
        else:
            same_kind = self.modality != "MR" or self.description == other.description
        return same_kind, self.contrast == other.contrast, self.plane == other.plane

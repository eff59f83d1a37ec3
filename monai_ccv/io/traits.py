"""What kind of series a DICOM scan is, so that queries can be matched with the examples."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SeriesTraits:
    """How a series was acquired."""

    modality: str

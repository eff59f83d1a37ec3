"""MONAI transforms, in array and dictionary form.

The inferer windows and slices scans itself, so `LoadScan` is all that it needs. The rest are for
your own pipelines and for hosts.
"""

from .files import LoadMask, LoadMaskd, LoadScan, LoadScand, SaveMask, SaveMaskd
from .spatial import ColumnsFirst, ColumnsFirstd, HangSlices, HangSlicesd
from .values import AsLabelMap, AsLabelMapd, WindowIntensity, WindowIntensityd

__all__ = [
    "AsLabelMap",
    "AsLabelMapd",
    "ColumnsFirst",
    "ColumnsFirstd",
    "HangSlices",
    "HangSlicesd",
    "LoadMask",
    "LoadMaskd",
    "LoadScan",
    "LoadScand",
    "SaveMask",
    "SaveMaskd",
    "WindowIntensity",
    "WindowIntensityd",
]

"""What MONAI Label loads: it looks in this file for an app."""

from monai_ccv.apps.label.application import CycleContextApp

__all__ = ["CycleContextApp"]

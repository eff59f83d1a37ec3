"""The MONAI bundles."""

from pathlib import Path


def path(name: str = "ccv") -> Path:
    """The folder of an installed bundle: `ccv` or `unimed`."""
    return Path(__file__).with_name(name)

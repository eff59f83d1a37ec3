"""Which module handles which file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError

Kind = Literal["picture", "nifti", "nrrd", "metaimage", "dicom"]

EXTENSIONS: dict[str, Kind] = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".seg.nrrd": "nrrd",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
    ".mha": "metaimage",
    ".mhd": "metaimage",
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"), "picture"),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "dicom"),
}
_MODULES = {"nrrd": "itk", "metaimage": "itk"}


def split_name(path: Path) -> tuple[str, Kind | None]:
    """A file's name without its extension, and its kind. Other dots in the name are kept."""
    for extension, kind in EXTENSIONS.items():
        if path.name.lower().endswith(extension):
            return path.name[: -len(extension)], kind
    return path.name, None


def extension_of(path: Path) -> str:
    """Such as `.nii.gz`, as the name spells it; empty if it is none of ours."""
    return path.name.removeprefix(split_name(path)[0])


def kind_of(path: Path) -> Kind | None:
    """By extension, or by content for DICOM, which often has none."""
    if kind := split_name(path)[1]:
        return kind
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(132)
    # Old archives leave the preamble out, and begin with an element of group 2 or 8.
    bare = start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"
    return "dicom" if start[128:] == b"DICM" or (bare and not path.suffix[1:].isalpha()) else None


def handler(kind: Kind) -> Any:
    """The module with this kind's `read_grid`, `read_pixels`, `read_drawing` and `write`.

    It is imported on first use: the DICOM and ITK libraries take seconds to load.
    """
    return import_module(f".{_MODULES.get(kind, kind)}", __package__)


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn a library's failure into one sentence.

    The library's own words, and its warnings, are dropped: they can quote a patient's details.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError, ImportError):
        raise
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; check the path.") from None
    except PermissionError:
        raise InputError(f"{path} may not be read; ask for access to it.") from None
    except Exception:
        raise InputError(
            f"{path} cannot be read: it is damaged, cut short or not what its name says; "
            "copy or export it again."
        ) from None

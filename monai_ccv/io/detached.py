"""The text headers of NRRD and MetaImage, which may keep their voxels in another file."""

import re
from pathlib import Path

from ..errors import InputError


def header_fields(path: Path) -> dict[str, str]:
    """By lower-case name without spaces."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while "elementdatafile" not in fields and (line := file.readline(1 << 16).strip()):
            text = line.decode(errors="surrogateescape")
            if found := re.fullmatch(r"([\w ]+?)\s*(?:: |=)\s*(.*)", text):
                fields[found[1].lower().replace(" ", "")] = found[2]
    return fields


def companions(path: Path) -> tuple[Path, ...]:
    """The file that holds a header's voxels, if it is not the header itself."""
    if path.suffix.lower() not in (".mhd", ".nhdr"):
        return ()
    fields = header_fields(path)
    name = fields.get("elementdatafile") or fields.get("datafile") or "LOCAL"
    if name == "LOCAL":
        return ()
    if not (path.parent / name).is_file():
        raise InputError(
            f"{path} needs one file of voxels beside it, which is missing; "
            "copy both, or save the scan as .mha or .nrrd."
        )
    return (path.parent / name,)

"""The first steps that the commands and the bundle share."""

from collections.abc import Iterable
from pathlib import Path

from . import io
from .context.examples import Examples
from .errors import InputError


def find_queries(
    inputs: Iterable[str | Path],
    output: str | Path,
    *,
    examples: Examples | None = None,
    apart: Iterable[str | Path] = (),
    all_series: bool = False,
) -> io.Found:
    """The scans to work on.

    Args:
        inputs: files and folders.
        output: where results go. If that is inside an input, they are not taken for scans.
        examples: of a DICOM study, only the series like these are taken, unless `all_series`.
        apart: other folders to leave out where they lie inside an input, such as the examples'.
    """
    roots = [Path(root) for root in inputs]
    resolved = {root.resolve() for root in roots}
    if Path(output).resolve() in resolved:
        raise InputError(f"{output} holds the scans themselves; choose another --output.")
    folders = [Path(folder).resolve() for folder in (output, *apart)]
    inside = [
        folder
        for folder in folders
        if resolved & set(folder.parents) and not any(r.is_relative_to(folder) for r in resolved)
    ]
    found = io.find_cases(roots, like=examples, all_series=all_series, exclude=inside)
    if not found.cases:
        why = "" if not found.skipped else " ({}: {})".format(*found.skipped[0])
        raise InputError(
            f"{', '.join(map(str, roots))} holds no scan to work on{why}; "
            "give pictures, volumes or DICOM series."
        )
    return found

"""Folders of examples: ours, the Decathlon's, nnU-Net's and MONAI Label's."""

from dataclasses import dataclass
from pathlib import Path

from ..context.labels import Mark
from ..errors import InputError
from .case import Case
from .channels import stack_channels
from .discovery import find_cases
from .pairing import find_masks
from .tables import read_label_file

_LAYOUTS = ("images", "masks"), ("images", "labels"), ("imagestr", "labelstr")


@dataclass(frozen=True)
class ExampleFiles:
    """Scans with their mask files, in name order, and the classes that the folder lists.

    `ignore` is the value of voxels that were left unlabelled, where nnU-Net declares one.
    """

    pairs: tuple[tuple[Case, Path], ...]
    labels: tuple[Mark, ...] = ()
    ignore: int | None = None


def find_examples(folder: str | Path) -> ExampleFiles:
    """Pair the scans and masks of a folder in any known layout. No pixels are read."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give one that holds images/ and masks/.")
    inside = {path.name.lower(): path for path in folder.iterdir()}
    if (final := folder / "labels" / "final").is_dir():
        # A MONAI Label datastore, where most scans still wait for their label.
        cases = find_cases(folder, exclude=[final.parent]).cases
        masks = find_masks(cases, final)
        pairs = [(case, masks[case.name]) for case in cases if case.name in masks]
    elif layout := next((names for names in _LAYOUTS if set(names) <= set(inside)), None):
        pairs = _pair_all(inside[layout[0]], inside[layout[1]])
    else:
        raise InputError(
            f"{folder} lacks images/ or masks/; put each scan in images/, and its mask under "
            "the same name in masks/."
        )
    if not pairs:
        raise InputError(f"{folder} holds no examples; add a scan and its mask.")

    table = inside.get("labels.json") or inside.get("dataset.json")
    marks = read_label_file(table) if table else ()
    ignore = next((mark.value for mark in marks if mark.name == "ignore"), None)
    return ExampleFiles(tuple(pairs), tuple(m for m in marks if m.value != ignore), ignore)


def _pair_all(images: Path, folder: Path) -> list[tuple[Case, Path]]:
    cases = list(find_cases(images).cases)
    masks = find_masks(cases, folder)
    if not masks:  # perhaps nnU-Net's names without its dataset.json
        count = len({case.name[-4:] for case in cases})
        stacked = stack_channels(cases, lambda _: count)
        if masks := find_masks(stacked, folder):
            cases = stacked
    series = [case for case in cases if case.kind == "dicom" and case.name not in masks]
    if series:  # A PACS exports a SEG beside its series.
        masks |= find_masks(series, images, by_reference=True)

    def study(case: Case) -> tuple[str, str] | None:
        entry = case.files[0].relative_to(images).parts[0]
        return (entry, case.traits.study) if case.traits else None

    # The other series of a study need no mask of their own.
    outlined = {study(case) for case in cases if case.name in masks} - {None}
    for case in cases:
        if case.name not in masks and study(case) not in outlined:
            raise InputError(
                case.problem
                or f"{case.source} has no mask; add {folder / case.name} with a mask's extension, "
                "or take the scan out."
            )
    return [(case, masks[case.name]) for case in cases if case.name in masks]

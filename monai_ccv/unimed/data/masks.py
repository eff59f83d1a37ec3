"""Folders with masks. Unlike examples, some scans may have none, and every mask may be empty."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ... import io
from ...context.examples import Examples
from ...context.labels import LabelTable, merge_labels
from ...errors import InputError
from ...io.tables import read_label_file
from .scans import Scan, ScanSet


def read_masked(folder: Path, name: str, sparse: bool, others: Sequence[ScanSet]) -> ScanSet:
    """`others` are the sets before this one, whose classes a folder of empty masks may share."""
    images, masks, table = folder / "images", folder / "masks", folder / "labels.json"
    cases = io.find_cases(images).cases if images.is_dir() and masks.is_dir() else ()
    found = io.find_masks(cases, masks) if cases else {}
    pairs = [(case, found[case.name]) for case in cases if case.name in found]
    rest = tuple(Scan(case) for case in cases if case.name not in found)
    marks = read_label_file(table) if pairs and table.is_file() else ()

    if pairs and not any(io.read_drawing(mask, case=case).layers.any() for case, mask in pairs):
        labels = merge_labels({"": marks}, marks) if marks else _shared_labels(folder, others)
        absent = frozenset(label.name for label in labels)
        healthy = (Scan(case, outlined=absent, boxed=absent) for case, _ in pairs)
        return ScanSet(name, (*healthy, *rest), labels)
    if pairs and any(scan.case.kind != "dicom" for scan in rest):
        outlined = ScanSet.of(Examples.from_pairs(pairs, labels=marks, sparse=sparse), name)
    else:
        outlined = ScanSet.of(Examples.from_folder(folder, sparse), name)
    names = {scan.name for scan in outlined.scans}
    rest = tuple(scan for scan in rest if pairs and scan.name not in names)
    return replace(outlined, scans=outlined.scans + rest)


def _shared_labels(folder: Path, others: Sequence[ScanSet]) -> LabelTable:
    tables = {frozenset(c.name for c in one.labels): one.labels for one in others if one.labels}
    if len(tables) != 1:
        raise InputError(
            f"Every mask in {folder} is empty, so it is unclear what is absent; "
            "name those classes in its labels.json."
        )
    return tables.popitem()[1]

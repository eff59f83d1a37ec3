"""The public sets as UniMed's benchmarks read them, with their classes named."""

from dataclasses import replace
from pathlib import Path

from monai_ccv import io
from monai_ccv.context.examples import Examples
from monai_ccv.context.labels import Label
from monai_ccv.unimed.data.names import Names
from monai_ccv.unimed.data.scans import Scan, ScanSet
from monai_ccv.unimed.data.tables import read_table

CLASSES = {
    "kvasir": {255: "polyp"},
    "neopolyp": {255: "polyp"},
    "breast_us": {255: "lesion"},
    "blood_cells": {1: "cytoplasm", 2: "nucleus"},
}


def labelled(data: Path, task: str, split: str, count: int | None = None) -> ScanSet:
    """The first `count` scans of a split, and those of its `absent_` twin if it has one."""
    folders = [data / task / name for name in (split, f"absent_{split}")]
    pairs = [pair for f in folders if f.is_dir() for pair in io.find_examples(f).pairs[:count]]
    labels = [Label(value, name) for value, name in CLASSES[task].items()]
    found = ScanSet.of(Examples.from_pairs(pairs, labels=labels), task)
    table = folders[0] / "classes.csv"
    if not table.exists():
        return found
    rows = read_table(table, Names(io.find_cases(folders[0] / "images").cases))
    scans = (replace(s, tag=rows[s.name].tag) if s.name in rows else s for s in found.scans)
    return replace(found, scans=tuple(scans))


def unlabelled(data: Path, task: str, skip: int) -> ScanSet:
    """The pool after its first `skip` scans, without their masks."""
    cases = io.find_cases(data / task / "pool" / "images").cases[skip:]
    return ScanSet("unlabelled", tuple(map(Scan, cases)))

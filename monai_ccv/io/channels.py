"""Scans with several channels: nnU-Net's `_0000` files, and the Decathlon's fourth axis."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from .case import Case
from .tables import read_json


def declared_channels(folder: Path) -> int | None:
    """How many channels the data set that holds `imagesTr` or `imagesTs` says its scans have."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    if not folder.name.startswith("images") or not (folder.parent / "dataset.json").is_file():
        return None
    dataset = read_json(folder.parent / "dataset.json")
    names = isinstance(dataset, dict) and (dataset.get("channel_names") or dataset.get("modality"))
    if not isinstance(names, dict | list):
        return None
    return len(names) if len(names) > 1 or "channel_names" in dataset else None


def stack_channels(cases: Iterable[Case], channels_in: Callable[[Path], int | None]) -> list[Case]:
    """Join `NAME_0000`, `NAME_0001` into the case `NAME`, in folders where channels are expected.

    Elsewhere such names are as likely to count patients or video frames.
    """
    channels_in = cache(channels_in)
    kept, groups = [], defaultdict[tuple[Path, str], list[Case]](list)
    for case in cases:
        folder = case.files[0].parent
        count = None if case.kind == "dicom" else channels_in(folder)
        if count and re.search(r"._\d{4}$", case.name):
            groups[folder, case.name[:-5]].append(replace(case, channels=count))
        else:
            kept.append(replace(case, channels=count))
    for (_, name), group in groups.items():
        group.sort(key=lambda case: case.name)
        numbers, count = [int(case.name[-4:]) for case in group], group[0].channels or 1
        if numbers[-1] >= count or len(set(numbers)) < len(numbers):
            kept += group
            continue
        problem = next((case.problem for case in group if case.problem), None)
        colour = group[0].kind == "picture" and numbers == [0] and count == 3  # R, G, B in one file
        if not colour and (missing := sorted(set(range(count)) - set(numbers))):
            problem = f"{group[0].source} lacks its channel {name}_{missing[0]:04}; add that file."
        files = tuple(case.files[0] for case in group)
        others = tuple(path for case in group for path in case.companions)
        kept.append(replace(group[0], name=name, files=files, companions=others, problem=problem))
    return kept

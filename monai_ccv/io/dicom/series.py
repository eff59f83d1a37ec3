"""Sorting a heap of DICOM files into scans."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...errors import InputError
from ..case import Case, fingerprint
from ..formats import reading
from ..names import name_under
from ..traits import SeriesTraits
from . import headers
from .acquisition import is_scout, traits_of

_NOT_SCANS = {
    "SEG": "a SEG mask, not a scan",
    "RTSTRUCT": "an RTSTRUCT mask, not a scan",
    "RTDOSE": "a dose grid, not a scan",
    "SR": "a report, not a scan",
}
_CAPTURE = "a dose report or screen capture"
_PROJECTIONS = "CR", "DX", "MG", "US", "XA", "RF"


@dataclass(frozen=True, eq=False)
class _Image:
    """What sorting needs of a header. Whole headers of a large export would not fit in memory."""

    path: Path
    series: str
    instance: str
    number: int | None
    size: tuple[int, int]
    traits: SeriesTraits
    capture: bool
    """A picture made from a CT, MR or PET scan, rather than one of its slices."""
    axes: np.ndarray
    position: tuple[float, ...] | None
    """None unless the file is one slice of a stack."""


def find_series(paths: list[Path], root: Path | None) -> tuple[list[Case], list[tuple[Path, str]]]:
    """The scans among some DICOM files, named by their place under `root`; and the rest."""
    cases, skipped, damaged = [], [], {}
    groups = defaultdict[tuple[Path, str], list[_Image]](list)
    for path in paths:
        try:
            with reading(path):
                dataset = headers.read_dataset(path)
                if reason := _reason_to_skip(dataset):
                    skipped.append((path, reason))
                else:
                    image = _summary(dataset, path)
                    groups[path.parent, image.series].append(image)
        except InputError as error:
            damaged[path] = str(error)

    scans: list[list[_Image]] = []
    scanned = {one.traits.study for images in groups.values() for one in images if not one.capture}
    for images in _joined(groups.values(), root):
        if images[0].traits.study in scanned and all(one.capture for one in images):
            skipped += [(one.path, _CAPTURE) for one in images]
            continue
        stacks = _parallel_stacks(_distinct([one for one in images if one.position], skipped))
        others = [[one] for one in images if not one.position]
        if stacks and max(map(len, stacks)) > 2:
            # A reformatted series often opens with a picture of where its slices lie.
            odd = [stack[0] for stack in stacks + others if len(stack) == 1]
            skipped += [(one.path, "not one of its series' parallel slices") for one in odd]
            stacks, others = [stack for stack in stacks if len(stack) > 1], []
        scans += stacks + others

    homes = [_home(scan) for scan in scans]
    sharing = Counter(homes)
    for scan, home in zip(scans, homes, strict=True):
        name = name_under(root, home, folder=True)
        if len(scan) == 1:
            name = name_under(root, scan[0].path)
        elif sharing[home] > 1 and scan[0].number is not None:
            name = f"{name}_{scan[0].number}"
        lost = [path for path in damaged if len(scan) > 1 and _may_be_slice_of(path, scan)]
        problems = [damaged.pop(path) for path in lost]
        files = (*(one.path for one in scan), *lost)
        cases.append(
            Case(name, files, "dicom", traits=scan[0].traits, problem=min(problems, default=None))
        )
    for path, problem in damaged.items():
        cases.append(Case(name_under(root, path), (path,), "dicom", problem=problem))
    return cases, skipped


def masks_referring(cases: Iterable[Case], paths: Iterable[Path]) -> dict[str, list[Path]]:
    """By case name, the SEG and RTSTRUCT files among `paths` that were drawn on it."""
    references = {}
    for path in paths:
        with reading(path):
            dataset = headers.read_dataset(path)
            if dataset.get("Modality") in ("SEG", "RTSTRUCT"):
                references[path] = headers.referenced_uids(dataset)
    found = {}
    for case in cases:
        if references and not case.problem:
            with reading(case.source):
                keyword = "SeriesInstanceUID" if len(case.files) > 1 else "SOPInstanceUID"
                uid = headers.read_dataset(case.files[0]).get(keyword)
            found[case.name] = [path for path, uids in references.items() if uid in uids]
    return found


def _home(images: list[_Image]) -> Path:
    return Path(os.path.commonpath([one.path.parent for one in images]))


def _may_be_slice_of(path: Path, scan: list[_Image]) -> bool:
    """Whether what is left of a damaged file fits a series, which would then be incomplete."""
    if path.parent not in {one.path.parent for one in scan}:
        return False
    try:
        with reading(path):
            rest, whole = headers.read_dataset(path), headers.read_dataset(scan[0].path)
            meta, series = rest.file_meta, rest.get("SeriesInstanceUID") or ""
            return (
                meta.MediaStorageSOPClassUID == whole.SOPClassUID
                and meta.MediaStorageSOPInstanceUID not in {one.instance for one in scan}
                and whole.SeriesInstanceUID.startswith(series)
            )
    except InputError:
        return False


def _reason_to_skip(dataset: Dataset) -> str | None:
    if dataset.get("Modality") in _NOT_SCANS:
        return _NOT_SCANS[dataset.Modality]
    if "Rows" not in dataset:
        if not _storage(dataset) or "Image Storage" in _storage(dataset):
            raise EOFError  # an image whose header breaks off
        return "DICOM without an image"
    if is_scout(dataset):
        return "a scout"
    dose = "dose" in str(dataset.get("SeriesDescription")).lower()
    saved_screen = {"SCREEN SAVE", "DOSE_INFO"} & set(dataset.get("ImageType") or ())
    if headers.position(dataset) is None and (
        saved_screen or (dose and "Capture" in _storage(dataset))
    ):
        return _CAPTURE
    return None


def _storage(dataset: Dataset) -> str:
    uid = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    return str(uid.name) if uid else ""


def _summary(dataset: Dataset, path: Path) -> _Image:
    axes, position = headers.orientation(dataset), headers.position(dataset)
    alone = headers.frame_count(dataset) > 1 or dataset.get("Modality") in _PROJECTIONS
    number, series = dataset.get("SeriesNumber"), dataset.get("SeriesInstanceUID") or path.parent
    return _Image(
        path,
        f"{dataset.get('StudyInstanceUID')} {series} {number}",
        str(dataset.get("SOPInstanceUID")),
        int(number) if isinstance(number, int) else None,
        (dataset.Rows, dataset.Columns),
        traits_of(dataset),
        position is None
        and dataset.get("Modality") in ("CT", "MR", "PT")
        and "Secondary Capture" in _storage(dataset),
        np.zeros((2, 3)) if axes is None else axes,
        None if alone or axes is None or position is None else tuple(position),
    )


def _joined(groups: Iterable[list[_Image]], root: Path | None) -> list[list[_Image]]:
    """Reunite a series that is spread over folders.

    Copies of one series stay apart, and so do stacks in the input's own top folders: the user
    made those cases.
    """
    by_series = defaultdict(list)
    for group in groups:
        by_series[group[0].series].append(group)
    joined = []
    for parts in by_series.values():
        positions = [one.position for part in parts for one in part]
        spread = None not in positions and len(set(positions)) == len(positions)
        if _home([part[0] for part in parts]) == root:
            spread = spread and min(map(len, parts)) == 1
        joined += [[one for part in parts for one in part]] if spread else parts
    return joined


def _distinct(images: list[_Image], skipped: list[tuple[Path, str]]) -> list[_Image]:
    """Without the files that an export wrote twice."""
    kept, first = [], dict[object, _Image]()
    for image in images:
        twin = first.setdefault((image.instance, image.position), image)
        if twin is not image and fingerprint([twin.path]) == fingerprint([image.path]):
            skipped.append((image.path, f"a copy of {twin.path.name}"))
        else:
            kept.append(image)
    return kept


def _parallel_stacks(images: list[_Image]) -> list[list[_Image]]:
    stacks: list[list[_Image]] = []
    for image in images:
        for stack in stacks:
            if stack[0].size == image.size and np.allclose(stack[0].axes, image.axes, atol=2e-3):
                stack.append(image)
                break
        else:
            stacks.append([image])
    return stacks

"""Reading a folder, whichever kinds of label it holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ... import io
from ...context.examples import Examples
from ...errors import InputError
from ..vocabulary import plain
from . import coco
from .masks import read_masked
from .names import Names
from .results import holds_results, read_results
from .scans import Scan, ScanSet
from .split import video_of
from .tables import read_table

Source = str | Path | Examples | ScanSet
_MASK_FOLDERS = {"masks", "labels", "labelstr"}
_NOT_CLASSES = {
    "train",
    "training",
    "val",
    "valid",
    "validation",
    "test",
    "images",
    "imagestr",
    *_MASK_FOLDERS,
}


def read_sets(sources: Source | Sequence[Source], sparse: bool = False) -> list[ScanSet]:
    """One set for each folder, with names that differ."""
    sets: list[ScanSet] = []
    for source in _listed(sources):
        if isinstance(source, Examples):
            source = ScanSet.of(source)
        one = source if isinstance(source, ScanSet) else read_folder(Path(source), sparse, sets)
        repeats = sum(other.name.partition(" #")[0] == one.name for other in sets)
        sets.append(replace(one, name=f"{one.name} #{repeats + 1}") if repeats else one)
    return sets


def read_unlabelled(folders: str | Path | Sequence[str | Path]) -> list[ScanSet]:
    """Every scan in each folder. Of one with `images/`, only those."""
    return [
        _grouped(ScanSet(_name(folder), tuple(map(Scan, _cases(folder)))))
        for folder in map(Path, _listed(folders))
    ]


def read_folder(folder: Path, sparse: bool = False, others: Sequence[ScanSet] = ()) -> ScanSet:
    """Masks, COCO files and a class table may all be there; else subfolders are classes."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that holds scans and labels.")
    if holds_results(folder):
        examples, note = read_results(folder)
        return _grouped(replace(ScanSet.of(examples, _name(folder)), notes=(note,)))
    files = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    if any(path.is_dir() and path.name.lower() in _MASK_FOLDERS for path in files):
        found = read_masked(folder, _name(folder), sparse, others)
    else:
        found = ScanSet(_name(folder), tuple(map(Scan, _cases(folder))))

    for path in (*files, *sorted(folder.glob("annotations/*.json"))):
        if path.suffix.lower() == ".json" and (content := coco.parse(path)):
            found = _with_objects(found, content, path)
    tables = [path for path in files if path.suffix.lower() in (".csv", ".tsv")]
    named = [path for path in tables if path.stem.lower() == "classes"]
    if named or (len(tables) == 1 and not found.labels):
        found = _with_table(found, (named or tables)[0])
    elif tables:
        note = f"{tables[0].name} is not used; a class table is called classes.csv."
        found = replace(found, notes=(*found.notes, note))
    if not any(scan.is_labelled for scan in found.scans):
        found = _with_folder_classes(found, folder)
    labelled = tuple(scan for scan in found.scans if scan.is_labelled)
    if spare := len(found.scans) - len(labelled):
        note = f"Left out {spare} with no label; give the folder as --unlabelled too to use them."
        found = replace(found, scans=labelled, notes=(*found.notes, note))
    return _grouped(found)


def _listed(items: object) -> Iterable[Any]:
    return items if isinstance(items, list | tuple) else [items]


def _name(folder: Path) -> str:
    return "/".join(folder.resolve().parts[1:][-2:])


def _cases(folder: Path) -> tuple[io.Case, ...]:
    home = folder / "images" if (folder / "images").is_dir() else folder
    cases = io.find_cases(home).cases
    if not cases:
        raise InputError(f"{home} holds no scans; give pictures, volumes or DICOM series.")
    return cases


def _with_objects(found: ScanSet, content: dict, path: Path) -> ScanSet:
    """Add a COCO file. Where a mask already tells of a class, the mask is used."""
    listings, labels = coco.read_coco(content, path, {s.name: s.case for s in found.scans})
    known = {plain(label.name): label.name for label in found.labels}
    spelled = {label.name: known.get(plain(label.name), label.name) for label in labels}
    scans = []
    for scan in found.scans:
        if listing := listings.get(scan.name):
            new = {name: own for name, own in spelled.items() if own not in scan.boxed}
            things = [replace(t, name=new[t.name]) for t in listing.things if t.name in new]
            scan = replace(
                scan,
                listed=(*scan.listed, *things),
                boxed=scan.boxed | {*new.values()},
                outlined=scan.outlined | {new[name] for name in listing.outlined if name in new},
                group=listing.video or scan.group,
                listing=scan.listing + listing.fingerprint,
            )
        scans.append(scan)
    added = tuple(label for label in labels if plain(label.name) not in known)
    return replace(found, scans=tuple(scans), labels=found.labels + added)


def _with_table(found: ScanSet, path: Path) -> ScanSet:
    rows = read_table(path, Names(scan.case for scan in found.scans))
    if not any(row.tag for row in rows.values()):
        raise InputError(f"{path} gives no scan a class; fill it in or remove it.")
    scans = (
        replace(scan, tag=row.tag, group=row.group or scan.group)
        if (row := rows.get(scan.name))
        else scan
        for scan in found.scans
    )
    return replace(found, scans=tuple(scans))


def _with_folder_classes(found: ScanSet, folder: Path) -> ScanSet:
    paths = [PurePosixPath(scan.name).parts for scan in found.scans]
    for parts in paths:
        if inner := [part for part in parts[:-1] if part.lower() in _NOT_CLASSES]:
            part = folder / parts[0]
            raise InputError(
                f"{folder} holds {inner[0]}/, which is no class; give a folder such as {part}."
            )
    sizes = Counter(parts[0] for parts in paths if len(parts) > 1)
    # One scan to a folder is a tree of patients.
    if len(sizes) < 2 or sizes.total() < 2 * len(sizes):
        raise InputError(
            f"{folder} holds no labels; add masks/, a COCO file, classes.csv or a folder for each "
            "class, or give it as --unlabelled."
        )
    scans = (
        replace(scan, tag=parts[0]) if len(parts) > 1 else scan
        for scan, parts in zip(found.scans, paths, strict=True)
    )
    return replace(found, scans=tuple(scans))


def _grouped(found: ScanSet) -> ScanSet:
    """Give each frame its video, from its path unless a table or a COCO file says."""

    def group(scan: Scan) -> str | None:
        return scan.group or video_of(scan.name.removeprefix(f"{scan.tag}/"))

    return replace(found, scans=tuple(replace(scan, group=group(scan)) for scan in found.scans))

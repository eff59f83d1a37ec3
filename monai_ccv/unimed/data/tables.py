"""classes.csv: a class for each scan."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...io.limits import MAX_TABLE_BYTES, check_file
from ..vocabulary import plain
from .names import Names

_COLUMNS = {
    "scan": (
        "image",
        "case",
        "file",
        "filename",
        "file name",
        "image id",
        "path",
        "scan",
        "name",
        "id",
    ),
    "class": ("class", "class name", "label", "category", "diagnosis"),
    "group": ("group", "patient", "patient id", "video", "video id"),
}
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "-", "–", "?")


@dataclass(frozen=True)
class Row:
    tag: str | None
    group: str | None


def _read_text(path: Path) -> str:
    check_file(path, MAX_TABLE_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8.") from None


def read_table(path: Path, names: Names) -> dict[str, Row]:
    """By case name. Cells are text: `007` stays `007`. A blank class is unknown."""
    rows: dict[str, Row] = {}
    spelling: dict[str, str] = {}
    for line, cells in _lines(path):
        if not cells["scan"]:
            continue
        case, tag = names.find(cells["scan"], f"Line {line} of {path}"), cells["class"]
        tag = re.sub(r"^(-?\d+)\.0$", r"\1", tag)  # as pandas writes a column with blanks
        row = Row(
            None if tag.lower() in _BLANK else spelling.setdefault(plain(tag), tag),
            cells.get("group") or None,
        )
        if rows.setdefault(case, row).tag != row.tag:
            raise InputError(f"Line {line} of {path} gives {case} a second class; keep one.")
    return rows


def _lines(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header. The delimiter is the one by which a header can be found."""
    lines = _read_text(path).splitlines(keepends=True)
    for delimiter in ",;\t|":
        reader, places = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), {}
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(
                f"Line {reader.line_num} of {path} is no CSV; export it again."
            ) from error
        for line, row in rows:
            found = _header(row)
            if found:
                places = found
            elif places:
                yield line, {key: row[i] if i < len(row) else "" for key, i in places.items()}
        if places:
            return
    raise InputError(f"{path} has no header with the columns image and class; add one.")


def _header(row: list[str]) -> dict[str, int]:
    cells = [plain(cell) for cell in row]
    places = {
        key: cells.index(matches[0])
        for key, names in _COLUMNS.items()
        if (matches := [name for name in names if name in cells])
    }
    return places if {"scan", "class"} <= places.keys() else {}

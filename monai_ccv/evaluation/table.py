"""results.csv: a row per case and class."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .records import Record, Status

COLUMNS = (
    *("case", "class", "name", "size", "unit"),
    *("estimated_dice", "estimated_dice_low", "cycle_score", "review", "status", "reason", "mask"),
)
# Where a spreadsheet may start a formula. In many countries it also splits cells at semicolons.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def write_table(records: Sequence[Record], path: Path) -> None:
    rows = [row for record in records for row in _rows(record)]
    columns = dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)])
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, columns))
        writer.writerows([cell(row.get(column)) for column in columns] for row in rows)


def cell(value: Any) -> Any:
    """A value as the table holds it: numbers are rounded, and text never becomes a formula."""
    if isinstance(value, float):
        return round(value, 4) if abs(value) >= 0.1 else float(f"{value:.4g}")
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def _rows(record: Record) -> Iterator[dict[str, Any]]:
    def verdict(*reasons: str) -> dict[str, str]:
        reason = " ".join(filter(None, [record.message, *reasons]))
        return {"review": "yes" if reason else "no", "reason": reason}

    case = {"case": record.case, "status": record.status, "mask": record.mask, **record.columns}
    if not record.rows:
        yield case | verdict() | ({"review": ""} if record.status == Status.PENDING else {})
    for row in record.rows:
        yield {
            **case,
            "class": row.value,
            "name": row.name,
            "size": row.size,
            "unit": row.unit,
            "estimated_dice": row.estimated_dice,
            "estimated_dice_low": row.estimated_dice_low,
            "cycle_score": row.cycle_score,
            **verdict(*row.reasons),
            **row.columns,
        }

"""report.html: one file, with the doubtful cases first."""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from .previews import Preview
from .ranking import most_helpful
from .records import Record, Status, unpack

_MOST_FRAMES = 6000  # about 100 MB, which a browser still opens at ease
_SUGGESTIONS = 5
_GROUPS = {
    "failed": "Failed",
    "review": "To check",
    "fine": "Not flagged",
    "corrected": "Corrected",
    "pending": "Not done yet",
}


def write_report(
    records: Sequence[Record],
    previews: Callable[[str], Preview | None],
    skipped: Sequence[tuple[Path, str]],
    path: Path,
) -> None:
    """Write the page. Previews are read one at a time, so memory stays flat."""
    ordered = sorted(records, key=_doubt)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["dice"] = lambda value: "–" if value is None else f"{value:.2f}"
    environment.filters["size"] = lambda value: f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    script = (files(__package__) / "templates/report.js").read_text(encoding="utf-8")
    page = environment.get_template("report.html").stream(
        cards=_cards(ordered, previews),
        total=len(ordered),
        groups=_GROUPS,
        counts=Counter(map(group, ordered)),
        suggestions=[(ordered[index].case, index) for index in _suggest(ordered)],
        skipped=skipped,
        time=max((record.time for record in ordered), default=""),
        version=__version__,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    page.dump(str(path), encoding="utf-8", errors="backslashreplace")


def group(record: Record) -> str:
    """The part of the report that a case belongs to."""
    if record.status in (Status.FAILED, Status.PENDING):
        return record.status.value
    if record.review:
        return "review"
    return "corrected" if record.status == Status.CORRECTED else "fine"


def _doubt(record: Record) -> tuple[int, float, str]:
    return list(_GROUPS).index(group(record)), record.estimate or 0.0, record.case


def _suggest(records: Sequence[Record]) -> list[int]:
    """Indices of the cases to outline next. Corrected ones count as outlined."""
    current = [i for i, r in enumerate(records) if r.embedding and r.status == Status.DONE]
    if len(current) < 2:
        return []
    settings = records[current[0]].settings
    corrected = [r for r in records if r.status == Status.CORRECTED and r.settings == settings]
    chosen = most_helpful(
        [unpack(records[index].embedding) for index in current],
        [records[index].estimate for index in current],
        [sum(row.size or 0 for row in records[index].rows) for index in current],
        _SUGGESTIONS,
        [unpack(record.embedding) for record in corrected if record.embedding],
    )
    return [current[choice] for choice in chosen]


def _cards(
    records: Sequence[Record], previews: Callable[[str], Preview | None]
) -> Iterator[dict[str, object]]:
    """Each case with its frames. When they run short, the least doubtful keep only their best."""
    spare = _MOST_FRAMES - len(records)
    for record in records:
        preview = previews(record.case) if group(record) not in ("failed", "pending") else None
        frames = preview["frames"] if preview else []
        by_area = sorted(frames, key=lambda frame: frame["area"])
        best = None
        if frames:
            best = by_area[-1] if by_area[-1]["area"] else frames[len(frames) // 2]
            spare -= len(frames) - 1
            frames = frames if spare >= 0 else [best]
        reasons: dict[str, list[str]] = {}
        for row in record.rows:
            for reason in row.reasons:
                reasons.setdefault(reason, []).append(row.name)
        yield {
            "reasons": reasons,
            "record": record,
            "group": group(record),
            "frames": frames,
            "best": best,
            "slices": preview["slices"] if preview else 0,
        }

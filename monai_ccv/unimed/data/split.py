"""Holding out scans for validation: whole volumes and videos, and some of every class."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from scipy.cluster.hierarchy import DisjointSet

from .scans import Scan, ScanSet

_MOST = 1 / 3  # of any kind of scan
_FRAME = re.compile(r"(.+?)[\W_]*(?:frame|slice)[\W_]*\d+|(.*\d.*?)[\W_]+\d+", re.IGNORECASE)


def video_of(name: str) -> str | None:
    """What `clip/0001`, `clip_frame1` or `clip7_0001` share with the other frames."""
    path = PurePosixPath(name)
    if path.parent.name:
        return path.parent.as_posix()
    match = _FRAME.fullmatch(path.name)
    return (match[1] or match[2]) if match else None


def groups_of(scans: Iterable[Scan]) -> list[set[Scan]]:
    """Scans that share a group or their content, directly or through others."""
    joined = DisjointSet()
    for scan in scans:
        joined.add(scan)
        for link in (scan.content, *([("group", scan.group)] if scan.group else [])):
            joined.add(link)
            joined.merge(scan, link)
    return [{one for one in group if isinstance(one, Scan)} for group in joined.subsets()]


def hold_out(sets: Sequence[ScanSet], share: float, seed: int) -> set[Scan]:
    """About `share` of each kind of scan, by set and classes; none of a kind that is too rare.

    Groups are taken in the order of their hashes, so more data leaves most of a split as it was.
    """

    def order(group: set[Scan]) -> bytes:
        return hashlib.sha256(f"{seed}{min(scan.content for scan in group)}".encode()).digest()

    kinds = {
        scan: [(place, name) for name in (*scan.present, ("tag", scan.tag, bool(scan.present)))]
        for place, one in enumerate(sets)
        for scan in one.scans
        if scan.is_labelled
    }
    totals = Counter(kind for scan in kinds for kind in kinds[scan])
    held: set[Scan] = set()
    taken: Counter[object] = Counter()
    for group in sorted(groups_of(kinds), key=order):
        adds = Counter(kind for scan in group for kind in kinds[scan])
        wanted = any(taken[kind] < share * totals[kind] for kind in adds)
        if wanted and all(taken[k] + n <= max(_MOST, share) * totals[k] for k, n in adds.items()):
            held |= group
            taken += adds
    return held

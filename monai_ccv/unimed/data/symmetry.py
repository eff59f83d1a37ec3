"""Whether a set's pictures may be mirrored, judged from the set itself."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..vocabulary import plain
from .store import Entry

_SIDES = re.compile(r"\b(left|right|lt|rt|l|r|od|os)\b")
_ENDS = re.compile(r"\b(upper|lower|top|bottom|superior|inferior|anterior|posterior)\b")


def mirrors_of(entries: Sequence[Entry]) -> tuple[bool, bool]:
    """Whether left may be swapped with right, and top with bottom.

    Volumes are hung in patient space, where neither may. Nor may pictures along an axis that a
    class names, or on which a class keeps to one half, as a left lung does.
    """
    if any(entry.is_slice for entry in entries):
        return False, False
    offsets = defaultdict(list)
    for entry in entries:
        for thing in entry.things:
            offsets[thing.name].append(np.add(thing.box[:2], thing.box[2:]) / 2 - 0.5)
    sided = np.zeros(2, bool)
    for centres in offsets.values():
        sided |= np.abs(np.mean(centres, 0)) > np.maximum(np.std(centres, 0), 0.05)
    names = " ".join(map(plain, {*offsets, *(entry.tag or "" for entry in entries)}))
    return not (sided[0] or _SIDES.search(names)), not (sided[1] or _ENDS.search(names))

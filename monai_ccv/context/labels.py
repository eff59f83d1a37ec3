"""The label table: what each mask value is called, and its colour."""

import colorsys
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from ..errors import InputError

Colour = tuple[int, int, int]

JPEG_DRIFT = 12
"""How far lossy compression may move a flat grey level or colour."""
_BINARY = {1, 255, 65535}
"""The ways in which a mask of one class says that a pixel is inside."""


@dataclass(frozen=True)
class Label:
    """One class. `value` is what its voxels hold in the user's masks, and is never 0.

    `painted` says that the user's masks are pictures which show the class in this colour.
    """

    value: int
    name: str
    colour: Colour = (64, 255, 64)
    painted: bool = False


LabelTable = tuple[Label, ...]
"""Every class of a task, by rising value. Axis K of masks and scores follows this order."""


@dataclass(frozen=True)
class Mark:
    """A class as one file tells of it: by name if it has one, else by paint, else by value.

    Args:
        painted: the file is a picture that shows the class in `colour`.
        numbered: whether `value` is the user's. An RGB picture has colours but no numbers.
        rough: the value or colour went through lossy compression.
        empty: the file names the class, but holds none of it.
    """

    value: int
    name: str | None = None
    colour: Colour | None = None
    painted: bool = False
    numbered: bool = True
    rough: bool = False
    empty: bool = False

    def __post_init__(self) -> None:
        # Exports leave padding, terminal codes and odd spaces in names.
        plain = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f]", "", self.name or "")
        object.__setattr__(self, "name", " ".join(plain.split()) or None)


def as_marks(labels: Sequence[Label | Mark] | None) -> list[Mark]:
    return [Mark(one.value, one.name, one.colour, one.painted) for one in labels or ()]


def name_key(name: str) -> str:
    """`Left_Lung` and `left lung` are one class."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(plain.replace("_", " ").replace("\0", " ").split())


def merge_labels(files: Mapping[str, Sequence[Mark]], listed: Sequence[Mark] = ()) -> LabelTable:
    """One table for the classes drawn in several mask files, keyed by what to call each file.

    `listed` is the user's own table, such as `labels.json`. It gives names and colours, and
    picks among the regions of files that name theirs.
    """
    given = table = {mark.value: mark for mark in listed}
    drawn = {file: [mark for mark in marks if not mark.empty] for file, marks in files.items()}
    one_each = all(len(marks) <= 1 for marks in drawn.values())
    plain = Counter(mark.value for marks in drawn.values() for mark in marks if _is_plain(mark))
    spellings = plain and set(plain) <= _BINARY and len(_BINARY & set(given)) < 2
    if one_each and spellings:
        plain = Counter([max(plain, key=lambda value: (plain[value], value == 255))])
        if len(given) == 1 and set(given) <= _BINARY:
            table = dict.fromkeys(plain, listed[0])
    table, used = {value: Mark(value) for value in plain} | table, set(plain)

    picks = any(mark.name and _find(mark, given) for marks in files.values() for mark in marks)
    told = [(mark, file) for file, marks in drawn.items() for mark in marks if not _is_plain(mark)]
    for mark, file in sorted(told, key=lambda pair: _turn(pair[0])):
        value = _find(mark, table)
        if value is None and mark.name and picks:
            continue
        value = value or _place(mark, table, given, one_each=one_each, file=file)
        known = table.get(value, Mark(value))
        colour = mark.colour if mark.painted and not known.painted else known.colour or mark.colour
        table[value] = Mark(value, known.name or mark.name, colour, known.painted or mark.painted)
        used.add(value)
    return tuple(
        Label(
            value,
            table[value].name or f"class {value}",
            table[value].colour or default_colour(index),
            table[value].painted,
        )
        for index, value in enumerate(sorted(used))
    )


def match_labels(marks: Sequence[Mark], labels: LabelTable, file: str) -> dict[int, int]:
    """Each of a file's values to the table's. A named region that the table lacks is left out."""
    table = {mark.value: mark for mark in as_marks(labels)}
    found = {mark.value: value for mark in marks if (value := _find(mark, table))}
    by_name = any(mark.name and mark.value in found for mark in marks)
    drawn = [mark for mark in marks if not mark.empty]
    for mark in drawn:
        if mark.value in found or (mark.name and by_name):
            continue
        if _shares_number(mark, table.get(mark.value)):
            found[mark.value] = mark.value
        elif len(drawn) == len(labels) == 1 and (not _is_plain(mark) or mark.value in _BINARY):
            found[mark.value] = labels[0].value
        elif not mark.name:
            what = f"the colour {mark.colour}" if mark.painted else f"the value {mark.value}"
            known = ", ".join(str(label.value) for label in labels)
            raise InputError(
                f"{file} holds {what}, which is none of the classes ({known}); "
                "relabel it to match the examples."
            )
    if drawn and not found:
        known = ", ".join(label.name for label in labels)
        raise InputError(
            f"{file} names none of the classes ({known}); rename its regions to match."
        )
    return found


def undeclared_labels(
    marks: Sequence[Mark], values: Mapping[int, int], labels: LabelTable
) -> frozenset[int]:
    """A file that names its classes says nothing of those that it leaves out."""
    if not values or not any(mark.name for mark in marks):
        return frozenset()
    return frozenset(label.value for label in labels) - set(values.values())


def _is_plain(mark: Mark) -> bool:
    return not (mark.name or mark.painted or mark.rough)


def _turn(mark: Mark) -> tuple[int, ...]:
    """Classes with numbers of their own claim them first; then colours, red before blue."""
    return (0,) if mark.numbered else (1, mark.rough, *(-part for part in mark.colour or ()))


def _find(mark: Mark, table: Mapping[int, Mark]) -> int | None:
    """The class of the same name or paint."""
    drift = JPEG_DRIFT if mark.rough else 0
    for value, known in table.items():
        if mark.name:
            mine, theirs = name_key(mark.name), name_key(known.name or "")
            cut = len(mark.name.encode(errors="replace")) > 60  # DICOM keeps 64 bytes of a name.
            same = mine == theirs or (cut and theirs.startswith(mine))
        elif mark.painted and mark.colour and known.colour:
            same = max(abs(a - b) for a, b in zip(mark.colour, known.colour, strict=True)) <= drift
            same = same and (known.painted or not mark.numbered)
        else:
            same = mark.rough and not mark.painted and abs(mark.value - value) <= drift
        if same:
            return value
    return None


def _shares_number(mark: Mark, known: Mark | None) -> bool:
    """Whether equal values make two classes one: not if names or paint tell them apart."""
    if known is None or not mark.numbered or (mark.painted and known.painted):
        return False
    stock = {name_key(f"{word} {mark.value}") for word in ("class", "segment", "label")}
    return any(name is None or name_key(name) in stock for name in (mark.name, known.name))


def _place(
    mark: Mark, table: Mapping[int, Mark], given: Mapping[int, Mark], *, one_each: bool, file: str
) -> int:
    """The value for a class that the table does not know by name or paint."""
    if one_each and len(table) == 1:
        [(value, only)] = table.items()
        unspoken = not only.painted if mark.painted else bool(given) or not only.name
        if unspoken and (mark.name or mark.painted or value == 1):
            return value
    if not mark.numbered:
        if any(not known.painted and not known.colour for known in table.values()):
            raise InputError(
                f"{file} shows a class in the colour {mark.colour}, which could be any of the "
                "numbered classes; give each class its colour in labels.json."
            )
    elif mark.value not in table:
        return mark.value
    else:
        # Between two files, even a stock name such as Segment_1 is a name.
        rivals = mark.name and table[mark.value].name and mark.value not in given
        if not rivals and _shares_number(mark, table[mark.value]):
            return mark.value
    return next(value for value in count(1) if value not in table)


def default_colour(index: int) -> Colour:
    # Green first, as tissue is red. Steps of the golden angle keep any number of hues apart.
    red, green, blue = colorsys.hsv_to_rgb((1 / 3 + index * 0.381966) % 1, 0.75, 1)
    return round(red * 255), round(green * 255), round(blue * 255)

"""The label table: what each mask value is called, and its colour."""

import colorsys
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from ..errors import InputError

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Label:
    """One class. `value` is what its voxels hold in the user's masks, and is never 0.

    `painted` says that the user's masks are pictures which show the class in this colour.
    """

    value: int
    name: str
    colour: Colour = (255, 64, 64)
    painted: bool = False


LabelTable = tuple[Label, ...]
"""Every class of a task, by rising value. Axis K of masks and scores follows this order."""


@dataclass(frozen=True)
class Mark:
    """A class as one file tells of it: by name if it has one, else by paint, else by value."""

    value: int
    name: str | None = None
    colour: Colour | None = None
    painted: bool = False


def default_name(value: int) -> str:
    return f"class {value}"


def name_key(name: str) -> str:
    """`Left_Lung` and `left lung` are one class."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return " ".join(plain.split())


def merge_labels(files: Mapping[str, Sequence[Mark]], listed: Sequence[Mark] = ()) -> LabelTable:
    """One table for the classes of several mask files, keyed by what to call each file.

    `listed` is the user's own table, such as `labels.json`. It gives names and colours, and
    picks among the regions of files that name theirs.
    """
    table = {mark.value: mark for mark in listed}
    used: set[int] = set()
    plain = [marks for marks in files.values() if marks and not any(map(_is_told, marks))]
    values = Counter(mark.value for marks in plain for mark in marks)
    if set(values) <= {1, 255} and all(len(marks) == 1 for marks in plain):
        if len(table) == 1 and values and set(table) <= {1, 255}:
            [only] = table.values()
            table = {(value := max(sorted(values)[::-1], key=values.__getitem__)): only}
            values = Counter([value])
        elif len(values) == 2 and not set(values) <= set(table):
            values = Counter([255 if values[255] >= values[1] else 1])
    for value in values:
        table.setdefault(value, Mark(value))
        used.add(value)

    one_class = all(len(marks) <= 1 for marks in files.values())
    for file, marks in files.items():
        if not any(map(_is_told, marks)):
            continue
        picked = any(_find(mark, {one.value: one for one in listed}) for mark in marks)
        for mark in marks:
            value = _find(mark, table)
            if value is None and mark.name and picked:
                continue
            if value is None:
                value = _place(mark, table, listed, one_class=one_class, file=file)
            known = table.get(value, Mark(value))
            colour = mark.colour if mark.painted else known.colour or mark.colour
            table[value] = Mark(
                value, known.name or mark.name, colour, known.painted or mark.painted
            )
            used.add(value)
    return tuple(
        Label(
            value,
            table[value].name or default_name(value),
            table[value].colour or _default_colour(index),
            table[value].painted,
        )
        for index, value in enumerate(sorted(used))
    )


def match_labels(marks: Sequence[Mark], labels: LabelTable, file: str) -> dict[int, int]:
    """Each of a file's values to the table's. A named region that the table lacks is left out."""
    table = {one.value: Mark(one.value, one.name, one.colour, one.painted) for one in labels}
    found = {mark.value: value for mark in marks if (value := _find(mark, table))}
    by_name = any(mark.name and mark.value in found for mark in marks)
    for mark in marks:
        if mark.value in found or (mark.name and by_name):
            continue
        alone = len(marks) == len(labels) == 1
        if mark.value in table and (alone or not (mark.painted and table[mark.value].painted)):
            if mark.name and not alone and not _may_rename(mark, table[mark.value]):
                continue
            found[mark.value] = mark.value
        elif alone and (_is_told(mark) or mark.value in (1, 255)):
            found[mark.value] = labels[0].value
        elif not mark.name:
            what = f"the colour {mark.colour}" if mark.painted else f"the value {mark.value}"
            known = ", ".join(str(label.value) for label in labels)
            raise InputError(
                f"{file} holds {what}, which is none of the classes ({known}); "
                "relabel it to match the examples."
            )
    if marks and not found:
        known = ", ".join(label.name for label in labels)
        raise InputError(
            f"{file} names none of the classes ({known}); rename its regions to match."
        )
    return found


def _is_told(mark: Mark) -> bool:
    return bool(mark.name) or mark.painted


def _may_rename(mark: Mark, known: Mark) -> bool:
    """Whether a shared number makes two classes one: only if either has no name of its own."""
    stock = {name_key(f"{word} {mark.value}") for word in ("class", "segment", "label")}
    return any(name is None or name_key(name) in stock for name in (mark.name, known.name))


def _find(mark: Mark, table: Mapping[int, Mark]) -> int | None:
    for value, known in table.items():
        if mark.name and known.name and name_key(mark.name) == name_key(known.name):
            return value
        if mark.painted and mark.colour == known.colour:
            return value
    return None


def _place(
    mark: Mark, table: Mapping[int, Mark], listed: Sequence[Mark], *, one_class: bool, file: str
) -> int:
    """The value for a named or painted class that the table does not know as such."""
    if one_class and len(table) == 1:
        [(value, only)] = table.items()
        if not only.painted and (listed or not (mark.name and only.name)):
            return value
    known = table.get(mark.value)
    if known is None:
        return mark.value
    if mark.painted and not known.painted:
        return mark.value
    if mark.name and (known.name is None or (known in listed and _may_rename(mark, known))):
        return mark.value
    return next(value for value in count(1) if value not in table)


def _default_colour(index: int) -> Colour:
    # Steps of the golden angle keep any number of hues apart.
    red, green, blue = colorsys.hsv_to_rgb(index * 0.381966 % 1, 0.75, 1)
    return round(red * 255), round(green * 255), round(blue * 255)

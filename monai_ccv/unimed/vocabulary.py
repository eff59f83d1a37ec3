"""The classes that a model knows, and how a user's text names them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..context.labels import Label, LabelTable, name_key
from ..errors import InputError

TASKS = ("classify", "detect", "segment")


def tasks_in(value: str | Sequence[str]) -> tuple[str, ...]:
    """The tasks in a list, or in text such as "detect,segment"."""
    listed = value if isinstance(value, list | tuple) else str(value).split(",")
    asked = {str(task).strip().lower() for task in listed}
    if not asked or asked - set(TASKS):
        raise InputError(f"The tasks cannot be {value}; choose among {', '.join(TASKS)}.")
    return tuple(task for task in TASKS if task in asked)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without what people vary freely: case, spacing, hyphens, quotes and brackets."""
    key = name_key(name)
    return re.sub(r"(?<=\w)[\-‐–](?=\w)", " ", key).strip(" .\"'“”‘’[]") or key


@dataclass(frozen=True)
class Concept:
    """One class, of objects or of whole pictures, or both.

    Args:
        tasks: those of `TASKS` for which it had labels.
        value: what its pixels hold in a mask, and its COCO id; 0 for a class of pictures.
        group: classes of pictures that share a group exclude each other.
    """

    name: str
    tasks: tuple[str, ...]
    value: int = 0
    colour: tuple[int, int, int] = (255, 64, 64)
    group: int | None = None

    @property
    def is_object(self) -> bool:
        return self.value > 0


class Vocabulary(tuple[Concept, ...]):
    """Every class of a model. Axis C of its outputs follows this order."""

    def find(self, name: str) -> int | None:
        """The place of the class with this name."""
        wanted = plain(name)
        return next((i for i, known in enumerate(self) if plain(known.name) == wanted), None)

    def parse(self, text: str | None) -> tuple[int, ...]:
        """The classes that "polyp" or "nucleus, cytoplasm" names; none for no text."""
        parts = re.split(r"([,;\n]| and )", text or "")
        named, start = set(), 0
        while start < len(parts):
            # Longest first, as a name may itself hold a comma or an "and".
            for end in range(len(parts), start, -2):
                if (place := self.find("".join(parts[start:end]))) is not None:
                    named.add(place)
                    break
            else:
                if parts[start].strip():
                    known = ", ".join(f'"{concept.name}"' for concept in self)
                    raise InputError(
                        f'The model has never learned "{parts[start].strip()}"; '
                        f"name one or more of {known}, or train it on that class."
                    )
            start = end + 1
        return tuple(sorted(named))

    def having(self, task: str, named: tuple[int, ...] = ()) -> list[int]:
        """Those of the named classes, or of all, that were trained for `task`."""
        return [i for i in named or range(len(self)) if task in self[i].tasks]

    def rivals(self, place: int, named: Sequence[int] = ()) -> list[int]:
        """The classes that a picture's class is chosen among: those of its group that are
        named, or the whole group if no other is."""
        group = [i for i in self.having("classify") if self[i].group == self[place].group]
        narrowed = [i for i in group if i in named]
        return narrowed if len(narrowed) > 1 else group

    def labels(self, named: tuple[int, ...] = ()) -> LabelTable:
        """The label table of the masks that these classes give."""
        outlined = sorted((self[i] for i in self.having("segment", named)), key=lambda c: c.value)
        return tuple(Label(c.value, c.name, c.colour) for c in outlined)

"""Finding the scan that a table or a COCO file means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ... import io
from ...errors import InputError
from ...io.formats import split_name
from ...io.names import path_key


class Names:
    """Matches a written path to a case by the longest ending that they share."""

    def __init__(self, cases: Iterable[io.Case]) -> None:
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        for case in cases:
            self._whole[path_key(case.name)].append(case.name)
            for ending in _endings(path_key(case.name)):
                self._endings[ending].append(case.name)

    def find(self, written: str, where: str) -> str:
        """The case's name. Folders before it, an extension and backslashes may be written."""
        path = written.replace("\\", "/")
        stem = path.removesuffix(Path(path).name) + split_name(Path(path))[0]
        for ending in (*_endings(path_key(path)), *_endings(path_key(stem))):
            matches = self._whole.get(ending) or self._endings.get(ending, [])
            if len(matches) == 1 or written in matches:
                return written if written in matches else matches[0]
            if matches:
                raise InputError(
                    f"{where} names {written}, which may be {matches[0]} or {matches[1]}; "
                    "write its folder too."
                )
        raise InputError(f"{where} names {written}, but there is no such scan; mend or remove it.")


def _endings(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))

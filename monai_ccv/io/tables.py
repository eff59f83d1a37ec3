"""The JSON files that name classes: `labels.json`, `dataset.json` and MONAI Label's datastore."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from PIL import ImageColor

from ..context.labels import Colour, Mark, name_key
from ..errors import InputError
from .formats import reading, split_name
from .limits import MAX_LABEL_VALUE, MAX_TABLE_BYTES, check_classes, check_file

_SHAPE = 'write it as {"1": {"name": "liver", "colour": "#aa3322"}}'
_VALUE_KEYS = ("value", "id", "index", "idx")
_COLOUR_KEYS = ("colour", "color", "rgb")


def read_json(path: Path) -> Any:
    """A JSON file's content. A key that is given twice is refused, since one would be lost."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise InputError(f"{path} gives {key!r} twice; keep one.")
        return dict(pairs)

    with reading(path):
        check_file(path, MAX_TABLE_BYTES)
        try:
            return json.loads(path.read_bytes(), object_pairs_hook=once_each)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path} is not valid JSON at line {error.lineno} ({error.msg}); correct it."
            ) from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not in UTF-8; save it with that encoding.") from None


def read_label_file(path: Path) -> tuple[Mark, ...]:
    """The classes in `labels.json` or `dataset.json`, by rising value, less the background."""
    content, of_data_set = read_json(path), path.name.lower() == "dataset.json"
    if isinstance(content, dict):
        keys = {key.strip().lower(): key for key in content}
        if not of_data_set and content.get("version", 1) not in (1, "1"):
            raise InputError(f"{path} is of a later version than 1; update monai-ccv.")
        if "labels" in keys:
            content = content[keys["labels"]]
        elif of_data_set:
            return ()
    if isinstance(content, dict):
        entries = [_entry(key, one, path) for key, one in content.items() if key != "version"]
    elif isinstance(content, list) and all(isinstance(one, dict) for one in content):
        entries = [_entry(None, one, path) for one in content]
    else:
        raise InputError(f"{path} is not a table of classes; {_SHAPE}.")
    marks = sorted((mark for mark in entries if mark and mark.value), key=lambda mark: mark.value)
    check_classes(len(marks), path)
    for keys_of in [mark.value for mark in marks], [name_key(m.name) for m in marks if m.name]:
        for key, count in Counter(keys_of).items():
            if count > 1:
                raise InputError(f"{path} lists {key!r} twice; give each class its own.")
    return tuple(marks)


def datastore_names(mask: Path, present: set[int]) -> dict[int, str]:
    """The names that MONAI Label recorded for `labels/TAG/CASE`, by voxel value."""
    store = mask.parent.parent.parent / "datastore_v2.json"
    if not (mask.parent.parent.name == "labels" and store.is_file()):
        return {}
    try:
        labels = read_json(store)["objects"][split_name(mask)[0]]["labels"]
        info = labels[mask.parent.name]["info"]
        segments = info.get("label_info") or info["params"]["label_info"]
        by_index = {int(segment["idx"]): segment["name"].strip() for segment in segments}
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        return {}
    return segment_names(by_index, present)


def segment_names(by_index: dict[int, str], present: set[int]) -> dict[int, str]:
    """A MONAI Label client's names by `idx`, as names by voxel value.

    3D Slicer's `idx` counts segments that it did not export, while the voxels count those that it
    did. Names are given only where the values `present` show which count was used.
    """
    by_index = {index: name for index, name in by_index.items() if index}
    by_rank = dict(enumerate((by_index[index] for index in sorted(by_index)), 1))
    fitting = [names for names in (by_index, by_rank) if present <= set(names)]
    agree = all(names[value] == fitting[0][value] for names in fitting for value in present)
    return fitting[0] if fitting and agree else {}


def _entry(key: str | None, entry: Any, path: Path) -> Mark | None:
    if isinstance(entry, list):  # an nnU-Net region: a union of values, which are the classes
        if len(entry) != 1:
            return None
        entry = entry[0]
    value: Any
    if isinstance(entry, dict):
        fields = {name.strip().lower(): content for name, content in entry.items()}
        value = next((fields[name] for name in _VALUE_KEYS if name in fields), key)
        name = fields.get("name", fields.get("label", key if value is not key else None))
        colour = next((fields[name] for name in _COLOUR_KEYS if name in fields), None)
        if name is None and colour is None:
            raise InputError(f"{path} gives the class {value!r} no name; {_SHAPE}.")
    elif isinstance(entry, str) and _number(key) is not None:
        value, name, colour = key, entry, None
    else:
        value, name, colour = entry, key, None
    number = _number(value)
    if number is None or not 0 <= number <= MAX_LABEL_VALUE:
        raise InputError(
            f"{path} gives a class the value {value!r}, not a whole number from 0 to "
            f"{MAX_LABEL_VALUE}; {_SHAPE}."
        )
    if isinstance(name, dict | list):
        raise InputError(f"{path} gives the class {number} a name that is not text; {_SHAPE}.")
    return Mark(number, None if name is None else str(name), _colour(colour, path))


def _number(value: Any) -> int | None:
    found = re.fullmatch(r"\s*([+-]?\d+)(\.0*)?\s*", str(value))
    return int(found[1]) if found else None


def _colour(colour: Any, path: Path) -> Colour | None:
    if colour is None or colour == "":
        return None
    try:
        parts = ImageColor.getrgb(colour.strip()) if isinstance(colour, str) else colour
        numbers = [float(part) for part in parts[:3]]
        fractions = max(numbers) <= 1 and any(isinstance(part, float) for part in parts[:3])
        red, green, blue = (round(number * (255 if fractions else 1)) for number in numbers)
        if min(red, green, blue) >= 0 and max(red, green, blue) <= 255:
            return red, green, blue
    except (TypeError, ValueError, KeyError, OverflowError):
        pass
    raise InputError(f'{path} has the colour {colour!r}; write "#aa3322" or [170, 51, 34].')

"""What a folder of scans and a DICOMweb archive share as MONAI Label datastores.

MONAI Label's own stores notice edits late or never, write in place, and read few formats.
"""

import json
import re
import shutil
import time
import zipfile
from abc import abstractmethod
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import platformdirs
from monailabel.interfaces.datastore import Datastore

from ... import io
from ...context.labels import LabelTable, Mark
from ...errors import InputError
from ...io.formats import extension_of, split_name
from ...io.names import name_under
from .files import digest, listing, viewable
from .submissions import Submission

FINAL = "final"
"""The tag of labels that a person has submitted. No other label is an example."""
NOTES_VERSION = 1

Info = dict[str, Any]


def is_url(studies: str) -> bool:
    return studies.startswith(("http://", "https://"))


def home_of(studies: str) -> Path:
    """The app's own folder for these studies: logs, trained models and copies of scans."""
    if is_url(studies):
        home = platformdirs.user_data_path("monai-ccv") / "archives" / digest(studies.rstrip("/"))
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    else:
        home = Path(studies).resolve() / ".monai-ccv"
        home.mkdir(exist_ok=True)
    return home


class Store(Datastore):
    """Cases by name, and their labels by tag. Every public method sees the present state.

    Attributes:
        classes: gives the examples' classes, with which a submitted label is matched.
    """

    def __init__(self, studies: str, tagged: Path | None, listed: tuple[Mark, ...]) -> None:
        self.studies, self.home, self._listed = studies, home_of(studies), listed
        self.tagged = tagged or self.home / "labels"
        self.classes: Callable[[], LabelTable] = tuple

    @abstractmethod
    def list_images(self) -> list[str]: ...

    @abstractmethod
    def case(self, name: str) -> io.Case: ...

    @abstractmethod
    def get_labeled_images(self, label_tag: Any = None, labels: Any = None) -> list[str]: ...

    @abstractmethod
    def pairs(self) -> list[tuple[io.Case, Path]]:
        """Each case that has a submitted label, with that label's file, in name order."""

    @abstractmethod
    def submit(self, submission: Submission) -> None: ...

    @abstractmethod
    def withdraw(self, name: str) -> None: ...

    def listed(self) -> tuple[Mark, ...]:
        """The classes that the user has named in advance."""
        return self._listed

    def waiting(self) -> list[str]:
        """The cases that are worth offering."""
        return self.get_unlabeled_images()

    def name(self) -> str:
        return self.studies

    def description(self) -> str:
        return "Scans and their labels"

    def set_name(self, name: str) -> None:
        raise InputError("These studies are named by their folder or address.")

    set_description = set_name

    def get_unlabeled_images(self, label_tag: Any = None, labels: Any = None) -> list[str]:
        tag = _tag(label_tag or FINAL)
        done = set(self.get_labeled_images() if tag == FINAL else self._drafts(tag))
        return [name for name in self.list_images() if name not in done]

    def get_image_uri(self, image_id: str) -> str:
        return str(viewable(self.case(image_id), self.home / "views"))

    def get_image(self, image_id: str, params: Any = None) -> BytesIO:
        return BytesIO(Path(self.get_image_uri(image_id)).read_bytes())

    def get_image_info(self, image_id: str) -> Info:
        # Slicer picks a reader by the extension in "name".
        path = Path(self.get_image_uri(image_id))
        extension = extension_of(path)
        name = image_id.replace("/", "_") + extension
        return self._notes(image_id).get("image", {}) | {"name": name, "path": str(path)}

    def update_image_info(self, image_id: str, info: Info) -> None:
        self._note(image_id, "image", self._notes(image_id).get("image", {}) | info)

    def get_labels_by_image_id(self, image_id: str) -> dict[str, str]:
        return {tag: image_id for tag, names in self._by_tag().items() if image_id in names}

    def get_label_by_image_id(self, image_id: str, tag: str) -> str:
        return self.get_labels_by_image_id(image_id).get(tag, "")

    def get_label_uri(self, label_id: str, label_tag: str) -> str:
        tag = _tag(label_tag)
        found = {case.name: path for case, path in self.pairs()} if tag == FINAL else {}
        path = (found or self._drafts(tag)).get(label_id)
        if path and split_name(path)[1] in (None, "dicom"):  # No client reads these.
            case, view = self.case(label_id), self.home / "views" / f"{digest(label_id)}-label.nrrd"
            labels = io.read_labels({path: case})
            mask = io.read_mask(path, case=case, labels=labels)
            io.write_mask(mask, case=case, labels=labels, path=view)
            return str(view)
        return str(path or "")

    def get_label(self, label_id: str, label_tag: str, params: Any = None) -> BytesIO | None:
        uri = self.get_label_uri(label_id, label_tag)
        return BytesIO(Path(uri).read_bytes()) if uri else None

    def get_label_info(self, label_id: str, label_tag: str) -> Info:
        return dict(self._notes(label_id).get(f"label {_tag(label_tag)}", {}))

    def update_label_info(self, label_id: str, label_tag: str, info: Info) -> None:
        known = self.get_label_info(label_id, label_tag)
        self._note(label_id, f"label {_tag(label_tag)}", known | info)

    def save_label(
        self, image_id: str, label_filename: str, label_tag: str, label_info: Info
    ) -> str:
        case, tag, path = self.case(image_id), _tag(label_tag), Path(label_filename)
        if tag == FINAL:
            segments = label_info.get("label_info")
            self.submit(Submission.read(path, case, segments, self.classes()))
        else:
            target = self.tagged / tag / (case.name + extension_of(path))
            older = self._drafts(tag).get(case.name)
            with io.atomic_write(target) as temporary:
                shutil.copyfile(path, temporary)
            if older and older != target:
                older.unlink()
        self._note(image_id, f"label {tag}", label_info | {"ts": int(time.time())})
        return image_id

    def remove_label(self, label_id: str, label_tag: str) -> None:
        if _tag(label_tag) == FINAL:
            self.withdraw(label_id)
        elif path := self._drafts(_tag(label_tag)).get(label_id):
            path.unlink()

    def datalist(self) -> list[Info]:
        return [
            {"image": self.get_image_uri(name), "label": self.get_label_uri(name, FINAL)}
            for name in self.get_labeled_images()
        ]

    def get_dataset_archive(self, limit_cases: int | None) -> str:
        """A zip of `images/` and `masks/`, which unpacks to a folder of examples."""
        path = self.home / "views" / "dataset.zip"
        with io.atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name in self.get_labeled_images()[: limit_cases or None]:
                uris = {
                    "images": self.get_image_uri(name),
                    "masks": self.get_label_uri(name, FINAL),
                }
                for folder, file in zip(uris, map(Path, uris.values()), strict=True):
                    extension = extension_of(file)
                    archive.write(file, f"{folder}/{name}{extension}")
        return str(path)

    def status(self) -> Info:
        # MONAI Label asks for this before every inference, so drafts are only counted.
        done = len(self.get_labeled_images())
        counts = {tag: len(listing(self.tagged / tag)) for tag in self._draft_tags()}
        tags = {tag: count for tag, count in (counts | {FINAL: done}).items() if count}
        return {"total": len(self.list_images()), "completed": done, "label_tags": tags}

    def json(self) -> Info:
        by_tag, objects = self._by_tag(), {}
        for name in self.list_images():
            notes = self._notes(name)
            tags = [tag for tag, names in by_tag.items() if name in names]
            objects[name] = {
                "image": {"info": notes.get("image", {})},
                "labels": {tag: {"info": notes.get(f"label {tag}", {})} for tag in tags},
            }
        return {"name": self.name(), "description": self.description(), "objects": objects}

    def _draft_tags(self) -> list[str]:
        folders = (path for path in self.tagged.glob("[!.]*") if path.is_dir())
        return sorted(path.name for path in folders if path.name != FINAL)

    def _drafts(self, tag: str) -> dict[str, Path]:
        paths = map(Path, listing(self.tagged / tag))
        return {name_under(self.tagged / tag, path): path for path in paths}

    def _by_tag(self) -> dict[str, set[str]]:
        drafts = {tag: set(self._drafts(tag)) for tag in self._draft_tags()}
        return drafts | {FINAL: set(self.get_labeled_images())}

    def _notes(self, name: str) -> Info:
        path = self.home / "notes" / f"{digest(name)}.json"
        return dict(io.read_json(path)) if path.exists() else {}

    def _note(self, name: str, key: str, info: Info) -> None:
        notes = self._notes(name) | {"version": NOTES_VERSION, "case": name, key: info}
        with io.atomic_write(self.home / "notes" / f"{digest(name)}.json") as temporary:
            temporary.write_text(json.dumps(notes), encoding="utf-8")


def _tag(tag: Any) -> str:
    """A tag names a folder. On Windows and macOS, `Final` would be the folder of `final`."""
    text = str(getattr(tag, "value", tag))
    if not re.fullmatch(r"\w[\w-]{0,63}", text):
        raise InputError(f"{text!r} cannot be a label's tag; use letters, digits and dashes.")
    return FINAL if text.lower() == FINAL else text


def is_final(tag: Any) -> bool:
    return _tag(tag) == FINAL

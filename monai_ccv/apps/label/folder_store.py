"""Studies in a folder."""

import re
import shutil
from datetime import datetime
from pathlib import Path

from ... import io
from ...context.labels import Mark
from ...errors import InputError
from ...io.formats import extension_of, split_name
from ...io.names import path_key
from .files import Stamp, case_stamp, listing
from .store import FINAL, Info, Store
from .submissions import Submission


class FolderStore(Store):
    """Scans anywhere under a folder, and submitted labels in its `labels/final`.

    A folder of `images/` and `masks/` keeps that layout.
    """

    def __init__(self, studies: str, listed: tuple[Mark, ...] = ()) -> None:
        self.root = root = Path(studies).resolve()
        paired = (root / "images").is_dir() and (root / "masks").is_dir()
        super().__init__(studies, root / "labels", listed)
        self.scans = root / "images" if paired else root
        self.final = root / "masks" if paired else self.tagged / FINAL
        self._files: frozenset[str] | None = None
        self._cases: dict[str, tuple[io.Case, Stamp]] = {}
        self._label_files: frozenset[str] | None = None
        self._masks: dict[str, Path] = {}

    def refresh(self) -> None:
        self._files = None

    def listed(self) -> tuple[Mark, ...]:
        table = self.root / "labels.json"
        return io.read_label_file(table) if table.is_file() else super().listed()

    def list_images(self) -> list[str]:
        files = listing(self.scans, skip=self.tagged)
        if files != self._files:
            cases = io.find_cases(self.scans, exclude=[self.tagged]).cases
            fresh = {case.name: (case, case_stamp(case)) for case in cases}
            # A case that is unchanged keeps the hash that it has worked out.
            kept = {name: old for name, old in self._cases.items() if fresh.get(name) == old}
            self._cases, self._files, self._label_files = fresh | kept, files, None
        return list(self._cases)

    def case(self, name: str) -> io.Case:
        if name in self._cases and self._has_changed(name):
            self.refresh()
        self.list_images()
        if name not in self._cases:
            raise InputError(f"There is no scan called {name}; ask for the next sample.")
        return self._cases[name][0]

    def get_labeled_images(self, label_tag: object = None, labels: object = None) -> list[str]:
        self.list_images()
        files = listing(self.final)
        if files != self._label_files:
            cases = [case for case, _ in self._cases.values()]
            self._masks = io.find_masks(cases, self.final) if files else {}
            self._label_files = files
        return list(self._masks)

    def pairs(self) -> list[tuple[io.Case, Path]]:
        if any(map(self._has_changed, self.get_labeled_images())):
            self.refresh()
            self.get_labeled_images()
        return [(self._cases[name][0], path) for name, path in self._masks.items()]

    def submit(self, submission: Submission) -> None:
        self.get_labeled_images()
        older = self._masks.get(submission.case.name)
        if older:
            self._keep_copy(older)
        written = submission.write(self.final)
        if older and not older.samefile(written):
            _remove(older)

    def withdraw(self, name: str) -> None:
        if name in self.get_labeled_images():
            self._keep_copy(self._masks[name])
            _remove(self._masks[name])

    def add_image(self, image_id: str, image_filename: str, image_info: Info) -> str:
        source = Path(image_filename)
        io.read_grid(io.as_case(source))
        name = split_name(Path(re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", image_id).strip(". ")))[0]
        extension = extension_of(source)
        if not name or not extension:
            raise InputError("The scan needs a name and a file extension; give it both.")
        for other in self.list_images():
            if path_key(other) == path_key(name):
                if self.case(other).fingerprint == io.fingerprint([source]):
                    return other
                raise InputError(f"Another scan is called {other}; rename this one.")
        target = self.scans / f"{name}{extension}"
        if target.exists():
            raise InputError(f"{target} is there already; rename this scan.")
        with io.atomic_write(target) as temporary:
            shutil.copyfile(source, temporary)
        self.update_image_info(name, image_info)
        return name

    def remove_image(self, image_id: str) -> None:
        case = self.case(image_id)
        for tag in self.get_labels_by_image_id(image_id):
            self.remove_label(image_id, tag)
        for path in case.files + case.companions:
            self._keep_copy(path)
            path.unlink()

    def _has_changed(self, name: str) -> bool:
        case, stamp = self._cases[name]
        return case_stamp(case) != stamp

    def _keep_copy(self, path: Path) -> None:
        """Whatever a client replaces or deletes can be had back."""
        place = self.home / "replaced" / path.relative_to(self.root)
        copy = place.with_name(f"{datetime.now():%Y%m%d-%H%M%S-%f}-{place.name}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, copy)
        else:
            shutil.copyfile(path, copy)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()

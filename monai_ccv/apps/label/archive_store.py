"""Studies in a DICOMweb archive."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from pydicom.datadict import tag_for_keyword

from ... import io
from ...context.labels import Mark, name_key
from ...errors import InputError
from .archive import Archive, Outline, Series
from .files import digest
from .settings import split
from .store import Info, Store
from .submissions import Submission

_LIST_SECONDS = 10  # how long the list of scans is trusted; labels are looked up every time


class ArchiveStore(Store):
    """Each series is a case, named by its UID. Its newest SEG by a person is its label."""

    def __init__(self, studies: str, listed: tuple[Mark, ...] = (), search: str = "") -> None:
        super().__init__(studies, None, listed)
        self.archive = Archive(studies, self.home / "series")
        self.filters = dict(term.partition("=")[::2] for term in split(search))
        for keyword, value in self.filters.items():
            if tag_for_keyword(keyword) is None or not value:
                raise InputError(f"{keyword} is no search term; write it like Modality=MR.")
        self._scans: dict[str, Series] = {}
        self._expiry = 0.0
        self._outlines: list[Outline] = []
        self._cases: dict[Series, io.Case] = {}

    def refresh(self) -> None:
        self._expiry = 0.0

    def list_images(self) -> list[str]:
        if time.monotonic() >= self._expiry:
            self._scans = self.archive.scans(self.filters)
            self._expiry = time.monotonic() + _LIST_SECONDS
        return sorted(self._scans)

    def case(self, name: str) -> io.Case:
        if name not in self._scans:
            self.refresh()
        if name not in self.list_images():
            raise InputError(f"{self.studies} has no series {name}; ask for the next sample.")
        series = self._scans[name]
        if series not in self._cases or not self._cases[series].files[0].exists():
            found = io.find_cases(self.archive.fetch(series))
            if len(found.cases) != 1:
                raise InputError(
                    f"The series {name} holds {len(found.cases)} scans, not one; export it to a "
                    "folder, where each is a case."
                )
            self._cases[series] = replace(found.cases[0], name=name)
        return self._cases[series]

    def get_labeled_images(self, label_tag: object = None, labels: object = None) -> list[str]:
        return list(self._newest())

    def waiting(self) -> list[str]:
        """Once there are examples, only series of their modalities are fetched and offered."""
        self.refresh()
        done = self._newest()
        kinds = {self._scans[name].modality for name in done}
        alike = (one for one in self._scans.values() if one.modality in kinds or not kinds)
        return sorted(series.uid for series in alike if series.uid not in done)

    def pairs(self) -> list[tuple[io.Case, Path]]:
        return [
            (self.case(name), self.archive.fetch(seg.series) / f"{digest(seg.instance)}.dcm")
            for name, seg in self._newest().items()
        ]

    def submit(self, submission: Submission) -> None:
        with tempfile.TemporaryDirectory(dir=self.home) as folder:
            self.archive.store(submission.write_seg(Path(folder, "label.dcm")))

    def withdraw(self, name: str) -> None:
        raise InputError("DICOMweb cannot delete; delete the SEG in the archive itself.")

    def add_image(self, image_id: str, image_filename: str, image_info: Info) -> str:
        raise InputError("Scans come from the archive; send this one there.")

    def remove_image(self, image_id: str) -> None:
        raise InputError("DICOMweb cannot delete; delete the series in the archive itself.")

    def _newest(self) -> dict[str, Outline]:
        outlines = self.archive.outlines()
        if outlines != self._outlines:
            self._outlines = outlines
            self.refresh()
        scans = set(self.list_images())
        wanted = {name_key(mark.name or "") for mark in self.listed()}
        newest = {
            outline.scan: outline
            for outline in outlines
            if outline.scan in scans and (not wanted or wanted & set(map(name_key, outline.names)))
        }
        return dict(sorted(newest.items()))

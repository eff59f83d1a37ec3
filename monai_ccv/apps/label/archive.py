"""A DICOMweb archive: its series, and the SEGs that people have made."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pydicom
import requests
from dicomweb_client import DICOMwebClient
from monailabel.config import settings
from pydicom.datadict import tag_for_keyword

from ...errors import InputError
from .files import digest

_SECONDS = 120
_NOT_SCANS = {
    *("SEG", "SR", "KO", "PR", "REG", "FID", "DOC", "RWV", "ANN", "M3D", "ECG", "AU", "HD", "SM"),
    *("RTSTRUCT", "RTPLAN", "RTDOSE", "RTRECORD", "PLAN"),
}

logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL)  # It quotes what it is sent.


@dataclass(frozen=True)
class Series:
    """`size` counts its instances, so a series that grows is another series."""

    uid: str
    study: str
    modality: str
    size: int


@dataclass(frozen=True)
class Outline:
    """A SEG that a person made or reviewed, of the series `scan`."""

    series: Series
    instance: str
    scan: str
    made: str
    names: tuple[str, ...]


class Archive:
    """Searches an archive, and keeps copies of what it fetches in `folder`.

    The login and the URL prefixes come from MONAI Label's own environment variables.
    """

    def __init__(self, url: str, folder: Path) -> None:
        if "@" in urlsplit(url).netloc:
            raise InputError(
                "A password in the address would be logged; put the login in "
                "MONAI_LABEL_DICOMWEB_USERNAME and MONAI_LABEL_DICOMWEB_PASSWORD."
            )
        self.url, self.folder = url.rstrip("/"), folder
        session = requests.Session()
        if user := settings.MONAI_LABEL_DICOMWEB_USERNAME:
            session.auth = user, settings.MONAI_LABEL_DICOMWEB_PASSWORD
        self._client = DICOMwebClient(
            self.url,
            session,
            qido_url_prefix=settings.MONAI_LABEL_QIDO_PREFIX,
            wado_url_prefix=settings.MONAI_LABEL_WADO_PREFIX,
            stow_url_prefix=settings.MONAI_LABEL_STOW_PREFIX,
            timeout=_SECONDS,
        )
        self._client.set_http_retry_params(max_attempts=2)
        self._outlines: dict[Series, list[Outline]] = {}

    def scans(self, filters: Mapping[str, str]) -> dict[str, Series]:
        found = self._search(filters)
        return {one.uid: one for one in found if one.modality not in _NOT_SCANS}

    def outlines(self) -> list[Outline]:
        """Oldest first. A SEG with an AUTOMATIC segment is some model's unreviewed work."""
        self._outlines = {
            series: self._outlines[series] if series in self._outlines else [*self._read(series)]
            for series in self._search({"Modality": "SEG"})
        }
        found = [outline for outlines in self._outlines.values() for outline in outlines]
        return sorted(found, key=lambda outline: (outline.made, outline.instance))

    def fetch(self, series: Series) -> Path:
        """The folder that holds all of a series, each file named by `digest` of its UID."""
        home = self.folder / f"{digest(series.uid)}-{series.size}"
        if not home.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as temporary, self._asking():
                staged = Path(temporary, "series")
                staged.mkdir()
                # Any transfer syntax: an archive need not be able to decompress what it holds.
                stored = (("application/dicom", "*"),)
                for dataset in self._client.iter_series(series.study, series.uid, stored):
                    dataset.save_as(staged / f"{digest(dataset.SOPInstanceUID)}.dcm")
                if not home.exists():  # A training process may have fetched it meanwhile.
                    shutil.move(staged, home)
        return home

    def store(self, path: Path) -> None:
        with self._asking():
            answer = self._client.store_instances([pydicom.dcmread(path)])
        if answer.get("FailedSOPSequence"):
            raise InputError(f"{self.url} refused the SEG; ask its administrator why.")

    def _search(self, filters: Mapping[str, str]) -> list[Series]:
        fields = ["StudyInstanceUID", "Modality", "NumberOfSeriesRelatedInstances"]
        with self._asking():
            found = self._client.search_for_series(
                search_filters=dict(filters), fields=fields, get_remaining=True
            )
        return [
            Series(_first(one, "SeriesInstanceUID"), *(_first(one, field) for field in fields))
            for one in found
        ]

    def _read(self, series: Series) -> Iterator[Outline]:
        with self._asking():
            headers = self._client.retrieve_series_metadata(series.study, series.uid)
        for header in headers:
            segments = _all(header, "SegmentSequence")
            if "AUTOMATIC" in [_first(one, "SegmentAlgorithmType") for one in segments]:
                continue
            made = _first(header, "ContentDate") + _first(header, "ContentTime")
            names = tuple(_first(one, "SegmentLabel") for one in segments)
            for source in _all(header, "ReferencedSeriesSequence"):
                scan = _first(source, "SeriesInstanceUID")
                yield Outline(series, _first(header, "SOPInstanceUID"), scan, made, names)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (requests.RequestException, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            what = f"answered with status {status}" if status else "gave no DICOMweb answer"
            raise InputError(
                f"{self.url} {what}; check the address, the login and that the archive is running."
            ) from None


def _all(header: Mapping[str, Any], keyword: str) -> list[Any]:
    """An attribute's values in DICOM's JSON."""
    return list(header.get(f"{tag_for_keyword(keyword):08X}", {}).get("Value") or ())


def _first(header: Mapping[str, Any], keyword: str) -> Any:
    return next(iter(_all(header, keyword)), None) or ""

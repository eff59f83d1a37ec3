"""Pretrained files: downloaded once at a pinned revision, or taken from a folder."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .errors import InputError


@dataclass(frozen=True)
class Pretrained:
    """Files of one Hugging Face repository, each with its SHA-256."""

    repo: str
    revision: str
    sha256: Mapping[str, str]

    @property
    def name(self) -> str:
        """The model's own folder, inside a folder that `fetch` prepared."""
        return self.repo.rpartition("/")[2]


DINOV2_SMALL = Pretrained(
    repo="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256={
        "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    },
)
SWIN_TINY = Pretrained(
    repo="microsoft/swin-tiny-patch4-window7-224",
    revision="d00d478bfaf1f417d34a1186673ad4b4be264c51",
    sha256={
        "config.json": "b99b2d1d80b05ff592979047b4a34fb459dd53b82c8036bae1c2a9d1ea2c5ed3",
        "model.safetensors": "a941acf68a76b365d67738d6c6dce4f0db3ea5224b7cff856d3f8f3753502d29",
    },
)
FETCHED = (DINOV2_SMALL, SWIN_TINY)
"""What `monai-ccv fetch` downloads."""


def locate(model: Pretrained, folder: str | Path | None = None) -> Path:
    """The folder that holds the model's files, checked against their hashes.

    Args:
        model: what to find.
        folder: one that `fetch` prepared, or the model's own. It defaults to the variable
            MONAI_CCV_WEIGHTS, and without that to `download`.
    """
    folder = folder or os.environ.get("MONAI_CCV_WEIGHTS")
    return (
        _checked(model, _in_folder(model, Path(folder).expanduser())) if folder else download(model)
    )


def download(model: Pretrained) -> Path:
    """The model's folder in the Hugging Face cache. It connects only for files not there yet."""
    return _checked(model, _in_cache(model))


def _checked(model: Pretrained, home: Path) -> Path:
    for name, expected in model.sha256.items():
        if sha256(home / name) != expected:
            raise InputError(
                f"{(home / name).resolve()} is damaged or is not {model.repo}'s file; "
                "delete it and get it again with `monai-ccv fetch`."
            )
    return home


def export(model: Pretrained, folder: Path) -> Path:
    """Copy the model into its own folder under `folder`, for a machine with no network."""
    source, home = download(model), folder / model.name
    for name in model.sha256:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, home / name)
    return home


def sha256(path: Path) -> str:
    """A file's hash. It is read again only when its size or time changes."""
    status = path.stat()
    return _sha256(path.resolve(), status.st_size, status.st_mtime_ns)


@cache
def _sha256(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _in_folder(model: Pretrained, folder: Path) -> Path:
    for home in (folder / model.name, folder.parent if folder.is_file() else folder):
        if all((home / name).is_file() for name in model.sha256):
            return home
    raise InputError(
        f"{folder} does not hold the weights of {model.repo}; "
        "prepare it with `monai-ccv fetch --output FOLDER` on a machine with a network."
    )


def _in_cache(model: Pretrained) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in model.sha256:
        path = try_to_load_from_cache(model.repo, name, revision=model.revision)
        if not isinstance(path, str):
            try:
                path = hf_hub_download(model.repo, name, revision=model.revision)
            except Exception as error:  # the hub passes on its HTTP client's own errors
                raise InputError(
                    f"The weights of {model.repo} could not be downloaded "
                    f"({type(error).__name__}); run `monai-ccv fetch --output FOLDER` on a "
                    "machine with a network, and pass that folder as --weights."
                ) from error
    return Path(str(path)).parents[name.count("/")]

"""Installing MONAI Label and the MONAI Deploy SDK, which no pip extra can do.

Their published requirements would downgrade NumPy, build packages from source, replace torch or
bring CUDA. So each is installed without them, beside the libraries that it really imports.
"""

import subprocess
import sys
from dataclasses import dataclass
from importlib import invalidate_caches, metadata
from pathlib import Path

from ..errors import InputError

_KEPT = ("torch", "monai", "numpy", "pydicom", "highdicom")


@dataclass(frozen=True)
class Host:
    """`bare` packages are installed without their requirements; `libraries` with theirs."""

    bare: tuple[str, ...]
    libraries: tuple[str, ...]


HOSTS = {
    "label": Host(
        bare=("monailabel==0.8.5", "pydicom-seg==0.4.1"),
        libraries=(
            *("fastapi", "uvicorn", "python-multipart", "pydantic-settings", "python-dotenv"),
            *("requests", "requests-toolbelt", "dicomweb-client", "girder-client", "google-auth"),
            *("passlib", "bcrypt", "pyjwt[crypto]<3", "schedule", "timeloop", "watchdog", "psutil"),
            *("cachetools", "expiring-dict", "pynrrd", "shapely", "jsonschema", "itk-io"),
            *("setuptools", "legacy-cgi"),  # for distutils and cgi, which Python has dropped
        ),
    ),
    "deploy": Host(
        bare=("monai-deploy-app-sdk==4.0.0", "holoscan-cu13==4.6.0"),
        libraries=(
            *("cloudpickle", "colorama", "typeguard", "wheel-axle-runtime<1"),
            "tritonclient[http,grpc]",
        ),
    ),
}


def install(name: str, wheels: Path | None = None) -> None:
    """Install a host into this Python's environment; from `wheels` alone, if that is given."""
    _check_python(name)
    source = ["--no-index", "--find-links", str(wheels)] if wheels else []
    # Libraries go first: with the SDK there and one of them missing, `import monai` fails.
    _pip("install", *source, *HOSTS[name].libraries, *_kept())
    _pip("install", *source, "--no-deps", *HOSTS[name].bare)
    if name == "label":
        _restore_pydicom_module()


def download(name: str, wheels: Path) -> None:
    """Save what `install` needs, for a machine with the same system and Python but no network."""
    _check_python(name)
    _pip("wheel", "--wheel-dir", str(wheels), *HOSTS[name].libraries, *_kept(("numpy", "pydicom")))
    _pip("wheel", "--wheel-dir", str(wheels), "--no-deps", *HOSTS[name].bare)


def require(name: str) -> None:
    for pin in HOSTS[name].bare:
        package = pin.partition("==")[0]
        try:
            metadata.version(package)
        except metadata.PackageNotFoundError:
            raise InputError(
                f"{package} is not installed; run `monai-ccv install {name}` first."
            ) from None


def _check_python(name: str) -> None:
    if name == "deploy" and sys.version_info >= (3, 14):
        raise InputError(
            "The MONAI Deploy SDK has no build for this Python; "
            "install it in an environment made with Python 3.13."
        )


def _kept(packages: tuple[str, ...] = _KEPT) -> list[str]:
    """Pins at the versions that are here, so that pip stops rather than change one."""
    return [f"{package}=={metadata.version(package)}" for package in packages]


def _pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *arguments], check=False).returncode:
        raise OSError("pip failed, for the reason that it gives above.")


def _restore_pydicom_module() -> None:
    """MONAI Label imports pydicom-seg, which imports a module that pydicom 3 has dropped.

    That happens before any app is loaded, and again in each training process, so only a file
    can mend it.
    """
    module = metadata.distribution("pydicom").locate_file("pydicom/_storage_sopclass_uids.py")
    Path(str(module)).write_text(
        "# Written by `monai-ccv install label`, for pydicom-seg.\nfrom pydicom.uid import *\n",
        encoding="utf-8",
    )
    invalidate_caches()

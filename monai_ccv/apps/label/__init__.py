"""The MONAI Label app. Its modules need `monai-ccv install label`."""

import shutil
from pathlib import Path

from ...errors import InputError


def write_app(folder: Path) -> Path:
    """Make `folder` an app. MONAI Label writes its logs there, so it cannot be the package."""
    source, target = Path(__file__).with_name("main.py"), folder / "main.py"
    if target.exists() and "monai_ccv" not in target.read_text(encoding="utf-8", errors="replace"):
        raise InputError(f"{folder} holds another app; choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        shutil.copyfile(source, target)
    return folder

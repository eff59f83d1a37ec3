"""The one place where an error becomes a sentence and an exit status."""

import sys
from types import TracebackType

from ..errors import CasesFailed, InputError

_STATUS = {InputError: 2, CasesFailed: 1, OSError: 1}


def exit_if_explained(error: BaseException | None) -> None:
    """Exit with one line if the user can mend this error, or the one that MONAI wrapped in it."""
    while error is not None:
        for kind, status in _STATUS.items():
            if isinstance(error, kind):
                print(f"Error: {error}", file=sys.stderr)
                sys.exit(status)
        error = error.__cause__


def explain_uncaught_errors() -> None:
    """Make `python -m monai.bundle run` end as the command does. Other programs are left alone."""
    runner = getattr(sys.modules["__main__"].__spec__, "name", None)
    if runner == "monai.bundle.__main__":
        sys.excepthook = _explain


def _explain(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    exit_if_explained(error)
    sys.__excepthook__(kind, error, trace)

"""Errors that users can mend themselves."""


class InputError(ValueError):
    """One plain sentence that names the file or setting at fault, and the remedy."""


class CasesFailed(RuntimeError):
    """A run has finished, but some of its cases have no result."""

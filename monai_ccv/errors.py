"""Errors that users can mend themselves."""


class InputError(ValueError):
    """One plain sentence that names the file or setting at fault, and the remedy."""

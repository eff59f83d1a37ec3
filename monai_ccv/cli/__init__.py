"""The `monai-ccv` command. A command imports torch only once its arguments have been accepted."""

from .app import app, main, program

__all__ = ["app", "main", "program"]

"""`python -m monai_ccv`, which is also how torchrun starts the command."""

from .cli import program

program()

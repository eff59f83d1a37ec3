"""Choosing where the model runs."""

import os

import torch

from .errors import InputError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device by that name. "auto" is this worker's GPU, or the CPU where there is none."""
    if name == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        return torch.device(
            "cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
        )
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"There is no device {name} here; use --device cpu or auto.") from error

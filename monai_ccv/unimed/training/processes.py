"""Training under torchrun, on one machine or several. Alone, all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Be part of torchrun's group, unless the caller has already joined one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or distributed.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=1))
    try:
        yield
    finally:
        distributed.destroy_process_group()


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def from_first[Value](value: Value) -> Value:
    """The first process's value. It alone keeps the clock and the output folder."""
    shared = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(shared)
    return shared[0]

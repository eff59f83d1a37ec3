"""The most bytes that tensors hold during one step on a full-size SegGPT, with no arithmetic done.

    python -m benchmarks.seggpt_tensors

It takes seconds, where `seggpt_memory` takes minutes, but it misses the libraries, the kernels'
scratch space and what the allocator keeps.
"""

import weakref
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import SegGptConfig, SegGptForImageSegmentation

from monai_ccv.backbones import seggpt
from monai_ccv.cycle.verification import accuracy, reverse


class Held(TorchDispatchMode):
    """Follows each storage from the operation that makes it until it is freed."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for storage in (x.untyped_storage() for x in tree_leaves(result) if torch.is_tensor(x)):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def main() -> None:
    with Held() as held, torch.device("meta"):
        model = SegGptForImageSegmentation(SegGptConfig())
        with patch.object(seggpt, "load_saved", return_value=model):
            backbone = seggpt.SegGPT(".")
        print(f"the weights: {sum(held.sizes.values()) / 1e9:.2f} GB")
        prompt = torch.zeros(1, 3, backbone.side, backbone.side, requires_grad=True)
        example, mask = backbone.encode(torch.zeros_like(prompt)), torch.zeros_like(prompt[:, :1])
        query = backbone.encode(prompt)
        scores = backbone.predict(query, backbone.condition(example, mask))
        accuracy(reverse(backbone, query, scores, example), mask, soft=True).sum().backward()
    print(f"peak: {held.peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()

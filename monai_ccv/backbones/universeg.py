"""UniverSeg (Butoi et al. 2023): grey pictures of 128 × 128, and eight examples."""

import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from platformdirs import user_cache_path
from torch import Tensor, nn

from ..errors import InputError
from .binary import BinaryBackbone
from .cross_unet import CrossUNet

FILE = "universeg_v1_nf64_ss64_STA.pt"
URL = f"https://github.com/JJGO/UniverSeg/releases/download/weights/{FILE}"
SHA256 = "62c98c48c08bc05f84ed19187844d5eb7e6b7a48d2f690f2033fd8de04543884"
TERMS = (
    "UniverSeg's weights are for research only, under the OpenRAIL++-M licence: "
    "https://github.com/JJGO/UniverSeg/blob/main/LICENSE-model"
)


class UniverSeg(BinaryBackbone):
    """UniverSeg, at the width and depth that its weights have.

    Args:
        weights: a state dict with the official key names, as a `.pt` or `.safetensors` file or in
            memory; a folder that holds the released file; or a model from the `universeg` package.
            By default the released weights download once, after their terms are shown. The metadata
            of a `.safetensors` file may give the `side` that it was trained at.
    """

    side = 128
    context_size = 8
    learning_rate = 0.01

    def __init__(
        self, weights: str | Path | Mapping[str, Tensor] | nn.Module | None = None
    ) -> None:
        super().__init__()
        source = weights if isinstance(weights, str | Path) else "The model given as weights"
        if weights is None:
            source = weights = download()
        try:
            state, notes = _read(weights)
            self.side = int(notes.get("side", self.side))
            levels = len({key.split(".")[1] for key in state if key.startswith("enc_blocks.")})
            self.network = CrossUNet(state["out_conv.conv.weight"].shape[1], levels)
            self.network.load_state_dict(state, strict=True)
        except InputError:
            raise
        except Exception as error:  # a damaged file can make the unpickler raise anything
            raise InputError(
                f"{source} is not a UniverSeg state dict; give --weights the file {FILE}."
            ) from error
        self._hash = hashlib.sha256(safetensors.torch.save(self.network.state_dict())).hexdigest()
        self.requires_grad_(False).eval()

    @property
    def fingerprint(self) -> str:
        return f"universeg:{self._hash}:{self.side}"

    def encode(self, images: Tensor) -> Tensor:
        return grey(images)

    def outline(self, queries: Tensor, examples: Tensor, masks: Tensor) -> Tensor:
        return self.network(queries, examples[None], masks[None]).sigmoid()


def grey(images: Tensor) -> Tensor:
    """(N, 3, H, W) to (N, 1, H, W), by ITU-R 601 as Pillow does it."""
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def download() -> Path:
    """The released weights, from the user's cache. A connection is made only the first time."""
    path = user_cache_path("monai-ccv") / FILE
    if not path.is_file():
        print(TERMS, file=sys.stderr)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(URL, str(path), hash_prefix=SHA256, progress=False)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"UniverSeg's weights could not be downloaded ({error}); "
                f"get {URL} another way and pass it as --weights."
            ) from error
    return path


def _read(
    weights: str | Path | Mapping[str, Tensor] | nn.Module,
) -> tuple[Mapping[str, Tensor], Mapping[str, str]]:
    """The state dict, and its file's metadata."""
    if isinstance(weights, nn.Module):
        return weights.state_dict(), {}
    if isinstance(weights, Mapping):
        return weights, {}
    path = Path(weights).expanduser()
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist; get {URL} and pass it as --weights.")
    if path.suffix == ".safetensors":
        with safetensors.safe_open(path, "pt") as file:
            return safetensors.torch.load_file(path), file.metadata() or {}
    return torch.load(path, map_location="cpu", weights_only=True), {}

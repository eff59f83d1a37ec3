"""A model's folder. It holds all that prediction needs, and no pickle.

unimed.json           format version, architecture, classes, thresholds, hashes of the rest
tokens.model          SentencePiece
decoder.safetensors   every weight but the visual encoder's
encoder/              as transformers saves it, so that its other releases read it too
"""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from .. import __version__, io
from ..devices import choose_device
from ..errors import InputError
from ..task.intensity import Intensity
from .model.network import UniMed
from .model.visual import load_encoder, quiet_transformers
from .reading import Reading
from .recipe import Architecture
from .vocabulary import Concept, Vocabulary

FORMAT_VERSION = 1
CARD = "unimed.json"
FILES = ("tokens.model", "decoder.safetensors", "encoder/config.json", "encoder/model.safetensors")


def save(network: UniMed, folder: Path, training: dict[str, Any] | None = None) -> None:
    """Write the model. The card comes last, and its hashes expose a folder left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as temporary:
        staged = Path(temporary)
        (staged / "tokens.model").write_bytes(network.text.tokenizer)
        rest = {k: v for k, v in network.state_dict().items() if not k.startswith("encoder.")}
        save_file({k: v.contiguous() for k, v in rest.items()}, staged / "decoder.safetensors")
        with quiet_transformers():
            network.encoder.save_pretrained(staged / "encoder")
        card = {
            "version": FORMAT_VERSION,
            "written_by": f"monai-ccv {__version__}",
            "architecture": asdict(network.shape) | {"encoder": network.encoder.config.model_type},
            "classes": [asdict(concept) for concept in network.vocabulary],
            "reading": asdict(network.reading),
            "training": training or {},
            "sha256": {name: io.fingerprint([staged / name]) for name in FILES},
        }
        (staged / CARD).write_text(json.dumps(card, indent=1), encoding="utf-8")
        (folder / "encoder").mkdir(exist_ok=True)
        for name in (*FILES, CARD):
            shutil.copymode(staged / CARD, staged / name)  # safetensors writes for its owner alone
        for name in (*FILES, CARD):
            (staged / name).replace(folder / name)


def load(folder: str | Path, device: str | torch.device = "cpu") -> UniMed:
    """The trained model in a folder, ready to predict."""
    folder = Path(folder)
    card = read_card(folder)
    try:
        for name in FILES:
            if io.fingerprint([folder / name]) != card["sha256"][name]:
                raise InputError(
                    f"{folder / name} is missing or damaged; copy the whole model folder again, "
                    "or finish its training."
                )
        shape, reading = Architecture(**card["architecture"]), _tuples(card["reading"])
        vocabulary = Vocabulary(Concept(**_tuples(concept)) for concept in card["classes"])
        tokenizer = (folder / "tokens.model").read_bytes()
        network = UniMed(
            shape, vocabulary, tokenizer, load_encoder(folder / "encoder", shape.drop_path)
        )
        encoder = network.encoder.state_dict(prefix="encoder.")
        network.load_state_dict(load_file(folder / "decoder.safetensors") | encoder)
        network.reading = Reading(**reading | {"intensity": Intensity(**reading["intensity"])})
    except (KeyError, TypeError, RuntimeError) as error:
        raise _damaged(folder) from error
    network.fingerprint = io.fingerprint([folder / CARD])
    return network.to(choose_device(device)).eval()


def read_card(folder: Path) -> dict[str, Any]:
    if not (folder / CARD).is_file():
        raise InputError(
            f"{folder} holds no trained UniMed model, and monai-ccv ships none; "
            "make one with `monai-ccv unimed train`."
        )
    try:
        card = json.loads((folder / CARD).read_bytes())
        is_newer = card["version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder) from error
    if is_newer:
        raise InputError(f"{folder} was written by a newer monai-ccv; upgrade to use it.")
    return card


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder / CARD} is damaged; copy the whole model folder again.")


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value

"""A trained UniMed as a bundle for MONAI Label's stock bundle app."""

import json
import shutil
from pathlib import Path

import torch
import yaml

from .. import bundles, io, unimed
from ..errors import InputError
from ..unimed import folder as model_folder

_HOST_IDS = "preprocessing", "postprocessing"


def add_unimed(model: Path, app: Path) -> Path:
    """Write `app/model/unimed`, in place of one that is there."""
    if not (app / "main.py").is_file():
        raise InputError(
            f"{app} is no MONAI Label app; get the stock one with "
            "`monailabel apps --download --name monaibundle`."
        )
    network, root = unimed.load(model), app / "model" / "unimed"
    if model.resolve().is_relative_to(root.resolve()):
        raise InputError(f"{model} is inside the bundle already; give the folder it came from.")
    labels = network.vocabulary.labels()
    if not labels:
        raise InputError(f"{model} was trained on no masks, and the stock app shows only masks.")

    # Without the training configs, the app offers no Train button that would not work.
    for name in "configs", "models/encoder":
        (root / name).mkdir(parents=True, exist_ok=True)
    source = bundles.path("unimed")
    for name in "LICENSE", "configs/logging.conf":
        shutil.copyfile(source / name, root / name)
    for name in *model_folder.FILES, model_folder.CARD:
        shutil.copyfile(model / name, root / "models" / name)
    with io.atomic_write(root / "models" / "model.pt") as temporary:
        torch.save(network.state_dict(), temporary)

    metadata = io.read_json(source / "configs" / "metadata.json")
    classes = {0: "background"} | {label.value: label.name for label in labels}
    metadata["network_data_format"]["outputs"]["pred"]["channel_def"] = classes
    (root / "configs" / "metadata.json").write_text(json.dumps(metadata, indent=4), "utf-8")
    (root / "configs" / "inference.yaml").write_text(_inference_config(), "utf-8")
    return root


def _inference_config() -> str:
    """UniMed's own, with the reading and writing that the ccv bundle gives to a host."""
    config, ccv = (
        yaml.safe_load((bundles.path(name) / "configs" / "inference.yaml").read_bytes())
        for name in ("unimed", "ccv")
    )
    config |= {name: ccv[name] for name in _HOST_IDS}
    config |= {"displayable_configs": {"text": ""}, "text": "$@displayable_configs['text'] or None"}
    return yaml.safe_dump(config, sort_keys=False)

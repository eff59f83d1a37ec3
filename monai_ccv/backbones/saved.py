"""A transformers model from a user's folder, with no parameter left to chance."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..errors import InputError


def load_saved(folder: Path, class_name: str, kinds: Collection[str], remedy: str) -> Any:
    """The model in float32, if its `model_type` is one of `kinds`."""
    import transformers

    transformers.logging.disable_progress_bar()
    wrong = InputError(f"{folder} does not hold the weights of {' or '.join(kinds)}; {remedy}.")
    try:
        config = transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        if config.model_type not in kinds:
            raise ValueError(f"the model is a {config.model_type}")
        model, report = getattr(transformers, class_name).from_pretrained(
            folder, local_files_only=True, use_safetensors=True, output_loading_info=True
        )
    except Exception as error:  # transformers and safetensors have many kinds of their own
        raise wrong from error
    if report["missing_keys"]:  # transformers has filled these with random numbers
        raise wrong
    return model.float()

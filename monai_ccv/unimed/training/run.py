"""From a user's folders to a trained model."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from ...devices import choose_device
from ...errors import InputError
from .. import folder
from ..data.corpus import Corpus, fingerprint_of
from ..data.folders import Source, read_sets, read_unlabelled
from ..data.store import MOST_OBJECTS
from ..model.network import UniMed
from ..model.text import train_tokenizer
from ..model.visual import load_encoder, locate_encoder
from ..recipe import Recipe
from . import processes
from .monitor import Monitor
from .output import RunFolder
from .trainer import UniMedTrainer


def train(
    data: Source | Sequence[Source],
    output: str | Path,
    *,
    unlabelled: str | Path | Sequence[str | Path] = (),
    validation: Source | Sequence[Source] = (),
    recipe: str | Path | Recipe | None = None,
    start_from: str | Path | None = None,
    weights: str | Path | None = None,
    sparse: bool = False,
    device: str | torch.device = "auto",
    quiet: bool = False,
    handlers: Sequence[Any] = (),
    **settings: Any,
) -> UniMed | None:
    """Train into `output`, or go on with the run that was stopped there.

    Args:
        data: labelled folders, or `Examples`. Each is a set with its own classes.
        unlabelled: folders of pictures, frames or volumes for the contrastive losses.
        validation: labelled folders; without them, a share of `data` is held out.
        recipe: a name or a YAML file. By default "paper" on a GPU, and "cpu" elsewhere.
        start_from: a model to fine-tune. It keeps its architecture, and learns `data`'s classes.
        weights: a folder that `monai-ccv fetch` prepared.
        sparse: a volume's empty slices are unlabelled.
        handlers: MONAI handlers for the `UniMedTrainer`.
        settings: changes to the recipe, such as `minutes=60`.

    Returns:
        The best model; None in all but the first of torchrun's processes.
    """
    started, where = time.monotonic(), choose_device(device)
    if not isinstance(recipe, Recipe):
        recipe = Recipe.for_device(where.type, recipe)
    recipe = recipe.changed(**settings)
    parent = folder.load(start_from) if start_from else None
    if parent is not None:
        recipe = replace(recipe, **asdict(parent.shape))
    sets = [*read_sets(data, sparse), *read_unlabelled(unlabelled)]
    held = read_sets(validation, sparse)
    identity = (
        replace(recipe, epochs=None, steps=None, minutes=None),  # a run may be given more time
        fingerprint_of(sets),
        fingerprint_of(held),
        parent and parent.fingerprint,
    )
    run = RunFolder(Path(output), hashlib.sha256(repr(identity).encode()).hexdigest())

    with processes.joined(where):
        rank, world = processes.place()
        if recipe.batch % world:
            raise InputError(
                f"A batch of {recipe.batch} cannot be shared among {world} processes; "
                f"give --set batch={world * -(-recipe.batch // world)}."
            )
        monitor = Monitor(quiet=quiet or rank > 0)
        with run.claimed() if rank == 0 else nullcontext(), monitor:
            if processes.from_first(rank == 0 and run.is_finished(recipe)):
                monitor.say(f"{run.path} already holds this run's finished model.")
            else:
                start = parent or locate_encoder(recipe.encoder, weights)
                scratch = run.path if rank == 0 else None
                corpus = Corpus(sets, recipe, validation=held, folder=scratch, track=monitor.track)
                network = build(recipe, corpus, start).to(where)
                if rank == 0:
                    run.begin(recipe, corpus.split)
                spent = processes.from_first(time.monotonic() - started)
                watchers = [monitor, *handlers]
                UniMedTrainer(
                    network, corpus, recipe, run, spent=spent, train_handlers=watchers
                ).run()
    return folder.load(output, where) if rank == 0 else None


def build(recipe: Recipe, corpus: Corpus, start: UniMed | str | Path) -> UniMed:
    """A network for the corpus's classes, from a trained one or a pretrained encoder's folder."""
    torch.manual_seed(recipe.seed)
    crowded = max(len(entry.things) for entry in corpus.training.entries)
    queries = max(recipe.queries, min(crowded + 2, MOST_OBJECTS))
    shape = replace(recipe.architecture, queries=queries)
    if isinstance(start, UniMed):
        network = UniMed(shape, corpus.vocabulary, start.text.tokenizer, start.encoder)
        learned = start.state_dict()
        added = network.decoder.general[: queries - start.shape.queries]
        learned["decoder.general"] = torch.cat([added, learned["decoder.general"]])
        network.load_state_dict(learned)
    else:
        tokenizer = train_tokenizer([concept.name for concept in corpus.vocabulary])
        network = UniMed(shape, corpus.vocabulary, tokenizer, load_encoder(start, shape.drop_path))
    network.reading = corpus.reading
    return network

"""Steps that several commands share. Import this inside a command: it loads torch."""

from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table

from .. import backbones, io
from ..context.examples import Examples
from ..devices import choose_device
from ..evaluation.engine import CaseEvaluator
from ..evaluation.jobs import Job
from ..evaluation.progress import Progress


def load_network(
    name: str, weights: Path | None, device: str, fast: bool = False
) -> backbones.Backbone:
    where = choose_device(device)
    return backbones.create(name, weights, fast=fast).to(where)


def load_examples(folder: Path, sparse: bool = False) -> Examples:
    """Read the examples, and say what they hold."""
    examples = Examples.from_folder(folder, sparse=sparse)
    names = [label.name for label in examples.labels]
    typer.echo(f"{len(examples)} example{'s' * (len(examples) != 1)} of: {', '.join(names)}")
    if any(example.undeclared for example in examples):
        typer.echo("Some masks leave out a class. There it counts as unknown, not as background:")
        rows = [[name, *states.values()] for name, states in examples.classes_by_example().items()]
        print_table(["example", *names], rows)
    return examples


def print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*header, box=None)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def run_job(
    job: Job, found: io.Found, output: Path, mask_format: str | None = None
) -> CaseEvaluator:
    """Work through the cases, with progress. The caller ends with `raise_if_failed`."""
    evaluator = CaseEvaluator(
        found.cases,
        job,
        output,
        mask_format=mask_format,
        skipped=found.skipped,
        val_handlers=[Progress()],
    )
    evaluator.run()
    return evaluator

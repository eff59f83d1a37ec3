"""The MONAI Deploy app: a study's folder in, a SEG out.

    python -m monai_ccv.apps.deploy --input STUDY --output DIR --model MODEL

MODEL is a folder of examples. If it holds `weights/` from `monai-ccv fetch`, no network is used.
The SDK's own loader and SEG writer are passed over: they would give other pixels, and another
grid where pixels are oblong, than the command does.
"""

from pathlib import Path
from typing import Any

from .. import backbones
from ..cli.exits import exit_if_explained
from ..context.examples import Examples
from ..devices import choose_device
from ..errors import InputError
from ..evaluation.engine import CaseEvaluator
from ..evaluation.jobs import Segment
from ..evaluation.progress import Progress
from ..inferers import CycleContextInferer
from ..pipeline import find_queries
from . import hosts

try:
    from monai.deploy.conditions import CountCondition
    from monai.deploy.core import Application, Operator, OperatorSpec
except ImportError:
    try:
        hosts.require("deploy")
    except InputError as missing:
        if __name__ == "__main__":
            exit_if_explained(missing)
        raise
    raise


class SelectSeriesOperator(Operator):
    """Emits "found": the series of a study that are like the examples'."""

    def __init__(
        self,
        fragment: Any,
        *args: Any,
        study: Path,
        output: Path,
        examples: Examples,
        **kwargs: Any,
    ) -> None:
        self.study, self.output, self.examples = study, output, examples
        super().__init__(fragment, *args, **kwargs)

    def setup(self, spec: OperatorSpec) -> None:
        spec.output("found")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        op_output.emit(find_queries([self.study], self.output, examples=self.examples), "found")


class OutlineOperator(Operator):
    """Writes a SEG for each series in "found", with the estimate and flag as its description."""

    def __init__(
        self, fragment: Any, *args: Any, job: Segment, output: Path, **kwargs: Any
    ) -> None:
        self.job, self.output = job, output
        super().__init__(fragment, *args, **kwargs)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("found")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        found = op_input.receive("found")
        evaluator = CaseEvaluator(
            found.cases,
            self.job,
            self.output,
            mask_format="seg",
            skipped=found.skipped,
            val_handlers=[Progress()],
        )
        evaluator.run()
        evaluator.raise_if_failed()


class CycleContextApplication(Application):
    """Takes its three folders from the arguments, or from the SDK's environment variables."""

    def compose(self) -> None:
        context = Application.init_app_context(self.argv)
        study, output, model = map(
            Path, (context.input_path, context.output_path, context.model_path)
        )
        examples, weights = Examples.from_folder(model), model / "weights"
        network = backbones.Dino(weights if weights.is_dir() else None).to(choose_device())
        job = Segment(CycleContextInferer(examples), network)
        once = CountCondition(self, 1)
        select = SelectSeriesOperator(
            self, once, study=study, output=output, examples=examples, name="select_series"
        )
        self.add_flow(select, OutlineOperator(self, job=job, output=output, name="outline"))


def main() -> None:
    try:
        CycleContextApplication().run()
    except Exception as error:
        exit_if_explained(error)
        raise


if __name__ == "__main__":
    main()

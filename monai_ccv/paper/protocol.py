"""Every row of the three tables, as a choice of examples and a setting of the one loop."""

from dataclasses import dataclass, replace
from typing import Literal

from ..cycle.settings import PAPER, Settings

Choice = Literal["random", "nearest", "vpr", "dualsc", "fixed"]


@dataclass(frozen=True)
class Method:
    """One run of the loop. Its first prediction is the same method without the loop.

    Args:
        choice: how a query's examples are chosen. "fixed" is the paper's limited context: one
            random draw for all queries.
        inmemo: whether the examples wear the task's learned border in the first pass.
    """

    choice: Choice = "fixed"
    settings: Settings = PAPER
    inmemo: bool = False


def methods(loop: Settings = PAPER) -> dict[str, Method]:
    """The first five are Table 1's. The rest are the ablations of Tables 2 and 3."""
    whole_model = replace(loop, tune="model", learning_rate=1e-4, threshold=1.0, keep="last")
    return {
        "RS": Method("random", loop),
        "Nearest": Method("nearest", loop),
        "VPR": Method("vpr", loop),
        "DualSC": Method("dualsc", loop),
        "InMeMo": Method("random", loop, inmemo=True),
        "CCV": Method(settings=loop),
        "no prompt": Method(settings=whole_model),
        "no cycle": Method(settings=replace(loop, objective="entropy")),
        "first pass": Method(settings=replace(loop, gradient="first")),
        "second pass": Method(settings=replace(loop, gradient="second")),
        "border": Method(settings=replace(loop, tune="border")),
    }

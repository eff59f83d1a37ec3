"""Tables 1 to 3 in Markdown, from each case's figures."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ..evaluation.bootstrap import Interval, paired_difference
from .run import Trial

_TABLE_1 = ("RS", "Nearest", "VPR", "DualSC", "InMeMo")
_TABLE_2 = {"no prompt": "Cycle, tuning the model", "no cycle": "Prompt, lowering entropy"}
_TABLE_3 = {
    "first pass": "Image prompt, first pass only",
    "second pass": "Image prompt, second pass only",
    "border": "Border prompt, both passes",
}


def means(trials: Sequence[Trial], method: str, figure: str) -> list[float]:
    """The mean of a figure in each data set, then the mean of those."""
    names = dict.fromkeys(trial.data_set for trial in trials)
    each = [fmean(t.figures[method][figure] for t in trials if t.data_set == n) for n in names]
    return [*each, fmean(each)]


def gain(trials: Sequence[Trial], method: str) -> Interval:
    """What the loop adds to a method's average Dice, times 100."""
    after, before = (
        [100 * trial.figures[method][figure] for trial in trials]
        for figure in ("dice_after", "dice_before")
    )
    return paired_difference(after, before, groups=[trial.data_set for trial in trials])


def markdown(trials: Sequence[Trial]) -> str:
    counts = Counter(trial.data_set for trial in trials)
    columns = [f"{_plain(name)} ({count})" for name, count in counts.items()]
    header = ["Method", *columns, "Average", "Change (95% interval)", "Cycle score", "Steps"]

    def row(title: str, method: str, when: str = "after") -> list[str]:
        dice = [f"{100 * mean:.2f}" for mean in means(trials, method, f"dice_{when}")]
        cycle = f"{100 * means(trials, method, f'cycle_{when}')[-1]:.1f}".replace("nan", "")
        if when == "before":
            return [title, *dice, "", cycle, ""]
        steps = means(trials, method, "steps")[-1]
        return [title, *dice, f"{gain(trials, method):.2f}", cycle, f"{steps:.1f}"]

    plain, full = row("No cycle, no prompt", "CCV", "before"), row("CCV", "CCV")
    tables = {
        "Table 1: choosing examples, without and with CCV": [
            line for m in _TABLE_1 for line in (row(m, m, "before"), row(f"{m} + CCV", m))
        ],
        "Table 2: the cycle and the prompt, with one fixed context": [
            plain,
            *(row(title, method) for method, title in _TABLE_2.items()),
            full,
        ],
        "Table 3: where the prompt acts, with one fixed context": [
            *(row(title, method) for method, title in _TABLE_3.items()),
            full,
        ],
    }
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(
        f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *rows))
        for title, rows in tables.items()
    )


def _plain(text: str) -> str:
    """A user's name, with nothing left that Markdown would act on."""
    return re.sub(r"[|<>&*`\[\]\\\n]", lambda match: f"&#{ord(match[0])};", text)

"""A run's losses and validation scores as a picture."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from jinja2 import Environment, PackageLoader

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
_WIDTH, _HEIGHT = 520, 200


def draw_curves(history: Sequence[dict[str, float]]) -> str:
    """SVG. Columns of the history that start with "loss " or "val " each become a line."""
    last = max(row["step"] for row in history)
    panels = [
        _panel("Training loss", history, "loss ", last, None),
        _panel("Validation score", history, "val ", last, 1.0),
    ]
    template = Environment(loader=PackageLoader(__package__), autoescape=True).get_template(
        "curves.html"
    )
    return template.render(panels=panels, last=int(last), width=_WIDTH, height=_HEIGHT)


def _panel(
    title: str, history: Sequence[dict[str, float]], prefix: str, last: float, top: float | None
) -> dict[str, Any]:
    series: dict[str, list[tuple[float, float]]] = {}
    for row in history:
        for column, value in row.items():
            if column.startswith(prefix):
                series.setdefault(column.removeprefix(prefix), []).append((row["step"], value))
    top = top or max((value for points in series.values() for _, value in points), default=0) or 1
    lines = [
        (name, colour, [(_WIDTH * step / last, _HEIGHT * (1 - v / top)) for step, v in points])
        for (name, points), colour in zip(series.items(), cycle(_COLOURS), strict=False)
    ]
    return {"title": title, "top": top, "lines": lines}

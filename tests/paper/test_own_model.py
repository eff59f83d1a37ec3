import re
from pathlib import Path

from monai_ccv.cycle.verification import accuracy
from tests.paper.toys import write_data_set

PAGE = Path(__file__).parents[2] / "docs/own-model.md"


def test_the_code_on_the_page_runs_and_finds_the_square(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("monai_ccv.paper.inmemo.STEPS", 4)
    monkeypatch.setattr("monai_ccv.context.vpr._STEPS", 5)
    write_data_set(tmp_path / "labelled", 15)
    page = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(code, page)
    truth, outcome = page["truth"][None], page["outcome"]
    assert accuracy(page["mask"].float(), truth) > 0.9
    assert accuracy(outcome.scores, truth) > accuracy(outcome.initial, truth) + 0.3
    assert capsys.readouterr().out.count("## Table") == 3

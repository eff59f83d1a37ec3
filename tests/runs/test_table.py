import re
import shutil
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from monai_ccv.evaluation.jobs import Outcome
from monai_ccv.evaluation.table import cell
from tests.runs.helpers import Threshold, rows, run, statuses, write_scans


def test_names_stay_text(tmp_path, output):
    run(write_scans(tmp_path / "scans", ["=cmd()", "007", "a,b é"]), output)
    assert list(statuses(output)) == ["007", "'=cmd()", "a,b é"]


@given(st.text('=+-@;\t\r\n "a1'))
@settings(derandomize=True, deadline=None)
def test_no_cell_starts_a_formula_however_it_is_split(text):
    for part in re.split("[;\t\r\n]", cell(text)):
        assert not part.lstrip(' "').startswith(tuple("=+-@"))
    assert cell(text).replace("'", "") == text


def test_numbers_keep_their_sign_and_small_ones_their_digits():
    assert [cell(x) for x in (-0.5, 123456.78912, 0.000012345678)] == [-0.5, 123456.7891, 1.235e-5]


def test_an_edited_table_and_a_foreign_report_are_kept(scans, output):
    run(scans, output)
    for name in ("results.csv", "report.html"):
        (output / name).write_text("my notes")
    for _ in range(2):
        summary = run(scans, output).summary
        assert (summary.table.name, summary.report.name) == ("results-2.csv", "report-2.html")
    assert (
        (output / "results.csv").read_text() == (output / "report.html").read_text() == "my notes"
    )
    assert len(rows(output, "results-2.csv")) == 3


def test_the_users_copy_of_the_table_is_kept(scans, output):
    run(scans, output)
    shutil.copy(output / "results.csv", output / "results-2.csv")
    run(scans, output, Threshold(250))
    assert rows(output, "results-2.csv") != rows(output)


def test_a_table_that_excel_holds_is_written_beside_it(scans, output, monkeypatch):
    run(scans, output)
    write_scans(scans, ["d"])
    real = Path.replace

    def as_on_windows(self, target):
        if Path(target).name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return real(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        run(scans, output)
    assert (len(rows(output)), len(rows(output, "results-2.csv"))) == (3, 4)
    run(scans, output)
    assert len(rows(output)) == 4
    assert not (output / "results-2.csv").exists()


def test_a_job_with_no_mask_adds_columns_and_details(scans, output):
    class Classify(Threshold):
        def __call__(self, data):
            return Outcome(None, {"kind": "round"}, details={"boxes": [1]})

    run(scans, output, Classify())
    evaluator = run(scans, output, Classify())
    assert evaluator.computed == 0
    assert [row["kind"] for row in rows(output)] == ["round"] * 3
    assert evaluator.summary.records[0].details == {"boxes": [1]}
    assert not list(output.rglob("*.png"))

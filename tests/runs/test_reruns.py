import errno
import json
import os
import signal
import weakref
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from ignite.engine import Events

from monai_ccv import io
from monai_ccv.errors import InputError
from monai_ccv.evaluation.engine import CaseEvaluator
from monai_ccv.evaluation.folder import OutputFolder
from tests.runs.helpers import Threshold, disc, load, rows, run, save, statuses, write_scans

DONE = {"a": "done", "b": "done", "deep/c": "done"}


def raising(error, at):
    def before(name):
        if name == at:
            raise error

    return before


def correct(path):
    mask = np.zeros((48, 64), np.uint8)
    mask[:5, :7] = 1
    return save(path, mask).read_bytes()


def test_each_case_gets_its_mask_row_and_record(scans, output):
    run(scans, output)
    truth = disc(102)[1]
    assert np.array_equal(load(output / "deep/c.png"), truth)
    row = rows(output)[2]
    assert (row["case"], row["class"], row["name"]) == ("deep/c", "1", "disc")
    assert (float(row["size"]), row["unit"]) == (truth.sum(), "pixels")
    assert float(row["estimated_dice"]) == pytest.approx(5 * truth.mean(), abs=1e-4)
    record = json.loads((output / "records/deep/c.ccv.json").read_text())
    assert record["version"] == 1
    assert record["mask_hash"] == io.fingerprint([output / "deep/c.png"])
    assert record["input_hash"] == io.fingerprint([scans / "deep/c.png"])


def test_a_rerun_with_nothing_to_do_prepares_nothing(scans, output):
    run(scans, output)
    table = rows(output)
    job = run(scans, output).job
    assert (job.seen, job.prepared) == ([], 0)
    assert rows(output) == table


def test_a_rerun_redoes_only_what_changed(scans, output):
    run(scans, output)
    save(scans / "a.png", disc(7)[0])
    (output / "b.png").unlink()
    os.utime(scans / "deep/c.png")
    assert run(scans, output).job.seen == ["a", "b"]
    assert np.array_equal(load(output / "a.png"), disc(7)[1])
    assert run(scans, output, Threshold(100)).job.seen == list(DONE)


def test_moved_folders_are_not_redone(scans, output, tmp_path):
    run(scans, output)
    evaluator = run(scans.rename(tmp_path / "x"), output.rename(tmp_path / "y"))
    assert (evaluator.job.seen, evaluator.failures) == ([], {})


def test_bad_cases_do_not_stop_the_rest(scans, output):
    (scans / "a.png").write_bytes(b"not a picture")
    evaluator = run(scans, output, Threshold(before=raising(KeyError("Doe^Jane"), "b")))
    assert statuses(output) == DONE | {"a": "failed", "b": "failed"}
    assert "a.png" in evaluator.failures["a"]
    assert "KeyError" in evaluator.failures["b"]
    assert not any(b"Jane" in p.read_bytes() for p in output.rglob("*") if p.is_file())
    assert run(scans, output).job.seen == ["b"]


def test_a_case_that_fails_when_redone_loses_its_old_mask(scans, output):
    run(scans, output)
    old = (output / "deep/c.png").read_bytes()
    (scans / "deep/c.png").write_bytes(b"cut short")
    run(scans, output)
    assert not (output / "deep/c.png").exists()
    assert (output / "records/deep/c.png.old").read_bytes() == old
    assert (rows(output)[2]["status"], rows(output)[2]["size"]) == ("failed", "")


def test_a_corrected_mask_is_kept_and_measured(scans, output):
    run(scans, output)
    edit = correct(output / "b.png")
    for _ in range(2):
        job = run(scans, output, Threshold(100)).job
        row = rows(output)[1]
        assert "b" not in job.seen
        assert (output / "b.png").read_bytes() == edit
        assert (row["status"], float(row["size"]), row["review"]) == ("corrected", 35, "no")
        assert row["estimated_dice"] == ""


def test_a_correction_made_during_the_run_is_kept(scans, output):
    run(scans, output)
    run(scans, output, Threshold(100, lambda name: name == "b" and correct(output / "b.png")))
    assert load(output / "b.png").sum() == 35
    assert statuses(output)["b"] == "corrected"


def test_a_correction_of_a_scan_that_has_changed_is_flagged(scans, output):
    run(scans, output)
    correct(output / "b.png")
    save(scans / "b.png", disc(7)[0])
    run(scans, output)
    assert (rows(output)[1]["status"], rows(output)[1]["review"]) == ("corrected", "yes")


def test_an_unreadable_correction_fails_and_is_kept(scans, output):
    run(scans, output)
    (output / "b.png").write_bytes(b"half saved")
    assert list(run(scans, output).failures) == ["b"]
    assert (output / "b.png").read_bytes() == b"half saved"
    correct(output / "b.png")
    run(scans, output)
    assert statuses(output)["b"] == "corrected"


def test_a_mask_drawn_for_a_failed_case_is_a_correction(scans, output):
    run(scans, output, Threshold(before=raising(MemoryError(), "b")))
    correct(output / "b.png")
    run(scans, output)
    assert statuses(output) == DONE | {"b": "corrected"}


def test_another_format_replaces_our_masks_and_copies_corrections(scans, output):
    run(scans, output)
    correct(output / "b.png")
    for _ in range(2):
        assert not run(scans, output, mask_format="nifti").failures
    assert sorted(p.name for p in output.glob("[ab].*")) == ["a.nii.gz", "b.nii.gz", "b.png"]
    assert nib.load(output / "b.nii.gz").get_fdata().sum() == 35
    (output / "b.png").unlink()
    run(scans, output, mask_format="nifti")
    assert nib.load(output / "b.nii.gz").get_fdata().sum() == 35
    assert statuses(output)["b"] == "corrected"


@pytest.mark.parametrize("record", [None, "{", '{"version": 1}', "[]"])
def test_a_file_that_no_record_shows_to_be_ours_is_left(scans, output, record):
    theirs = correct(output / "a.png")
    if record:
        (output / "records").mkdir()
        (output / "records/a.ccv.json").write_text(record)
    for _ in range(2):
        assert list(run(scans, output).failures) == ["a"]
        assert (output / "a.png").read_bytes() == theirs


def test_another_scan_of_the_same_name_does_not_replace_a_result(scans, output, tmp_path):
    run(scans, output)
    others = write_scans(tmp_path / "others", ["a", "d"], first_seed=7)
    assert list(run(others, output).failures) == ["a"]
    assert np.array_equal(load(output / "a.png"), disc(100)[1])
    assert statuses(output) == DONE | {"a": "failed", "d": "done"}
    assert run(scans, output).job.seen == []


def test_earlier_results_stay_in_the_table_and_show_their_age(scans, output):
    run(scans, output)
    correct(output / "b.png")
    run(scans / "a.png", output, Threshold(100))
    assert statuses(output) == {"a": "done", "b": "corrected", "deep/c": "outdated"}
    assert rows(output)[1]["size"] == ""


def test_other_jobs_newer_records_and_running_runs_are_refused(scans, output):
    run(scans, output)
    other = Threshold()
    other.name = "other"
    with pytest.raises(InputError, match="results of threshold"):
        run(scans, output, other)
    with OutputFolder(output).locked(), pytest.raises(InputError, match="Another run"):
        run(scans, output)
    (output / "records/a.ccv.json").write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer"):
        run(scans, output)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_table_of_what_is_left(scans, output, stop):
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run(scans, output, Threshold(before=lambda name: name == "b" and signal.raise_signal(stop)))
    assert statuses(output) == {"a": "done", "b": "pending", "deep/c": "pending"}
    assert run(scans, output).job.seen == ["b", "deep/c"]


def test_an_interrupt_does_not_pass_off_old_results_as_current(scans, output):
    run(scans, output)
    write_scans(scans, ["a", "deep/c"], first_seed=7)
    with pytest.raises(KeyboardInterrupt):
        run(scans, output, Threshold(before=raising(KeyboardInterrupt(), "a")))
    assert statuses(output) == {"a": "outdated", "b": "done", "deep/c": "outdated"}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("fault", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("survived", range(6))
def test_a_rerun_recovers_from_a_stop_at_any_write(scans, output, monkeypatch, fault, survived):
    run(scans, output, Threshold(250))
    real, writes = Path.replace, iter(range(survived))

    def replace(self, target):
        if next(writes, None) is None:
            raise fault
        return real(self, target)

    with monkeypatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr(Path, "replace", replace)
        run(scans, output)
    (output / "deep/.partial-0123.png").write_bytes(b"half")
    assert not run(scans, output).failures
    assert statuses(output) == DONE
    for seed, name in enumerate(DONE, 100):
        assert np.array_equal(load(output / f"{name}.png"), disc(seed)[1])
    assert not list(output.rglob(".partial-*"))


def test_scans_are_let_go_as_the_run_goes_on(tmp_path, output):
    alive, counts = [], []
    cases = io.find_cases(write_scans(tmp_path / "scans", range(20))).cases
    evaluator = CaseEvaluator(cases, Threshold(), output)

    @evaluator.on(Events.ITERATION_COMPLETED)
    def count(engine):
        alive.append(weakref.ref(engine.state.output["image"]))
        counts.append(sum(image() is not None for image in alive))

    evaluator.run()
    assert len(counts) == 20
    assert max(counts) <= 3


def test_an_evaluator_can_run_twice(scans, output):
    evaluator = run(scans, output)
    (output / "deep/c.png").unlink()
    evaluator.run()
    assert evaluator.job.seen == [*DONE, "deep/c"]

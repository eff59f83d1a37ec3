"""The Deploy app on the real SDK, in the environment that `.ci/install-hosts` gives it."""

import os
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest

from monai_ccv.apps import hosts
from monai_ccv.errors import InputError
from monai_ccv.task.familiarity import FEWEST
from tests.apps.hosts import here, line, need, shell
from tests.apps.scenes import OBLIQUE, ball, dice, seg_voxels, write_series
from tests.io import builders
from tests.runs.helpers import rows


@pytest.fixture
def sdk(work, monkeypatch):
    programs = Path(sys.prefix, "deploy", "bin")
    need(programs.is_dir(), "the Deploy SDK is not installed")
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")


def test_a_study_gets_the_commands_mask_as_a_seg(work, sdk):
    for seed in range(10, 10 + FEWEST):  # enough for an estimate
        write_series(work / "examples" / "images" / str(seed), seed)
        builders.slicer(work / f"examples/masks/{seed}.nrrd", ball(seed)[1], {1: "liver"}, OBLIQUE)
    [source, *_] = write_series(work / "study" / "ct", 1)
    write_series(work / "study" / "mr", 2, Modality="MR", StudyInstanceUID=source.StudyInstanceUID)
    assert here("monai-ccv fetch --output examples/weights") == 0

    said = shell(
        "export HF_HOME=none HF_HUB_CACHE=none; " + line("pipeline", "python -m monai_ccv")
    )
    assert builders.PATIENT_ID not in said and not (work / "none").exists()
    assert here("monai-ccv segment study --examples examples --output command") == 0
    [seg] = (work / "outbox").rglob("*.dcm")
    mask = seg_voxels(seg, work / "study" / "ct")
    assert np.array_equal(mask, seg_voxels(work / "command" / "ct.dcm", work / "study" / "ct"))
    assert dice(mask, ball(1)[1]) > 0.7

    [row], header = rows(work / "command"), pydicom.dcmread(seg)
    assert header.StudyInstanceUID == source.StudyInstanceUID
    flag, _, estimate = header.SeriesDescription.partition(", estimated Dice ")
    assert flag == {"yes": "REVIEW", "no": "Not flagged"}[row["review"]]
    assert float(estimate) == pytest.approx(float(row["estimated_dice"]), abs=0.006)


def test_a_study_with_no_scan_ends_in_one_sentence(work, sdk):
    write_series(work / "examples" / "images" / "a", 0)
    builders.volume(work / "examples" / "masks" / "a.nrrd", ball(0)[1], OBLIQUE)
    (work / "study").mkdir()
    said = shell(line("pipeline", "python -m monai_ccv"), status=2)
    assert "holds no scan" in said and "Traceback" not in said


@pytest.mark.skipif(sys.version_info < (3, 14), reason="the SDK runs here")
def test_a_python_too_new_for_the_sdk_is_named():
    with pytest.raises(InputError, match=r"Python 3\.13"):
        hosts.install("deploy")

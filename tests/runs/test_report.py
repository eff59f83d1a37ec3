import base64
import os
import shutil
from dataclasses import replace
from io import BytesIO

import nibabel as nib
import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label
from monai_ccv.evaluation.previews import make_preview
from monai_ccv.evaluation.report import write_report
from monai_ccv.task.intensity import Intensity
from tests.runs.helpers import Threshold, rows, run, write_scans

MARKUP = "<img src=x onerror=alert(1)>\"'&"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails the test on any error, pop-up or request."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("data:", "file:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults


def write_cone(path):
    i, j, k = np.indices((40, 30, 20))
    inside = (np.hypot(i - 20, j - 15) < k - 4) & (k < 15)
    path.parent.mkdir(exist_ok=True)
    nib.save(nib.Nifti1Image(inside * np.float32(200), np.diag([1, 1, 3, 1])), path)
    return path


def decode(url):
    return np.array(Image.open(BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGBA"))


def test_doubtful_cases_come_first_with_their_reasons(tmp_path, output, page):
    scans = write_scans(tmp_path / "scans", "abcdef")
    (scans / "z.png").write_bytes(b"broken")
    page.goto(run(scans, output).summary.report.as_uri())
    table = sorted(rows(output), key=lambda row: float(row["estimated_dice"] or -1))
    expect(page.locator("main h3")).to_have_text([row["case"] for row in table])
    expect(page.locator(".notice")).to_contain_text("holds patient images")

    flagged = [row["case"] for row in table if row["reason"] == "It is small."]
    assert 0 < len(flagged) < 6
    page.get_by_role("button", name="To check").click()
    expect(page.locator("main article:visible h3")).to_have_text(flagged)
    expect(page.locator("main article:visible .reasons").first).to_have_text("It is small.")

    suggestion = page.locator("#next a").first
    suggestion.click()
    expect(page.locator("dialog h3")).to_have_text(suggestion.inner_text())


def test_a_volume_scrolls_and_its_outline_can_be_hidden(tmp_path, output, page):
    page.goto(run(write_cone(tmp_path / "cone.nii.gz"), output).summary.report.as_uri())
    page.locator(".stage").click()
    number, overlay = page.locator("dialog output"), page.locator("dialog .overlay")
    expect(number).to_have_text("15")
    widest = decode(overlay.get_attribute("src"))[..., 3]
    page.keyboard.press("ArrowDown")
    expect(number).to_have_text("14")
    assert 0 < decode(overlay.get_attribute("src"))[..., 3].sum() < widest.sum()
    page.locator("dialog .stage").hover()
    page.mouse.wheel(0, 100)
    expect(number).to_have_text("15")
    assert overlay.evaluate("image => image.decode().then(() => image.naturalWidth)") == 160
    page.keyboard.press("o")
    expect(overlay).to_be_hidden()


def test_names_stay_text(tmp_path, output, page):
    job = Threshold()
    job.labels = (Label(1, f"</script>{MARKUP}"),)
    scans = write_scans(tmp_path / "scans", [MARKUP, "b"])
    page.goto(run(scans, output, job, skipped=[(MARKUP, MARKUP)]).summary.report.as_uri())
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator("td").first).to_have_text(job.labels[0].name)
    assert page.locator("img[src=x]").count() == 0


def test_a_thousand_volumes_open_and_can_be_searched(tmp_path, output, page):
    evaluator = run(write_cone(tmp_path / "cone.nii.gz"), output)
    record, preview = evaluator.summary.records[0], evaluator.folder.preview("cone")
    records = [replace(record, case=f"case{index:04d}") for index in range(1000)]
    write_report(records, lambda name: preview, [], output / "many.html")
    page.goto((output / "many.html").as_uri())
    expect(page.locator("main article")).to_have_count(1000)
    assert 0 < page.locator("input[type=range]").count() < 1000
    page.locator("#search").fill("case099")
    expect(page.locator("main article:visible")).to_have_count(10)
    page.locator("#case-998 .stage").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog h3")).to_have_text("case0999")


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_only_the_owner_may_read_pictures_of_patients(scans, output):
    run(scans, output)
    pictured = [p for p in output.rglob("*") if p.is_file() and b"data:image" in p.read_bytes()]
    assert len(pictured) == 4
    assert {path.stat().st_mode & 0o077 for path in pictured} == {0}


def test_a_speck_stays_visible_and_in_its_place():
    mask = torch.zeros(1, 2000, 3000, dtype=torch.uint8)
    mask[0, 501:503, 2251:2253] = 1
    preview = make_preview(mask.float(), Annotation(mask), Threshold.labels, Intensity())
    (_, whole), (scan, close) = preview["frames"][0]["views"]
    assert np.argwhere(decode(whole)[..., 3]).tolist() == [[64, 288]]
    assert decode(scan)[decode(close)[..., 3] > 0][:, 0].mean() > 150


def test_oblong_pixels_are_shown_in_proportion():
    image = MetaTensor(torch.rand(1, 20, 20, 3), affine=torch.diag(torch.tensor([1.0, 2, 5, 1])))
    scan, _ = make_preview(image, None, (), Intensity())["frames"][0]["views"][0]
    assert decode(scan).shape[:2] == (80, 40)

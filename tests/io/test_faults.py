import gzip
import logging
import struct
import traceback
import zlib

import nibabel as nib
import numpy as np
import pytest

from monai_ccv import io
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from tests.io import builders as build
from tests.io.builders import PATIENT, PATIENT_ID, annotation, scan, volume

LABELS = (Label(1, "a"),)


def any_scan(path):
    if path.suffix == ".dcm":
        return build.save(path, build.instance(scan((40, 40))))
    if path.suffix in (".png", ".jpg", ".tif", ".bmp"):
        return build.picture(path, (scan((40, 40)) % 256).astype(np.uint8))
    return volume(path, scan())


@pytest.mark.parametrize("kept", [0, 0.1, 0.8])
@pytest.mark.parametrize(
    "extension", ["png", "jpg", "tif", "bmp", "nii", "nii.gz", "nrrd", "mha", "dcm"]
)
def test_a_truncated_file_is_a_case_that_fails_by_name(tmp_path, extension, kept):
    path = any_scan(tmp_path / f"bad.{extension}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    any_scan(tmp_path / f"good.{extension}")
    bad, good = io.find_cases(tmp_path).cases
    assert io.read_image(good).any() and bad.fingerprint != good.fingerprint
    with pytest.raises(InputError, match=f"bad.{extension} "):
        io.read_image(bad)


def test_a_series_that_lost_its_last_slice_is_not_passed_off_as_whole(tmp_path):
    folder = build.series(tmp_path / "a", build.slices(scan()))
    (folder / "IM005").write_bytes((folder / "IM005").read_bytes()[:400])
    [case] = io.find_cases(tmp_path).cases
    with pytest.raises(InputError, match="IM005"):
        io.read_image(case)


def claims(folder, side):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    (folder / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    sizes = f"{side} {side} {side}"
    (folder / "b.nrrd").write_text(
        f"NRRD0004\ntype: short\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: raw\n\n0"
    )
    (folder / "c.mha").write_text(
        f"NDims = 3\nDimSize = {sizes}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n0"
    )
    claim = {"Rows": side, "Columns": side, "NumberOfFrames": side}
    build.save(folder / "d.dcm", build.instance(scan((4, 4)), **claim))
    return io.find_cases(folder).cases


@pytest.mark.parametrize(("side", "cause"), [(30000, "above the limit"), (1000, "shorter than")])
def test_a_huge_claim_is_refused_from_the_header(tmp_path, side, cause):
    cases = claims(tmp_path, side)
    assert len(cases) == 4
    for case in cases:
        with pytest.raises(InputError, match=cause):
            io.read_image(case)


def test_a_picture_that_claims_too_many_pixels(tmp_path):
    data = bytearray(any_scan(tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 60000, 60000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="above the limit of 178 megapixels"):
        io.read_image(tmp_path / "a.png")


def test_a_scan_given_as_a_mask_has_too_many_classes(tmp_path):
    with pytest.raises(InputError, match="above the limit of 255"):
        io.read_mask(volume(tmp_path / "a.nii", scan()))


def test_patient_details_reach_no_message_log_or_warning(tmp_path, caplog, recwarn, capfd):
    datasets = build.slices(scan(), SeriesDescription=PATIENT, SpecificCharacterSet="ISO_IR 192")
    for dataset in datasets:
        dataset.add_new("StudyID", "SH", PATIENT_ID * 3)  # too long, which pydicom likes to quote
        dataset.add_new("PatientSex", "CS", PATIENT)
    build.series(tmp_path / "good", datasets)
    datasets[0].add_new("RescaleSlope", "LO", PATIENT)
    build.series(tmp_path / "bad", datasets)
    recwarn.clear()
    caplog.clear()
    caplog.set_level(logging.DEBUG)

    bad, good = (found := io.find_cases(tmp_path)).cases
    said = [repr(found), repr(io.read_image(good).meta)]
    with pytest.raises(InputError) as error:
        io.read_image(bad)
    said += traceback.format_exception(error.value)
    for format in "seg", "rtstruct", "nrrd", "nifti":
        path = io.mask_path(good, tmp_path / format, format)
        mask = annotation(build.two_classes() % 2)
        io.write_mask(mask, case=good, labels=LABELS, path=path, format=format)
    said += [caplog.text, *capfd.readouterr(), *(str(warning.message) for warning in recwarn)]
    assert not [text for text in said if "Zzyzx" in text or PATIENT_ID in text]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), io.atomic_write(tmp_path / "a.csv") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("format", ["nifti", "nrrd", "seg", "rtstruct"])
def test_a_full_disk_leaves_no_half_written_mask(tmp_path, format):
    resource = pytest.importorskip("resource")
    case = io.as_case(build.series(tmp_path / "scan", build.slices(scan())))
    mask, path = annotation((scan() % 2).astype(np.uint8)), io.mask_path(case, tmp_path, format)
    io.write_mask(mask, case=case, labels=LABELS, path=path, format=format)
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 30, limits[1]))
    try:
        with pytest.raises(OSError):
            io.write_mask(mask, case=case, labels=LABELS, path=path, format=format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == whole
    assert set(tmp_path.iterdir()) == {path, tmp_path / "scan"}

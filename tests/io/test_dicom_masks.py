import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import torch

from monai_ccv import Examples, io
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from tests.io import builders as build
from tests.io.builders import SHAPE, scan, series, slices, two_classes

LABELS = Label(3, "tumeur é", (200, 40, 40)), Label(300, "core", (0, 90, 250)), Label(301, "none")
WHOLE, CORE = two_classes() > 0, two_classes() == 2
OVERLAPPING = Annotation.from_masks([(3, torch.tensor(WHOLE)), (300, torch.tensor(CORE))])


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def by_itk(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path)).T


def written(tmp_path, case, mask, format, labels=LABELS):
    path = io.mask_path(case, tmp_path / "out", format)
    io.write_mask(mask, case=case, labels=labels, path=path, format=format, description="check me")
    return path


@pytest.mark.parametrize(
    ("scan", "seg", "reference"),
    [
        ("liver_ct/series", "liver_ct/liver.dcm", "liver_ct/liver_seg.nrrd"),
        ("odd_size/series", "odd_size/label.seg", "odd_size/label.nrrd"),
        ("odd_size/mf.dcm", "odd_size/label.seg", "odd_size/label.nrrd"),
    ],
)
def test_a_real_seg_equals_its_reference(shared, scan, seg, reference):
    data = shared / "data/dicom"
    mask = io.read_mask(data / seg, case=io.as_case(data / scan))
    assert np.array_equal(mask.label_map(), by_itk(data / reference))


def test_real_overlapping_segments_equal_their_references(shared):
    data = shared / "data/dicom/liver_ct"
    case = io.as_case(data / "series")
    mask = io.read_mask(data / "partial_overlaps.dcm", case=case)
    maps = [by_itk(path) for path in data.glob("partial_overlaps-*.nrrd")]
    assert list(mask.counts()) == [1, 2, 3, 4, 5]
    for value in mask.counts():
        assert np.array_equal(mask.mask(value), np.any([one == value for one in maps], axis=0))
    gapped = data / "liver_spine_gapped_seg.nrrd"
    assert np.array_equal(io.read_mask(gapped, case=case).label_map(), by_itk(gapped))


def test_a_real_rtstruct_meets_its_reference(shared):
    data = shared / "data/dicom/lung_ct"
    case = io.as_case(data / "series")
    ours = io.read_mask(data / "DCM_RS_00060.dcm", case=case).mask(1)
    theirs = io.read_mask(data / "mask.nii.gz", case=case).mask(1)
    assert theirs.sum() == np.count_nonzero(nib.load(data / "mask.nii.gz").dataobj)
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) >= 0.99


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_with_omitted_frames_lands_on_its_slices(tmp_path, kind):
    datasets, values = slices(scan()), two_classes()
    values[..., 2:4] = 0
    path = build.seg(tmp_path / "a.dcm", datasets, {"a": values == 1, "b": values == 2}, kind)
    case = io.as_case(series(tmp_path / "scan", datasets))
    assert np.array_equal(io.read_mask(path, case=case).label_map(), values)
    assert [label.name for label in io.read_labels(path)] == ["a", "b"]


def test_a_mask_of_another_scan_is_refused(tmp_path):
    case, other = io.as_case(series(tmp_path / "scan", slices(scan()))), slices(scan())
    for path in (
        build.seg(tmp_path / "a.dcm", other, {"a": WHOLE}),
        build.rtstruct(tmp_path / "b.dcm", other[0], {"a": [("CLOSED_PLANAR", 1, square(1, 5))]}),
    ):
        with pytest.raises(InputError, match="drawn on another scan"):
            io.read_mask(path, case=case)


def test_rtstruct_holes_islands_and_empty_regions(tmp_path):
    datasets, closed = slices(scan()), "CLOSED_PLANAR"
    regions = {
        "empty": [],
        "isocentre": [("POINT", 2, [(3, 3)])],
        "ring": [(closed, 1, square(*ends)) for ends in [(2.5, 7.5), (0.5, 9.5), (4.5, 5.5)]],
        "apart": [(closed, 2, square(0.5, 2.5)), (closed, 2, square(7.5, 30))],
        "crossing": [(closed, 3, square(0.5, 4.5)), (closed, 3, square(2.5, 6.5))],
        "through centres": [(closed, 4, square(2, 5))],
    }
    case = io.as_case(series(tmp_path / "scan", datasets))
    path = build.rtstruct(tmp_path / "rs.dcm", datasets[0], regions)
    truth = np.zeros(SHAPE, np.uint8)
    truth[1:10, 1:10, 1], truth[3:8, 3:8, 1], truth[5, 5, 1] = 3, 0, 3
    truth[1:3, 1:3, 2] = truth[8:, 8:, 2] = 4
    truth[1:5, 1:5, 3] = truth[3:7, 3:7, 3] = 5
    truth[2:6, 2:6, 4] = 6
    assert np.array_equal(io.read_mask(path, case=case).label_map(), truth)
    assert [label.name for label in io.read_labels({path: case})] == list(regions)[2:]

    picked = Examples.from_pairs([(case, path)], labels=[Label(9, "Ring")])
    assert np.array_equal(picked.items[0].load()[1].label_map(), (truth == 3) * 9)


def test_a_seg_beside_its_series_is_found(tmp_path):
    datasets = slices(scan())
    build.seg(series(tmp_path / "images" / "a", datasets) / "SEG1", datasets, {"x": WHOLE})
    (tmp_path / "masks").mkdir()
    assert np.array_equal(Examples.from_folder(tmp_path).items[0].load()[1].mask(1), WHOLE)


def bare(datasets):
    for dataset in datasets:
        for keyword in (
            *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate"),
            *("StudyTime", "StudyID", "AccessionNumber", "SeriesNumber", "SliceThickness"),
        ):
            delattr(dataset, keyword)
    return datasets


SOURCES = {
    "series": lambda folder: series(folder, slices(scan())[::-1]),
    "bare": lambda folder: series(folder, bare(slices(scan()))),
    "sagittal": lambda folder: series(folder, slices(scan(), build.AXIAL[[2, 0, 1, 3]])),
    "enhanced": lambda folder: build.save(folder, build.enhanced(scan(), [5, 3, 4, 0, 1, 2])),
}


@pytest.mark.parametrize("source", SOURCES)
def test_our_seg_is_valid_and_dcmqi_reads_the_same_voxels(tmp_path, source):
    case = io.as_case(SOURCES[source](tmp_path / "scan"))
    path = written(tmp_path, case, OVERLAPPING, "seg")
    assert build.dciodvfy_errors(path) == []
    theirs = build.dcmqi_masks(path, case)
    assert set(theirs) == {1, 2}
    assert np.array_equal(theirs[1], WHOLE) and np.array_equal(theirs[2], CORE)

    seg, first = pydicom.dcmread(path), pydicom.dcmread(case.files[0])
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == first.SeriesInstanceUID
    assert (seg.StudyInstanceUID, seg.PatientID) == (
        first.StudyInstanceUID,
        first.get("PatientID", ""),
    )
    assert {segment.SegmentAlgorithmType for segment in seg.SegmentSequence} == {"AUTOMATIC"}
    assert seg.SeriesDescription == "check me"
    assert io.read_labels(path) == LABELS[:2]
    assert torch.equal(io.read_mask(path, case=case).layers, OVERLAPPING.layers)


@pytest.mark.parametrize("source", SOURCES)
def test_our_rtstruct_is_valid_and_keeps_every_voxel(tmp_path, source):
    case = io.as_case(SOURCES[source](tmp_path / "scan"))
    specks = torch.tensor(np.random.default_rng(0).random(SHAPE) < 0.7)
    mask = Annotation.from_masks([(3, specks), (300, torch.tensor(CORE))])
    path = written(tmp_path, case, mask, "rtstruct")
    assert build.dciodvfy_errors(path) == []
    assert torch.equal(io.read_mask(path, case=case).layers, mask.layers)
    assert io.read_labels({path: case}) == LABELS[:2]
    assert pydicom.dcmread(path).StructureSetROISequence[0].ROIGenerationAlgorithm == "AUTOMATIC"


@pytest.mark.parametrize("format", ["seg", "rtstruct"])
def test_nothing_found_is_still_valid(tmp_path, format):
    case = io.as_case(SOURCES["bare"](tmp_path / "scan"))
    path = written(tmp_path, case, build.annotation(two_classes() * 0), format)
    assert build.dciodvfy_errors(path) == []
    assert not io.read_mask(path, case=case, labels=LABELS).layers.any()
    assert format != "seg" or build.dcmqi_masks(path, case) == {}


@pytest.mark.parametrize("format", ["seg", "rtstruct"])
def test_the_patient_is_copied_whatever_the_encoding(tmp_path, format):
    patient = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "PatientSex": "U"}
    case = io.as_case(series(tmp_path / "scan", slices(scan(), **patient)))
    dataset = pydicom.dcmread(written(tmp_path, case, OVERLAPPING, format))
    assert (dataset.PatientName, dataset.PatientSex) == ("Müller^Zoë", "U")


@pytest.mark.parametrize(
    "name",
    [
        *("liver_ct/series", "lung_ct/series", "odd_size/series", "odd_size/mf.dcm"),
        *(f"single_files/{name}.dcm" for name in ("693_J2KR", "OBXXXX1A_rle_2frame", "US1_J2KI")),
        *(f"single_files/{name}.dcm" for name in ("emri_small_jpeg_ls_lossless", "RG3_J2KI")),
    ],
)
def test_a_seg_of_each_real_source_is_valid(shared, tmp_path, name):
    case = io.as_case(shared / "data/dicom" / name)
    values = np.zeros(io.read_grid(case).shape, np.uint8)
    values[3:9, 2:15] = 3
    values[..., 0] = 0
    path = written(tmp_path, case, build.annotation(values), "seg", LABELS[:1])
    assert build.dciodvfy_errors(path) == []
    assert np.array_equal(io.read_mask(path, case=case).label_map(), values)
    if "single_files" not in name:
        assert np.array_equal(build.dcmqi_masks(path, case)[1], values > 0)


def test_a_format_that_cannot_hold_the_mask_is_refused_before_any_work(tmp_path):
    case = io.as_case(build.volume(tmp_path / "a.nii", scan()))
    for format, cause in ("png", "is a volume"), ("seg", "is not DICOM"), ("stl", "no format"):
        with pytest.raises(InputError, match=cause):
            io.mask_path(case, tmp_path, format)

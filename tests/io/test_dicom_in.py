import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from monai_ccv import Examples, io
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from tests.io import builders as build
from tests.io.builders import AXIAL, FLIP, SHAPE, instance, item, save, scan, series, slices


def names(found):
    return [case.name for case in found.cases]


def test_slices_are_ordered_by_position_alone(tmp_path):
    datasets = [
        slices(scan(), SeriesInstanceUID="1.2", StudyInstanceUID="1.3")[k]
        for k in (3, 0, 5, 1, 4, 2)
    ]
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber = number
    image = io.read_image(series(tmp_path, datasets))
    assert np.array_equal(image[0], scan())
    assert np.allclose(image.affine, FLIP @ AXIAL)


def test_each_series_is_a_case_and_the_rest_is_listed(tmp_path):
    folder, first = tmp_path / "patient" / "study", slices(scan(), SeriesNumber=3)
    series(folder, first, "A")
    series(folder, slices(scan(seed=1), SeriesNumber=4), "B")
    save(folder / "again", first[0])
    save(folder / "scout", instance(scan()[0], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "SeriesDescription": "Dose Report"}
    save(folder / "dose", instance(scan()[0], **capture))
    report = item(SOPClassUID=uid.XRayRadiationDoseSRStorage, SOPInstanceUID="1.2", Modality="SR")
    report.save_as(folder / "report", implicit_vr=True, enforce_file_format=True)
    build.seg(folder / "seg.dcm", first, {"a": build.two_classes() == 1})
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM")

    found = io.find_cases(tmp_path)
    assert names(found) == ["patient/study_3", "patient/study_4"]
    assert {path.name for path, _ in found.skipped} == {
        "again",
        "scout",
        "dose",
        "report",
        "seg.dcm",
    }
    assert np.array_equal(io.read_image(found.cases[1])[0], scan(seed=1))


def test_a_series_spread_over_folders_is_one_case_and_a_copy_is_another(tmp_path):
    datasets = slices(scan())
    series(tmp_path / "spread" / "p" / "0", datasets[:4])
    series(tmp_path / "spread" / "p" / "1", datasets[4:])
    [spread] = io.find_cases(tmp_path / "spread").cases
    assert spread.name == "p" and np.array_equal(io.read_image(spread)[0], scan())
    for name in "ab":
        series(tmp_path / "copies" / name, datasets[::-1], prefix=name)
    found = io.find_cases(tmp_path / "copies")
    assert names(found) == ["a", "b"]
    assert {case.fingerprint for case in found.cases} == {spread.fingerprint}
    assert names(io.find_cases((tmp_path / "copies" / "a").iterdir())) == ["a"]


@pytest.mark.parametrize(
    "kinds",
    [
        [{"SeriesDescription": text} for text in ("AX T1W_TSE", "t2_tse_tra", "ep2d_diff_ADC")],
        [{"SeriesDescription": text} for text in ("first", "second", "third")],
        [
            {"EchoTime": 10, "RepetitionTime": 500},
            {"EchoTime": 100, "RepetitionTime": 4000},
            {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]},
        ],
    ],
    ids=["by name", "by unknown name", "by timing"],
)
def test_only_series_like_the_examples_are_taken(tmp_path, kinds):
    def study(folder, numbers):
        shared = {"Modality": "MR", "StudyInstanceUID": uid.generate_uid()}
        made = [slices(scan(), SeriesNumber=n + 1, **shared, **kinds[n]) for n in numbers]
        for number, datasets in enumerate(made):
            series(folder, datasets, f"S{number}")
        return made[0]

    outlined = study(tmp_path / "ex" / "images" / "a", range(3))
    build.seg(tmp_path / "ex" / "masks" / "a.dcm", outlined, {"x": build.two_classes() == 1})
    examples = Examples.from_folder(tmp_path / "ex")
    assert [example.name for example in examples] == ["a_1"]

    study(tmp_path / "in" / "whole", range(3))
    series(tmp_path / "in" / "ct", slices(scan()))
    found = io.find_cases(tmp_path / "in", like=examples)
    assert names(found) == ["whole_1"]
    assert "no series of its study" in dict(found.skipped)[tmp_path / "in" / "ct"]
    assert len(io.find_cases(tmp_path / "in", like=examples, all_series=True).cases) == 4
    if examples.items[0].case.traits.weighting:
        study(tmp_path / "other", [1, 2])
        assert not io.find_cases(tmp_path / "other", like=examples).cases


@pytest.mark.parametrize(
    ("heights", "cause"),
    [
        ([0, 2, 4, 8, 10, 12], "missing"),
        ([0, 2, 4, 7, 10, 13], "uneven"),
        ([0, 0, 2, 2, 4, 4], "several images at one position"),
    ],
)
def test_uneven_slices_are_refused(tmp_path, heights, cause):
    datasets = slices(scan())
    for dataset, height in zip(datasets, heights, strict=True):
        dataset.ImagePositionPatient[2] = height
    with pytest.raises(InputError, match=f"liver .*{cause}"):
        io.read_image(series(tmp_path / "liver", datasets))


def test_rounded_positions_are_not_uneven(tmp_path):
    datasets = slices(scan())
    for index, dataset in enumerate(datasets):
        dataset.ImagePositionPatient[2] = round(index * 0.625, 1)
    assert io.read_image(series(tmp_path, datasets)).affine[2, 2] == pytest.approx(0.62)


def test_a_tilted_gantry_keeps_its_shear(tmp_path):
    tilted = AXIAL.copy()
    tilted[1:3, 1] = 1.25 * np.cos(0.3), -1.25 * np.sin(0.3)
    case = io.as_case(series(tmp_path / "head", slices(scan(), tilted)))
    assert np.allclose(io.read_image(case).affine, FLIP @ tilted, atol=1e-5)
    mask, labels = build.annotation(build.two_classes()), (Label(1, "a"), Label(2, "b"))
    for format in "nifti", "nrrd", "seg", "rtstruct":
        path = io.mask_path(case, tmp_path / format, format)
        io.write_mask(mask, case=case, labels=labels, path=path, format=format)
        assert np.array_equal(io.read_mask(path, case=case).layers, mask.layers)


def test_each_slice_has_its_own_slope_and_intercept(tmp_path):
    datasets = slices(scan(), Modality="PT")
    for k, dataset in enumerate(datasets):
        dataset.RescaleSlope, dataset.RescaleIntercept = k + 0.5, -k
    k = np.arange(SHAPE[2])
    assert np.array_equal(io.read_image(series(tmp_path, datasets))[0], scan() * (k + 0.5) - k)


def test_monochrome1_equals_its_monochrome2_twin(tmp_path):
    values = scan()[..., 0].astype(np.uint16)
    negative = instance(4095 - values, "MONOCHROME1", BitsStored=12, HighBit=11, Modality="DX")
    assert np.array_equal(io.read_image(save(tmp_path / "a", negative))[0], values)


@pytest.mark.parametrize(
    ("padding", "vr", "tag"), [(-2000, "SS", -2000), (-2000, "US", 63536), (30000, "SS", 30000)]
)
def test_padding_becomes_air(tmp_path, padding, vr, tag):
    values = scan() + 24
    values[0] = padding
    datasets = slices(values, RescaleSlope=1, RescaleIntercept=-1024)
    for dataset in datasets:
        dataset.add_new("PixelPaddingValue", vr, tag)
    image = io.read_image(series(tmp_path, datasets))[0].numpy()
    assert (image[0] == -1000).all() and np.array_equal(image[1:], values[1:] - 1024)


def test_enhanced_frames_are_ordered_and_rescaled(tmp_path):
    order = [2, 5, 0, 1, 4, 3]
    dataset = build.enhanced(scan(), order)
    for k, groups in zip(order, dataset.PerFrameFunctionalGroupsSequence, strict=True):
        groups.PixelValueTransformationSequence = [item(RescaleSlope=1, RescaleIntercept=k)]
    image = io.read_image(save(tmp_path / "a.dcm", dataset))
    assert np.array_equal(image[0], scan() + np.arange(6))
    assert np.allclose(image.affine, FLIP @ AXIAL)


def test_a_spect_volume_takes_its_geometry_from_the_detector(tmp_path):
    detector = item(
        ImagePositionPatient=[-10, 20, 42.5], ImageOrientationPatient=[1, 0, 0, 0, 1, 0]
    )
    dataset = instance(
        scan().T[::-1],
        SOPClassUID=uid.NuclearMedicineImageStorage,
        Modality="NM",
        ImageType=["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"],
        PixelSpacing=[1.25, 0.8],
        SpacingBetweenSlices=-2.5,
        DetectorInformationSequence=[detector],
    )
    case = io.as_case(save(tmp_path / "a.dcm", dataset))
    image = io.read_image(case)
    assert np.array_equal(image[0], scan()) and np.allclose(image.affine, FLIP @ AXIAL)
    mask = build.annotation(build.two_classes() % 2)
    io.write_mask(mask, case=case, labels=(Label(1, "a"),), path=tmp_path / "seg.dcm")
    assert np.array_equal(build.dcmqi_masks(tmp_path / "seg.dcm", case)[1], mask.mask(1))


def test_a_reformat_loses_its_reference_picture(tmp_path):
    datasets = slices(scan((8, 8, 5)))
    datasets[0].ImageOrientationPatient = [0, 1, 0, 0, 0, -1]
    found = io.find_cases(series(tmp_path, datasets))
    assert [path.name for path, _ in found.skipped] == ["IM000"]
    assert io.read_image(found.cases[0]).shape == (1, 8, 8, 4)


def test_a_cine_loop_is_a_stack_of_frames_with_no_volume(tmp_path):
    frames = (scan((*SHAPE, 3)) % 256).astype(np.uint8)
    cine = instance(frames.transpose(2, 1, 0, 3), "RGB", Modality="US", FrameTime=30)
    image = io.read_image(save(tmp_path / "a.dcm", cine))
    assert np.array_equal(image, np.moveaxis(frames, -1, 0))
    assert image.pixdim.argmax() == 2
    assert io.measure(build.annotation(build.two_classes()), 1, image) == (45, "pixels")


def test_colour_encodings_give_rgb(tmp_path):
    indices = (scan()[..., 0] % 4).astype(np.uint8)
    table = np.array([(0, 0, 0), (200, 30, 40), (20, 180, 90), (60, 70, 250)], np.uint8)
    rgb = table[indices]
    palette = instance(indices, "PALETTE COLOR")
    for name, column in zip(("Red", "Green", "Blue"), table.T, strict=True):
        palette.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [4, 0, 16])
        palette.add_new(
            f"{name}PaletteColorLookupTableData", "OW", (column * np.uint16(257)).tobytes()
        )
    planar = instance(rgb, "RGB", PlanarConfiguration=1)
    planar.PixelData = rgb.transpose(2, 0, 1).tobytes() + b"\0"
    ybr = instance(pydicom.pixels.convert_color_space(rgb, "RGB", "YBR_FULL"), "YBR_FULL")
    for dataset in palette, planar, ybr:
        image = io.read_image(save(tmp_path / "a.dcm", dataset))
        assert np.allclose(image, rgb.transpose(2, 0, 1), atol=1)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_lossless_compression_is_decoded(tmp_path, syntax):
    dataset = instance(values := scan((40, 48)))
    dataset.compress(syntax)
    assert np.array_equal(io.read_image(save(tmp_path / "a.dcm", dataset))[0], values)


def test_baseline_jpeg_is_decoded(tmp_path):
    ramp = np.dstack([np.add.outer(np.arange(40), np.arange(48)) * n for n in (1, 2, 0)])
    jpeg = build.picture(tmp_path / "a.jpg", ramp.astype(np.uint8), quality=95, subsampling=1)
    dataset = instance(ramp.astype(np.uint8), "RGB", PhotometricInterpretation="YBR_FULL_422")
    dataset.PixelData = pydicom.encaps.encapsulate([jpeg.read_bytes()])
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    image = io.read_image(save(tmp_path / "a.dcm", dataset))
    assert np.allclose(image, ramp.transpose(2, 0, 1), atol=6)


def test_a_file_without_a_preamble_is_read(tmp_path):
    dataset = instance(values := scan()[..., 0])
    del dataset.file_meta
    dataset.save_as(tmp_path / "IM1", implicit_vr=True)
    assert np.array_equal(io.read_image(tmp_path)[0], values)


def test_two_radiographs_of_one_series_are_two_cases(tmp_path):
    shared = {"Modality": "DX", "SeriesInstanceUID": "1.2", "StudyInstanceUID": "1.3"}
    for name in "pa", "lateral":
        save(tmp_path / f"{name}.dcm", instance(scan()[..., 0], PixelSpacing=[2, 3], **shared))
    found = io.find_cases(tmp_path)
    assert names(found) == ["lateral", "pa"]
    mask = build.annotation(build.two_classes()[..., 2])
    assert io.measure(mask, 1, io.read_image(found.cases[0])) == (15 * 6, "mm²")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("693_J2KR", (1, 512, 512)),
        ("OBXXXX1A_rle_2frame", (3, 800, 600, 2)),
        ("US1_J2KI", (3, 480, 640)),
        ("color-pl", (3, 120, 256)),
        ("emri_small_jpeg_ls_lossless", (1, 64, 64, 10)),
        ("RG3_J2KI", (1, 1760, 1760)),
    ],
)
def test_real_files_agree_with_gdcm(shared, name, shape):
    path = shared / "data/dicom/single_files" / f"{name}.dcm"
    image = io.read_image(path).numpy()
    assert image.shape == shape
    theirs = sitk.GetArrayFromImage(sitk.ReadImage(path)).reshape(-1, len(image))
    ours = (image.T if image.ndim == 4 else np.moveaxis(image, 0, -1)).reshape(theirs.shape)
    real = theirs > -2000
    assert np.corrcoef(ours[real], theirs[real])[0, 1] > 0.999


def test_a_multi_frame_file_equals_its_series(shared):
    one, other = (io.read_image(shared / "data/dicom/odd_size" / n) for n in ("mf.dcm", "series"))
    assert np.array_equal(one, other) and np.allclose(one.affine, other.affine)

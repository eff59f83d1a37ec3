import itertools

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import torch
from nibabel.orientations import apply_orientation, inv_ornt_aff
from scipy.spatial.transform import Rotation

from monai_ccv import Examples, io
from monai_ccv.context.annotation import Annotation
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from tests.io import builders as build
from tests.io.builders import AXIAL, FLIP, SHAPE, annotation, scan, two_classes, volume

LABELS = Label(1, "left", (10, 200, 30)), Label(2, "right")
OBLIQUE = nib.affines.from_matvec(Rotation.from_euler("xz", (17, 31), True).as_matrix()) @ AXIAL
TURNS = [
    np.column_stack([order, signs])
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def stored(path, values, affine, turn):
    values, affine = apply_orientation(values, turn), affine @ inv_ornt_aff(turn, values.shape)
    if path.suffix:
        return volume(path, values, affine)
    return build.series(path, build.slices(values, affine))


@pytest.mark.parametrize("seed", range(48))
def test_any_flip_order_and_format_gives_the_same_mask_in_patient_space(tmp_path, seed):
    random = np.random.default_rng(seed)
    affine, volumes = (AXIAL, OBLIQUE)[seed % 2], [".nii.gz", ".nii", ".nrrd", ".mha", ".mhd"]
    extension = random.choice([*volumes, "", "", ""])
    case = io.as_case(stored(tmp_path / f"scan{extension}", scan(), affine, TURNS[seed]))
    mask = tmp_path / f"mask{random.choice(volumes)}"
    stored(mask, two_classes(), affine, TURNS[random.integers(48)])

    image = io.read_image(case)
    seen = build.by_position(image[0].numpy(), image.affine.numpy())
    assert np.allclose(seen, build.by_position(scan(), FLIP @ affine), atol=1e-3)
    placed = io.read_mask(mask, image=image, case=case, labels=LABELS)
    truth = build.by_position(two_classes(), FLIP @ affine)
    for format in "nifti", "nrrd":
        path = io.mask_path(case, tmp_path / "out", format)
        io.write_mask(placed, case=case, labels=LABELS, path=path)
        written = sitk.ReadImage(path)
        axes = np.reshape(written.GetDirection(), (3, 3)) * written.GetSpacing()
        by_itk = FLIP @ nib.affines.from_matvec(axes, written.GetOrigin())
        found = build.by_position(sitk.GetArrayFromImage(written).T, by_itk)
        assert np.allclose(found, truth, atol=1e-3)
    for format in () if extension else ("seg", "rtstruct"):
        path = io.mask_path(case, tmp_path / format, format)
        io.write_mask(placed, case=case, labels=LABELS, path=path, format=format)
        upright = io.read_image(volume(tmp_path / "upright.nii", scan(), affine))
        assert np.array_equal(io.read_mask(path, upright).label_map(), two_classes())


def test_the_sform_rules_and_both_forms_are_kept(tmp_path):
    source = nib.Nifti1Image(scan(), None)
    source.set_qform(AXIAL, 1)
    source.set_sform(OBLIQUE + 1e-3 * np.eye(4, k=1) * (1, 1, 1, 0), 2)
    source.header["descrip"] = source.header["db_name"] = build.PATIENT
    nib.save(source, tmp_path / "a.nii")
    case = io.as_case(tmp_path / "a.nii")
    assert np.allclose(io.read_image(case).affine, nib.load(tmp_path / "a.nii").affine)

    io.write_mask(annotation(two_classes()), case=case, labels=LABELS, path=tmp_path / "m.nii")
    before, after = (nib.load(tmp_path / name).header for name in ("a.nii", "m.nii"))
    same = [key for key in before if key.startswith(("q", "s", "dim", "pixdim", "xyzt"))]
    assert all(np.array_equal(before[key], after[key]) for key in same if "scl" not in key)
    assert build.PATIENT.encode() not in (tmp_path / "m.nii").read_bytes()

    by_qform = volume(tmp_path / "drawn.nrrd", two_classes(), FLIP @ AXIAL)
    assert np.array_equal(io.read_mask(by_qform, case=case).label_map(), two_classes())


def test_one_time_point_is_read_and_more_are_refused_by_name(tmp_path):
    case = io.as_case(volume(tmp_path / "one.nii", scan()[..., None]))
    assert np.array_equal(io.read_image(case)[0], scan())
    io.write_mask(annotation(two_classes()), case=case, labels=LABELS, path=tmp_path / "m.nii")
    assert nib.load(tmp_path / "m.nii").shape == (*SHAPE, 1)
    for name in "cine.nii", "cine.nrrd", "cine.mha":
        with pytest.raises(InputError, match=f"{name} is 4D"):
            io.read_image(volume(tmp_path / name, scan((*SHAPE, 3))))


def test_labels_stored_as_floats_or_scaled_are_rounded(tmp_path):
    floats = volume(tmp_path / "a.nrrd", two_classes() * np.float32(0.9999))
    nib.save(nib.Nifti1Image(two_classes() * 1.0, AXIAL, dtype=np.int16), tmp_path / "b.nii")
    assert nib.load(tmp_path / "b.nii").dataobj.slope != 1
    for path in floats, tmp_path / "b.nii":
        assert np.array_equal(io.read_mask(path).label_map(), two_classes())


def test_a_cropped_or_finer_mask_is_placed_by_geometry(tmp_path):
    image = io.read_image(volume(tmp_path / "scan.nii", scan(), OBLIQUE))
    shifted = OBLIQUE @ nib.affines.from_matvec(np.eye(3), (1, 1, 1))
    finer = OBLIQUE @ nib.affines.from_matvec(np.eye(3) / 2, (-0.25, -0.25, -0.25))
    for values, affine in [
        (two_classes()[1:12, 1:7, 1:5], shifted),
        (np.kron(two_classes(), np.ones((2, 2, 2), np.uint8)), finer),
    ]:
        mask = io.read_mask(volume(tmp_path / "mask.nrrd", values, affine), image)
        assert np.array_equal(mask.label_map(), two_classes())


@pytest.mark.parametrize("affine", [FLIP, AXIAL + 500 * np.eye(4, k=3), AXIAL + 5 * np.eye(4, k=3)])
def test_a_mask_that_lies_elsewhere_is_refused(tmp_path, affine):
    image = io.read_image(volume(tmp_path / "scan.nii", scan()))
    with pytest.raises(InputError, match=r"mask\.nii does not lie on its scan"):
        io.read_mask(volume(tmp_path / "mask.nii", two_classes(), affine), image)


def test_slicer_layers_keep_their_names_and_overlap(tmp_path):
    whole, core = two_classes() > 0, two_classes() == 2
    fields = {"Segment0_Name": "tumour", "Segment0_Layer": 0, "Segment0_LabelValue": 1}
    fields |= {"Segment1_Name": "cœur", "Segment1_Layer": 1, "Segment1_LabelValue": 1}
    layers = np.stack([whole, core], axis=-1).astype(np.uint8)
    path = volume(tmp_path / "a.seg.nrrd", layers, Segment1_Color="1 0.2 0", **fields)
    found = Examples.from_pairs([(volume(tmp_path / "scan.nii", scan()), path)])
    assert [label.name for label in found.labels] == ["tumour", "cœur"]
    assert found.labels[1].colour == (255, 51, 0)
    image, mask = found.items[0].load()
    assert io.measure(mask, 1, image) == (pytest.approx(whole.sum() * 2.5 / 1000), "mL")

    case, out = found.items[0].case, tmp_path / "out.nrrd"
    io.write_mask(mask, case=case, labels=found.labels, path=out)
    assert io.read_labels(out) == found.labels
    again = io.read_mask(out, case=case)
    assert np.array_equal(again.mask(1), whole) and np.array_equal(again.mask(2), core)


def test_in_a_label_map_the_smaller_class_wins():
    whole, core = torch.from_numpy(two_classes() > 0), torch.from_numpy(two_classes() == 2)
    for masks in itertools.permutations([(300, whole), (2, core), (9, ~whole)]):
        packed = Annotation.from_masks(iter(masks))
        assert len(packed.layers) == 2
        assert np.array_equal(packed.label_map(), np.array([9, 300, 2])[two_classes()])


def test_classes_are_matched_by_name_and_a_missing_one_is_unknown(tmp_path):
    image, values = volume(tmp_path / "scan.nii", scan()), two_classes()
    renumbered = np.array([0, 300, 5], np.uint16)[values]
    masks = [
        build.slicer(tmp_path / "a.nrrd", renumbered, {5: "Left Lung", 300: "right lung"}),
        build.slicer(tmp_path / "b.nrrd", values, {1: "right_lung", 2: "left lung"}),
        build.slicer(tmp_path / "c.nrrd", (values == 2).astype(np.uint8), {1: "left lung"}),
        build.slicer(tmp_path / "d.nrrd", values * 0, {1: "left lung"}),
    ]
    scans = [io.Case(name, (image,), "nifti") for name in "abcd"]
    found = Examples.from_pairs(zip(scans, masks, strict=True))
    assert [label.value for label in found.labels] == [5, 300]
    assert np.array_equal(found.items[1].load()[1].label_map(), renumbered)
    assert found.items[2].load()[1].undeclared == {300}
    assert found.classes_by_example()["c"] == {"Left Lung": "drawn", "right lung": "unknown"}
    assert found.classes_by_example()["d"] == {"Left Lung": "absent", "right lung": "unknown"}


def test_a_value_that_is_no_class_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds the value 3"):
        io.read_mask(volume(tmp_path / "a.nii", two_classes() * 3), labels=LABELS)


def test_values_that_are_not_finite_become_finite(tmp_path):
    values = scan().astype(np.float32)
    values[0, 0, :3] = np.nan, np.inf, -np.inf
    image = io.read_image(volume(tmp_path / "a.nii", values))
    assert image[0, 0, 0, :3].tolist() == [scan().min(), scan().max(), scan().min()]
    with pytest.raises(InputError, match="no finite value"):
        io.read_image(volume(tmp_path / "b.nii", values * np.nan))
    assert io.read_image(volume(tmp_path / "c.nii", scan() * 0 + 7)).unique().tolist() == [7]


def test_spacing_in_metres_is_converted(tmp_path):
    source = nib.Nifti1Image(scan(), np.diag([0.001, 0.002, 0.005, 1]))
    source.header.set_xyzt_units("meter")
    nib.save(source, tmp_path / "a.NII.GZ")
    size, _ = io.measure(annotation(two_classes()), 1, io.read_image(tmp_path / "a.NII.GZ"))
    assert size == pytest.approx(45 * 10 / 1000)


def test_a_flat_nrrd_is_a_picture_with_a_spacing(tmp_path):
    source = sitk.GetImageFromArray(scan()[..., 0])
    source.SetSpacing((0.5, 2))
    sitk.WriteImage(source, tmp_path / "a.nrrd")
    case, mask = io.as_case(tmp_path / "a.nrrd"), annotation(two_classes()[..., 2])
    assert np.array_equal(io.read_image(case)[0], scan()[..., 0])
    assert io.measure(mask, 1, io.read_image(case)) == (15, "mm²")
    io.write_mask(mask, case=case, labels=LABELS, path=tmp_path / "m.nrrd")
    written = sitk.ReadImage(tmp_path / "m.nrrd")
    assert (written.GetSize(), written.GetSpacing()) == (source.GetSize(), (0.5, 2))

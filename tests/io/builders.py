"""Small files as other tools write them. Volumes are (column, row, slice) with an LPS affine."""

import subprocess
import sys
from pathlib import Path

import highdicom as hd
import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
import torch
from PIL import Image
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from monai_ccv import io
from monai_ccv.context.annotation import Annotation

FLIP = np.diag([-1.0, -1, 1, 1])
AXIAL = np.array([[0.8, 0, 0, -10], [0, 1.25, 0, 20], [0, 0, 2.5, 30], [0, 0, 0, 1]])
SHAPE = (13, 11, 6)
PATIENT, PATIENT_ID = "Zzyzx^Quentin", "MRN-5550123"


def scan(shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(0, 1000, shape).astype(np.int16)


def two_classes():
    """No flip or turn maps it onto itself."""
    mask = np.zeros(SHAPE, np.uint8)
    mask[1:4, 2:7, 1:4] = 1
    mask[7:12, 1:4, 2:5] = 2
    return mask


def annotation(values):
    return Annotation(torch.from_numpy(values.copy())[None])


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def picture(path, pixels, **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        made(path), **options
    )
    return path


def volume(path, values, affine=AXIAL, **fields):
    if ".nii" in path.name.lower():
        nib.save(nib.Nifti1Image(values, FLIP @ affine), made(path))
        return path
    layers = values.ndim == 4
    image = sitk.GetImageFromArray(values.transpose(2, 1, 0, 3) if layers else values.T, layers)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    for key, value in fields.items():
        image.SetMetaData(key, str(value))
    sitk.WriteImage(image, str(made(path)))
    return path


def slicer(path, values, names, affine=AXIAL):
    """`names` are by label value."""
    fields = {}
    for index, (value, name) in enumerate(names.items()):
        fields |= {f"Segment{index}_Name": name, f"Segment{index}_LabelValue": value}
        fields |= {f"Segment{index}_Layer": 0, f"Segment{index}_Color": "0 0.2 1"}
    return volume(path, values, affine, **fields)


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def instance(pixels, photometric="MONOCHROME2", **attributes):
    dataset = item(
        SOPClassUID=CTImageStorage,
        SOPInstanceUID=generate_uid(),
        SeriesInstanceUID=generate_uid(),
        StudyInstanceUID=generate_uid(),
        Modality="CT",
        SeriesNumber=2,
        PatientName=PATIENT,
        PatientID=PATIENT_ID,
        PatientBirthDate="19500101",
        PatientSex="O",
        StudyDate="20200101",
        StudyTime="120000",
        StudyID="1",
        AccessionNumber="7",
    )
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, 8 * pixels.itemsize)
    dataset.update(attributes)
    return dataset


def decimals(numbers):
    return [f"{number:.6f}" for number in np.ravel(numbers)]


def slices(values, affine=AXIAL, **attributes):
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    shared = {
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "ImageOrientationPatient": decimals((affine[:3, :2] / spacing[:2]).T),
        "PixelSpacing": decimals(spacing[1::-1]),
        "SliceThickness": f"{spacing[2]:.4f}",
    }
    return [
        instance(
            values[:, :, k].T,
            ImagePositionPatient=decimals((affine @ (0, 0, k, 1))[:3]),
            InstanceNumber=k + 1,
            **shared | attributes,
        )
        for k in range(values.shape[2])
    ]


def enhanced(values, order, affine=AXIAL):
    """One file, with its frames stored in `order`."""
    first = (singles := slices(values, affine))[0]
    measures = item(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness)
    axes = item(ImageOrientationPatient=first.ImageOrientationPatient)
    places = [item(ImagePositionPatient=singles[k].ImagePositionPatient) for k in order]
    return instance(
        values.T[order],
        SOPClassUID=pydicom.uid.EnhancedCTImageStorage,
        FrameOfReferenceUID=generate_uid(),
        SharedFunctionalGroupsSequence=[
            item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[axes])
        ],
        PerFrameFunctionalGroupsSequence=[item(PlanePositionSequence=[one]) for one in places],
    )


def save(path, dataset):
    dataset.save_as(made(path), enforce_file_format=True)
    return path


def series(folder, datasets, prefix="IM"):
    for index, dataset in enumerate(datasets):
        save(folder / f"{prefix}{index:03}", dataset)
    return folder


def seg(path, sources, masks, kind="BINARY"):
    """`masks` are by name."""
    tissue = Code("85756007", "SCT", "Tissue")
    segments = [
        hd.seg.SegmentDescription(number, name, tissue, tissue, "MANUAL")
        for number, name in enumerate(masks, 1)
    ]
    pixels = np.stack([mask.T for mask in masks.values()], axis=-1)
    uids = generate_uid(), 9, generate_uid(), 1
    return save(path, hd.seg.Segmentation(sources, pixels, kind, segments, *uids, *"abcd"))


def rtstruct(path, source, regions, affine=AXIAL):
    """`regions` are by name: lists of (type, slice, [(column, row), ...])."""

    def contour(kind, k, points):
        places = [(affine @ (i, j, k, 1))[:3] for i, j in points]
        return item(ContourGeometricType=kind, ContourData=decimals(places))

    frame = source.FrameOfReferenceUID
    dataset = item(
        SOPClassUID=pydicom.uid.RTStructureSetStorage,
        SOPInstanceUID=generate_uid(),
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, name in enumerate(regions, 1)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=[contour(*one) for one in contours])
            for number, contours in enumerate(regions.values(), 1)
        ],
    )
    dataset.save_as(made(path), implicit_vr=True, enforce_file_format=True)
    return path


def by_position(values, affine):
    """A volume as a sorted table of (x, y, z, value), whatever its storage order."""
    index = np.argwhere(values)
    rows = np.column_stack([nib.affines.apply_affine(affine, index), values[*index.T]])
    return rows[np.lexsort((rows + 0.01234).round(1).T)]


def dciodvfy_errors(path):
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
    lines = report.stderr.splitlines()
    assert {"Segmentation", "RTStructureSet"} & set(lines), report.stderr
    return [line for line in lines if line.startswith("Error")]


def dcmqi_masks(path, case):
    """dcmqi's reading of a SEG, resampled by ITK onto the scan: bool masks by segment number."""
    folder = made(path.parent / "dcmqi" / "any").parent
    program = Path(sys.executable).with_name("segimage2itkimage")
    subprocess.run(
        [program, "--inputDICOM", path, "--outputDirectory", folder],
        check=True,
        capture_output=True,
    )
    image = io.read_image(case)
    reference = sitk.ReadImage(
        volume(folder / "scan.mha", image[0].numpy(), FLIP @ image.affine.numpy())
    )
    masks = {}
    for file in folder.glob("*.nrrd"):
        moved = sitk.Resample(
            sitk.ReadImage(file), reference, interpolator=sitk.sitkNearestNeighbor
        )
        values = sitk.GetArrayFromImage(moved).T
        masks |= {int(number): values == number for number in np.unique(values) if number}
    return masks

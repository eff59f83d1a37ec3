import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image, ImageDraw

from monai_ccv import Examples, io
from monai_ccv.context.labels import Label
from monai_ccv.errors import InputError
from tests.io.builders import annotation, picture, volume

GREY = np.random.default_rng(0).integers(0, 256, (48, 64), dtype=np.uint8)
SHAPES = Image.new("L", (64, 48))
ImageDraw.Draw(SHAPES).ellipse((4, 6, 28, 36), fill=1)
ImageDraw.Draw(SHAPES).ellipse((36, 14, 58, 42), fill=2)
TWO = np.array(SHAPES)
ONE = (TWO == 1).astype(np.uint8)
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0)], np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def examples(folder, masks):
    for name, mask in masks.items():
        picture(folder / "images" / f"{name.split('.')[0]}.png", GREY)
        picture(folder / "masks" / name, mask)
    return Examples.from_folder(folder)


def loaded(found):
    return [item.load()[1].label_map().numpy() for item in found]


@pytest.mark.parametrize("extension", ["png", "tif", "jpg"])
@pytest.mark.parametrize(("tag", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_picture_and_its_mask_are_as_a_viewer_shows_them(tmp_path, extension, tag, turns):
    exif = Image.Exif()
    exif[0x112] = tag
    case = io.as_case(picture(tmp_path / f"a.{extension}", ONE * 255, exif=exif))
    shown = np.rot90(ONE, turns)
    assert np.array_equal(io.read_image(case)[0].numpy() > 127, shown)
    path = io.mask_path(case, tmp_path / "out")
    io.write_mask(annotation(shown), case=case, labels=(Label(1, "a"),), path=path)
    assert np.array_equal(Image.open(path), shown)


@pytest.mark.parametrize("name", ["RGB.png", "RGBA.png", "LA.png", "P.png", "RGB.tif", "P.bmp"])
def test_grey_reads_the_same_in_any_mode(tmp_path, name):
    path = picture(tmp_path / name, Image.fromarray(GREY).convert(name.split(".")[0]))
    assert np.array_equal(io.read_image(path), GREY[None])


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_sixteen_bits_are_kept_in_grey_and_in_colour(tmp_path, extension):
    deep = GREY.astype(np.uint16) * 16 + 3
    assert np.array_equal(io.read_image(picture(tmp_path / f"a.{extension}", deep))[0], deep)
    colour = np.dstack([deep, deep + 1, deep * 9])
    sitk.WriteImage(sitk.GetImageFromArray(colour, True), tmp_path / f"b.{extension}")
    assert np.array_equal(io.read_image(tmp_path / f"b.{extension}"), colour.transpose(2, 0, 1))


def test_every_spelling_of_one_class_is_one_class(tmp_path):
    found = examples(
        tmp_path,
        {
            "ones.png": ONE,
            "white.png": ONE * 255,
            "deep.png": ONE * np.uint16(65535),
            "bits.png": ONE > 0,
            "palette.png": paletted(ONE, COLOURS),
            "inverted.png": paletted(1 - ONE, [(255, 255, 255), (0, 0, 0)]),
            "rgb.png": np.dstack([ONE * 255] * 3),
            "red.png": COLOURS[ONE],
            "alpha.png": np.dstack([ONE * 0] * 3 + [ONE * 255]),
        },
    )
    assert [label.value for label in found.labels] == [255]
    assert all(np.array_equal(mask, ONE * 255) for mask in loaded(found))


def test_a_colour_is_the_same_class_in_every_file(tmp_path):
    green_only = np.where(TWO == 2, TWO, 0)
    found = examples(
        tmp_path,
        {
            "a.png": COLOURS[green_only],
            "b.png": COLOURS[TWO],
            "c.png": np.where(TWO[..., None], COLOURS[TWO], 255).astype(np.uint8),
            "d.png": paletted(np.array([2, 0, 1], np.uint8)[TWO], COLOURS[[1, 2, 0]]),
        },
    )
    assert [label.colour for label in found.labels] == [(255, 0, 0), (0, 255, 0)]
    assert np.array_equal(loaded(found), [green_only, TWO, TWO, TWO])

    out = tmp_path / "out.png"
    io.write_mask(annotation(TWO), case=found.items[0].case, labels=found.labels, path=out)
    assert np.array_equal(Image.open(out), TWO)
    assert np.array_equal(Image.open(out).convert("RGB"), COLOURS[TWO])
    assert np.array_equal(io.read_mask(out, labels=found.labels).label_map(), TWO)


def test_colours_among_numbers_need_a_table(tmp_path):
    with pytest.raises(InputError, match=r"b\.png.*labels\.json"):
        examples(tmp_path, {"a.png": TWO, "b.png": COLOURS[TWO]})
    (tmp_path / "labels.json").write_text(
        '{"1": {"name": "x", "colour": "lime"}, "2": {"name": "y", "colour": "red"}}'
    )
    assert np.array_equal(loaded(Examples.from_folder(tmp_path))[1], np.array([0, 2, 1])[TWO])


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize(
    ("pixels", "truth"),
    [(ONE * 255, ONE), (np.array([0, 128, 255], np.uint8)[TWO], TWO), (COLOURS[TWO], TWO)],
    ids=["binary", "greys", "colours"],
)
def test_a_jpeg_mask_gives_the_classes_drawn(tmp_path, pixels, truth, quality):
    scan = picture(tmp_path / "scan.png", GREY)
    masks = (
        picture(tmp_path / "a.jpg", pixels, quality=quality),
        picture(tmp_path / "b.png", pixels),
    )
    found = Examples.from_pairs([(scan, mask) for mask in masks])
    assert len(found.labels) == truth.max()
    lossy, clean = loaded(found)
    assert (lossy != clean).mean() < 0.005


@pytest.mark.parametrize("size", [(128, 96), (32, 24), (77, 50)])
@pytest.mark.parametrize("method", [Image.Resampling.BILINEAR, Image.Resampling.BOX])
def test_a_smoothly_resized_mask_is_one_class(tmp_path, size, method):
    soft = Image.fromarray(ONE * 255).resize(size, method)
    mask = io.read_mask(picture(tmp_path / "a.png", soft))
    assert np.array_equal(mask.label_map(), (np.array(soft) > 127) * 255)


@pytest.mark.parametrize("quality", [60, 75, 95])
@pytest.mark.parametrize(
    ("width", "shades"),
    [(3, (0, 100, 200)), (3, (0, 200, 255)), (9, ((0, 0, 0), (0, 0, 255), (255, 255, 0)))],
    ids=["dim", "bright", "opposite colours"],
)
def test_jpeg_neither_loses_a_ring_nor_adds_one(tmp_path, width, shades, quality):
    radius = np.hypot(*np.ogrid[-47:49, -50:46])
    truth = (radius < 30).astype(int) + (radius < 30 - width)
    path = picture(tmp_path / "a.jpg", np.array(shades, np.uint8)[truth], quality=quality)
    found = io.read_mask(path).label_map().numpy()
    values = np.array([np.bincount(found[truth == one]).argmax() for one in range(3)])
    assert sorted(values) == np.unique(found).tolist()
    assert (found != values[truth]).mean() < 0.02


@pytest.mark.parametrize("shade", [128, (255, 0, 0)])
def test_a_halved_mask_of_any_shade_is_one_class(tmp_path, shade):
    halved = Image.fromarray(np.multiply.outer(ONE, shade).astype(np.uint8)).reduce(2)
    assert len(io.read_mask(picture(tmp_path / "a.png", halved)).counts()) == 1


def test_thin_lines_survive_jpeg(tmp_path):
    lines = np.zeros((48, 64), np.uint8)
    lines[10, 5:50] = lines[5:40, 30] = 255
    assert np.array_equal(io.read_mask(picture(tmp_path / "a.jpg", lines)).label_map(), lines)


def test_many_small_classes_are_not_taken_for_blur(tmp_path):
    values = np.kron(np.arange(240).reshape(12, 20), np.ones((3, 3))).astype(np.uint8)
    assert np.array_equal(io.read_mask(picture(tmp_path / "a.png", values)).label_map(), values)


def test_a_photograph_is_no_mask(tmp_path):
    with pytest.raises(InputError, match="check that it is a mask"):
        io.read_mask(picture(tmp_path / "a.png", GREY))


def test_values_above_255_are_kept(tmp_path):
    values = np.array([0, 7, 1000], np.uint16)[TWO]
    found = examples(tmp_path, {"a.png": values})
    case, out = found.items[0].case, tmp_path / "out.png"
    io.write_mask(found.items[0].load()[1], case=case, labels=found.labels, path=out)
    assert np.array_equal(Image.open(out), values)


@pytest.mark.parametrize("format", ["nifti", "nrrd"])
def test_a_volume_format_overlays_the_picture_in_itk(tmp_path, format):
    case = io.as_case(picture(tmp_path / "a.png", GREY))
    path = io.mask_path(case, tmp_path / "out", format)
    io.write_mask(annotation(ONE), case=case, labels=(Label(1, "a"),), path=path)
    written = sitk.ReadImage(path)
    assert np.array_equal(sitk.GetArrayFromImage(written)[0], ONE)
    assert np.allclose(written.GetDirection(), np.eye(3).ravel())
    assert np.array_equal(io.read_mask(path, case=case).label_map(), ONE)


def test_a_square_mask_that_could_be_transposed_is_refused(tmp_path):
    image = io.read_image(picture(tmp_path / "a.png", GREY[:, :48]))
    with pytest.raises(InputError, match="which way round"):
        io.read_mask(volume(tmp_path / "m.nii", ONE[:, :48], np.diag([-1.0, -1, 1, 1])), image)


def test_a_mask_of_another_size_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.png is 64 × 48 but its scan is 48 × 64"):
        examples(tmp_path, {"a.png": ONE.T})


def test_a_stack_is_not_cut_to_its_first_page(tmp_path):
    path = picture(tmp_path / "a.tif", GREY, save_all=True, append_images=[Image.fromarray(ONE)])
    with pytest.raises(InputError, match="stack of 2"):
        io.read_image(path)


def test_size_is_in_pixels(tmp_path):
    image = io.read_image(picture(tmp_path / "a.png", GREY, dpi=(72, 72)))
    assert io.measure(annotation(ONE), 1, image) == (ONE.sum(), "pixels")

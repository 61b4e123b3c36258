import numpy as np
import pytest
from helpers import knee, write_dicom
from PIL import Image
from pydicom.uid import JPEG2000Lossless, RLELossless

from kneesearch import InputError
from kneesearch.data import read_image
from kneesearch.data.preprocess import prepare
from kneesearch.spec.settings import Preprocess

PIXELS = np.array(knee(0))[:96].copy()
PIXELS[0, :2] = 0, 255
GREY = Image.fromarray(PIXELS)
DEEP = PIXELS.astype(np.uint16) * 16


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (GREY, "BMP"),
        (GREY.convert("RGB"), "PNG"),
        (GREY.convert("RGBA"), "PNG"),
        (GREY.convert("LA"), "PNG"),
        (GREY.convert("P"), "PNG"),
        (Image.fromarray(DEEP), "PNG"),
        (Image.fromarray(DEEP), "TIFF"),
        (Image.fromarray(PIXELS / np.float32(255)), "TIFF"),
    ],
    ids=lambda value: getattr(value, "mode", value),
)
def test_every_format_gives_the_same_pixels_whatever_its_suffix(tmp_path, image, kind):
    image.save(tmp_path / "knee.jpg", kind)
    np.testing.assert_array_equal(read_image(tmp_path / "knee.jpg"), PIXELS)


def test_exif_rotation_is_undone(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    GREY.rotate(90, expand=True).save(tmp_path / "knee.jpg", exif=exif, quality=98)
    assert np.abs(read_image(tmp_path / "knee.jpg") - PIXELS.astype(int)).mean() < 2


def test_transparent_pixels_are_black(tmp_path):
    Image.new("RGBA", (8, 8), (255, 255, 255, 0)).save(tmp_path / "clear.png")
    assert read_image(tmp_path / "clear.png").max() == 0


@pytest.mark.parametrize("syntax", [None, RLELossless, JPEG2000Lossless])
@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
def test_dicom_comes_with_bone_bright(tmp_path, kind, syntax):
    write_dicom(tmp_path / "IM0001", 4095 - DEEP if kind == "MONOCHROME1" else DEEP, kind, syntax)
    np.testing.assert_array_equal(read_image(tmp_path / "IM0001"), PIXELS)


def test_dicom_windows_apply_after_rescaling(tmp_path):
    header = {
        "RescaleSlope": 2,
        "RescaleIntercept": -100,
        "WindowCenter": [3100, 9],
        "WindowWidth": [3200, 9],
    }
    write_dicom(tmp_path / "a.dcm", DEEP, **header)
    np.testing.assert_allclose(read_image(tmp_path / "a.dcm"), ((PIXELS - 50.0) * 2.55).clip(0, 255), atol=1)


def test_real_samples_are_neither_clipped_nor_flat(real_data):
    paths = sorted((real_data / "samples").glob("*/*"))
    assert len(paths) == 16
    for path in paths:
        image = read_image(path)
        assert (image.ndim, image.std() > 15, len(np.unique(image)) > 100) == (2, True, True), path
    leg = read_image(real_data / "samples/dicom/RG3_J2KI.dcm")
    assert leg[400:600, 800:880].mean() > leg[400:600, 480:540].mean() + 50  # The tibia, and air.


def test_damaged_and_huge_files_are_refused(tmp_path):
    GREY.save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:500])
    (tmp_path / "text.png").write_text("not a picture")
    Image.new("1", (10_000, 10_000)).save(tmp_path / "huge.png")
    for name, message in {
        "cut": "truncated",
        "text": "not a PNG",
        "huge": "limit",
        "absent": "No such",
    }.items():
        with pytest.raises(InputError, match=message):
            read_image(tmp_path / f"{name}.png")


def test_tall_images_are_padded_not_squashed():
    tall = np.full((200, 100), 200, np.uint8)
    assert (prepare(tall, 64, Preprocess()) > 0).sum(1).tolist() == [32] * 64
    assert prepare(tall, 64, Preprocess(letterbox=False, standard_tone=False)).min() == 200


def test_denoising_removes_single_pixels_and_leaves_the_rest():
    clean = np.tile(np.arange(100, 164, dtype=np.uint8), (64, 1))
    noisy = clean.copy()
    noisy[10, 10], noisy[40, 30] = 255, 0
    np.testing.assert_array_equal(
        prepare(noisy, 64, Preprocess(denoise=True, standard_tone=False, standard_sharpness=False)), clean
    )

import numpy as np
import pydicom
import pytest
from helpers import knee, write_dicom
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from kneesearch.data import read_image
from kneesearch.data.folders import walk
from kneesearch.data.grey_levels import stretch

TRUTH = stretch(np.array(knee(0)))
STORED = TRUTH.astype(int) * 12 + 200
WINDOW = {"WindowCenter": 1730, "WindowWidth": 3062}


def lut(entries, bits, first=0, form="US"):
    table = np.linspace(0, 2**bits - 1, entries).round().astype("<u2")
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [entries % 2**16, first, bits])
    item.add_new("LUTData", *{"US": ("US", table.tolist()), "OW": ("OW", table.tobytes())}.get(form, ("OW", b"")))
    if form == "packed":
        item.LUTData = table.astype(np.uint8).tobytes()
    return [item]


def read(tmp_path, pixels, kind="MONOCHROME2", **header):
    write_dicom(tmp_path / "a.dcm", pixels, kind, **header)
    return read_image(tmp_path / "a.dcm").astype(int)


@pytest.mark.parametrize(
    "header",
    [
        {"VOILUTSequence": lut(4096, 8)},
        {"VOILUTSequence": lut(4096, 8, form="packed")},
        {"VOILUTSequence": lut(2**16, 16, form="OW")},
        {"VOILUTSequence": lut(3061, 12, first=200), "RescaleSlope": 1, "RescaleIntercept": 0},
        {"VOILUTSequence": [], **WINDOW},
        {"ModalityLUTSequence": lut(4096, 12), **WINDOW},
        {"WindowCenter": 0, "WindowWidth": 0},
        {"WindowCenter": 9000, "WindowWidth": 100},
        {"WindowCenter": None, "WindowWidth": None},
        {"RescaleSlope": None, "RescaleIntercept": None},
        {"VOILUTFunction": "", **WINDOW},
        {"VOILUTFunction": "LINEAR_EXACT", **WINDOW},
        {"PixelSpacing": [0, 0], "PresentationLUTShape": "IDENTITY"},
    ],
    ids=lambda header: "-".join(header),
)
def test_ordinary_headers_give_the_picture(tmp_path, header):
    assert np.abs(read(tmp_path, STORED, **header) - TRUTH).max() <= 2


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_agree_with_pydicom(tmp_path, function):
    header = {"WindowCenter": 1500, "WindowWidth": 1777, "RescaleSlope": 1.5, "RescaleIntercept": -70}
    found = read(tmp_path, STORED, VOILUTFunction=function, **header)
    file = pydicom.dcmread(tmp_path / "a.dcm")
    np.testing.assert_array_equal(found, stretch(apply_voi_lut(apply_modality_lut(file.pixel_array, file), file)))


@pytest.mark.parametrize(
    ("kind", "shape"), [("MONOCHROME1", "INVERSE"), ("MONOCHROME2", "INVERSE"), ("MONOCHROME1", "")]
)
def test_an_inverse_picture_is_inverted_once(tmp_path, kind, shape):
    np.testing.assert_array_equal(read(tmp_path, 4095 - STORED, kind, PresentationLUTShape=shape), TRUTH)


@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
def test_padding_is_black_and_costs_no_grey_level(tmp_path, kind):
    stored = np.vstack([np.full((2, 128), 4095), np.full((2, 128), 4090), STORED])
    write_dicom(tmp_path / "a.dcm", stored, kind)
    file = pydicom.dcmread(tmp_path / "a.dcm")
    file.add_new("PixelPaddingValue", "US", 4095)
    file.add_new("PixelPaddingRangeLimit", "US", 4090)
    file.save_as(tmp_path / "a.dcm")
    found = read_image(tmp_path / "a.dcm")
    assert found[:4].max() == 0
    np.testing.assert_array_equal(found[4:], TRUTH if kind == "MONOCHROME2" else 255 - TRUTH)


@pytest.mark.parametrize("keyword", ["PixelSpacing", "ImagerPixelSpacing", "PixelAspectRatio"])
def test_oblong_pixels_are_made_square(tmp_path, keyword):
    for stored, sizes in ((STORED[::2], [2, 1]), (STORED[:, ::2], [1, 2])):
        assert np.abs(read(tmp_path, stored, **{keyword: sizes}) - TRUTH).mean() < 6


@pytest.mark.parametrize("lost", ["zeros", "preamble", "meta"])
def test_a_file_without_its_preamble_is_found_and_read(tmp_path, lost):
    write_dicom(path := tmp_path / "IM1", STORED)
    if lost == "meta":
        pydicom.dcmwrite(path, pydicom.Dataset(dict(pydicom.dcmread(path))), implicit_vr=True)
    else:
        path.write_bytes(path.read_bytes()[128 if lost == "zeros" else 132 :])
    assert walk(tmp_path)[0] == ["IM1"]
    np.testing.assert_array_equal(read_image(path), TRUTH)

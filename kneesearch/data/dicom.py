"""From a DICOM file's stored values to the picture that a viewer shows, by PS3.3 C.7.6.3 and C.11."""

import io
import warnings

import cv2
import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from kneesearch.data.grey_levels import Decoded, check_pixels, stretch


def numbers(header: pydicom.Dataset, keyword: str) -> list[float]:
    """An element's values. An element that is there but empty means the same as one that is absent."""
    value = header.get(keyword)
    values = value if isinstance(value, pydicom.multival.MultiValue | list) else [value]
    return [float(each) for each in values if each not in (None, "")]


def look_up(values: np.ndarray, item: pydicom.Dataset, little_endian: bool) -> np.ndarray:
    """A Modality or VOI LUT (C.11.1.1.1, C.11.2.1.1). Values beyond its ends take its first or last entry."""
    entries, first, _ = item.LUTDescriptor
    entries = entries % 2**16 or 2**16
    if first >= 2**15 and values.min() < 0:  # A signed start that was written as unsigned.
        first -= 2**16
    if not isinstance(item.LUTData, bytes):
        table = np.atleast_1d(item.LUTData)
    elif len(item.LUTData) < 2 * entries:
        table = np.frombuffer(item.LUTData, np.uint8)
    else:
        table = np.frombuffer(item.LUTData, "<u2" if little_endian else ">u2")
    return table[np.clip(np.rint(values).astype(np.int32) - first, 0, min(entries, len(table)) - 1)]


def windowed(values: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    """The first window (C.11.2.1.2, C.11.2.1.3), unless it is not valid or would leave nothing to see."""
    centres, widths = numbers(header, "WindowCenter"), numbers(header, "WindowWidth")
    function = str(header.get("VOILUTFunction") or "LINEAR").upper()
    if not (centres and widths) or widths[0] <= (0 if function in ("SIGMOID", "LINEAR_EXACT") else 1):
        return values
    centre, width = centres[0], widths[0]
    if function == "SIGMOID":
        shown = 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    elif function == "LINEAR_EXACT":
        shown = np.clip((values - centre) / width + 0.5, 0, 1)
    else:
        shown = np.clip((values - (centre - 0.5)) / (width - 1) + 0.5, 0, 1)
    return shown if shown.min() < shown.max() else values


def padding_in(stored: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    """Where the stored values only fill the image up to a rectangle (C.7.5.1.1.2)."""
    limits = numbers(header, "PixelPaddingValue")
    if not limits:
        return np.zeros(stored.shape, bool)
    # Writers confuse signed and unsigned here, so the limits are read as the pixels are.
    ends = np.array(limits + numbers(header, "PixelPaddingRangeLimit"), np.int64).astype(stored.dtype)
    return (stored >= ends.min()) & (stored <= ends.max())


def grey_picture(stored: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    little_endian = header.file_meta.TransferSyntaxUID.is_little_endian
    padding = padding_in(stored, header)
    if padding.all():
        return np.zeros(stored.shape, np.uint8)
    values = stored[~padding]
    if header.get("ModalityLUTSequence"):
        values = look_up(values, header.ModalityLUTSequence[0], little_endian)
    else:
        slope, intercept = (next(iter(numbers(header, key)), 0) for key in ("RescaleSlope", "RescaleIntercept"))
        values = values * (slope or 1.0) + intercept
    if header.get("VOILUTSequence") and header.VOILUTSequence[0].get("LUTData"):
        values = look_up(values, header.VOILUTSequence[0], little_endian)
    else:
        values = windowed(values.astype(float), header)
    shown = stretch(values)
    # MONOCHROME1 and INVERSE say the same thing (C.8.11.3.1.2), so together they invert once.
    if header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE":
        shown = 255 - shown
    picture = np.zeros(stored.shape, np.uint8)
    picture[~padding] = shown
    return picture


def with_square_pixels(picture: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    """Stretched along the coarser axis (C.7.6.3.1.7). Each of these elements gives the vertical size first."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio"):
        if len(sizes := numbers(header, keyword)) == 2 and min(sizes) > 0:
            if max(sizes) < 1.01 * min(sizes):
                break
            height, width = (round(n * size / min(sizes)) for n, size in zip(picture.shape, sizes, strict=True))
            check_pixels(height * width)
            return cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)
    return picture


def laterality(header: pydicom.Dataset) -> str:
    """The side of the only knee, if the header gives one."""
    code = str(header.get("ImageLaterality") or header.get("Laterality") or "")
    return {"L": "left", "R": "right"}.get(code.strip().upper(), "")


def right_on(header: pydicom.Dataset) -> str:
    """The side of the picture that shows the patient's right. PatientOrientation says where the rows point to."""
    rows_point_to = str(next(iter(header.get("PatientOrientation") or []), ""))[:1]
    return {"L": "left", "R": "right"}.get(rows_point_to.upper(), "")


def decode_dicom(data: bytes) -> Decoded:
    """The file may lack its preamble and its file meta information."""
    with warnings.catch_warnings(action="ignore"):  # They quote header values.
        header = pydicom.dcmread(io.BytesIO(data), force=True)
        if not any(key in header for key in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
            raise ValueError("this DICOM file holds no image")
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise ValueError(f"it holds {header.NumberOfFrames} frames, not one radiograph")
        check_pixels(header.Rows * header.Columns)
        if not header.file_meta.get("TransferSyntaxUID"):
            implicit = header.original_encoding[0]
            header.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        stored = header.pixel_array
        if header.PhotometricInterpretation == "PALETTE COLOR":
            stored = apply_color_lut(stored, header)
        picture = stretch(stored.mean(-1)) if stored.ndim == 3 else grey_picture(stored, header)
        patient = str(header.get("PatientID") or "").strip()
        return Decoded(with_square_pixels(picture, header), "DICOM", patient, laterality(header), right_on(header))

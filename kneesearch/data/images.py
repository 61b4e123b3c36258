"""Decoding one radiograph."""

import hashlib
import io
import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from kneesearch.errors import InputError

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1_000_000_000
FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".dcm", ".dicom"})
THUMBNAIL = 128
DICOM_MARK = slice(128, 132)


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray
    format: str
    patient: str = ""


def looks_like_image(path: Path) -> bool:
    """By its suffix or, as DICOM files often have none, by its first bytes."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(DICOM_MARK.stop)
    return start[DICOM_MARK] == b"DICM" or start.startswith((b"\x89PNG", b"\xff\xd8\xff"))


def check_pixels(count: int) -> None:
    if count > MAX_PIXELS:
        raise ValueError(f"its {count:,} pixels pass the limit of {MAX_PIXELS:,}")


def stretch(values: np.ndarray) -> np.ndarray:
    """The values' own range as 0-255."""
    values = np.nan_to_num(values.astype(np.float32), copy=False)
    values -= values.min()
    values *= 255 / (values.max() or 1)
    return values.round().astype(np.uint8)


def decode_picture(data: bytes) -> Decoded:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        opened = Image.open(io.BytesIO(data), formats=FORMATS)
    check_pixels(opened.width * opened.height)
    image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):
        return Decoded(stretch(np.asarray(image)), f"{opened.format} 16-bit")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return Decoded(np.array(image.convert("L")), f"{opened.format} {opened.mode}")


def decode_dicom(data: bytes) -> Decoded:
    import pydicom  # A third of a second that most data sets need not pay.
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut

    header = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in header:
        raise ValueError("this DICOM file holds no image")
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise ValueError(f"it holds {header.NumberOfFrames} frames, not one radiograph")
    check_pixels(header.Rows * header.Columns)
    values = header.pixel_array
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, header)
    coloured = values.ndim == 3
    pixels = stretch(values.mean(-1) if coloured else apply_voi_lut(apply_modality_lut(values, header), header))
    if header.PhotometricInterpretation == "MONOCHROME1":
        pixels = 255 - pixels
    return Decoded(pixels, "DICOM", str(header.get("PatientID") or "").strip())


def decode(source: Path | bytes) -> Decoded:
    """Decode a file, or its content, whatever its suffix.

    Raises:
        ValueError: with a reason that names no file and no header value.
    """
    try:
        if (source.stat().st_size if isinstance(source, Path) else len(source)) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        data = source.read_bytes() if isinstance(source, Path) else source
        return decode_dicom(data) if data[DICOM_MARK] == b"DICM" else decode_picture(data)
    except Image.UnidentifiedImageError:
        raise ValueError("it is not a PNG, JPEG, TIFF, BMP or DICOM file") from None
    except Image.DecompressionBombError:
        raise ValueError(f"its pixels pass the limit of {MAX_PIXELS:,}") from None
    except Exception as error:  # Decoders raise all kinds of errors on damaged files.
        raise ValueError(getattr(error, "strerror", None) or str(error)) from error


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """A radiograph as a 2-D array of bytes, upright and with bone bright as far as its header tells.

    Images of more than 8 bits are windowed as their header asks, then stretched over 0-255. A photographic
    negative that no header marks is found by the audit, which compares it with the other images.
    """
    try:
        return decode(Path(path)).pixels
    except ValueError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def as_radiograph(image: str | os.PathLike[str] | bytes | np.ndarray) -> np.ndarray:
    """From a path, a file's content, or an array as `read_image` gives."""
    if isinstance(image, np.ndarray):
        if image.ndim != 2 or image.dtype != np.uint8:
            raise InputError(f"an image must be a 2-D array of uint8, not {image.shape} of {image.dtype}")
        return image
    try:
        return decode(image).pixels if isinstance(image, bytes) else read_image(image)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"an image cannot be read: {error}") from None


def pixel_digest(pixels: np.ndarray) -> str:
    return f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:24]}-{pixels.shape[1]}"


def thumbnail_of(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)

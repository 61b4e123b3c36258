"""Decoding one radiograph."""

import hashlib
import io
import os
import re
import warnings
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import PIL.Image
from PIL import ImageOps

from kneesearch.data.grey_levels import MAX_PIXELS, Decoded, check_pixels, stretch
from kneesearch.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".dcm", ".dicom"})
THUMBNAIL = 128
DICOM_MARK = slice(128, 132)
BARE_DICOM = re.compile(rb"(DICM)?[\x02\x08]\x00[\x00-\x20]\x00(UL|OB|UI|CS|..\x00\x00)", re.DOTALL)
Image: TypeAlias = str | os.PathLike[str] | bytes | np.ndarray


def is_dicom(start: bytes) -> bool:
    """By the mark after its preamble or, without one, by a first element of group 2 or 8."""
    return start[DICOM_MARK] == b"DICM" or bool(BARE_DICOM.match(start))


def looks_like_image(path: Path) -> bool:
    """By its suffix or, as DICOM files often have none, by its first bytes."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(DICOM_MARK.stop)
    return is_dicom(start) or start.startswith((b"\x89PNG", b"\xff\xd8\xff"))


def decode_picture(data: bytes) -> Decoded:
    with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
        opened = PIL.Image.open(io.BytesIO(data), formats=FORMATS)
    check_pixels(opened.width * opened.height)
    image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):
        return Decoded(stretch(np.asarray(image)), f"{opened.format} 16-bit")
    if image.has_transparency_data:
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return Decoded(np.array(image.convert("L")), f"{opened.format} {opened.mode}")


def decode(source: Path | bytes) -> Decoded:
    """Decode a file, or its content, whatever its suffix.

    Raises:
        ValueError: with a reason that names no file and no header value.
    """
    try:
        if (source.stat().st_size if isinstance(source, Path) else len(source)) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        data = source.read_bytes() if isinstance(source, Path) else source
        if not is_dicom(data):
            return decode_picture(data)
        from kneesearch.data.dicom import decode_dicom  # A third of a second that most data sets need not pay.

        return decode_dicom(bytes(DICOM_MARK.start) + data if data.startswith(b"DICM") else data)
    except PIL.Image.UnidentifiedImageError:
        raise ValueError("it is not a PNG, JPEG, TIFF, BMP or DICOM file") from None
    except PIL.Image.DecompressionBombError:
        raise ValueError(f"it has more pixels than the limit of {MAX_PIXELS:,}") from None
    except Exception as error:  # Decoders raise all kinds of errors on damaged files.
        raise ValueError(getattr(error, "strerror", None) or str(error)) from error


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """A radiograph as a 2-D array of bytes, upright and with bone bright as far as its header tells.

    Images of more than 8 bits are windowed as their header asks, then stretched over 0-255. An inverted image that
    no header marks is returned as it is; the audit finds it by comparing it with the other images.

    Args:
        path: a PNG, JPEG, TIFF, BMP or DICOM file, whatever its suffix.

    Example:
        `read_image("knees/0/9001695L.png").shape` is `(224, 224)`.
    """
    return as_decoded(Path(path)).pixels


def as_decoded(image: Image) -> Decoded:
    """From a path, a file's content, or an array as `read_image` gives."""
    if isinstance(image, np.ndarray):
        if image.ndim != 2 or image.dtype != np.uint8:
            raise InputError(f"an image must be a 2-D array of uint8, not {image.shape} of {image.dtype}")
        return Decoded(image, "array")
    try:
        return decode(image if isinstance(image, bytes) else Path(image))
    except ValueError as error:
        name = "an image" if isinstance(image, bytes) else f"{image}:"
        raise InputError(f"{name} cannot be read: {error}") from None


def as_radiograph(image: Image) -> np.ndarray:
    return as_decoded(image).pixels


def pixel_digest(pixels: np.ndarray) -> str:
    return f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:24]}-{pixels.shape[1]}"


def thumbnail_of(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)

"""What the decoders of all formats share."""

from dataclasses import dataclass

import numpy as np

MAX_PIXELS = 80_000_000


@dataclass(frozen=True)
class Decoded:
    """An image, and what its header says. A text is empty where it says nothing."""

    pixels: np.ndarray
    format: str
    patient: str = ""
    laterality: str = ""
    """`left` or `right`, for an image of one knee."""
    right_on: str = ""
    """The side of the picture that shows the patient's right."""


def check_pixels(count: int) -> None:
    if count > MAX_PIXELS:
        raise ValueError(f"it has {count:,} pixels, which is more than the limit of {MAX_PIXELS:,}")


def stretch(values: np.ndarray) -> np.ndarray:
    """The values' own range as 0-255."""
    values = np.nan_to_num(values.astype(np.float32), copy=False)
    values -= values.min()
    values *= 255 / (values.max() or 1)
    return values.round().astype(np.uint8)

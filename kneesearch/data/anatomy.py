"""Telling the anatomy in a picture from its frame: borders, air, collimator edges and burnt-in text."""

from dataclasses import dataclass
from math import ceil

import cv2
import numpy as np

from kneesearch.data.images import THUMBNAIL, thumbnail_of

NEAR_EXTREME = 12
"""Air and borders lie within this many grey levels of the darkest or brightest value."""
THINNEST_LIMB = 7
"""In a thumbnail's pixels. What is thinner is a line or a letter."""
WORTH_TRIMMING = 0.8
"""A picture is trimmed if its anatomy fills less than this share of it."""


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def anatomy_mask(thumbnail: np.ndarray) -> np.ndarray:
    """1 in the large regions that are not flat. It is the same for the inverted picture."""
    spread = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, square(3))
    extreme = (thumbnail <= int(thumbnail.min()) + NEAR_EXTREME) | (thumbnail >= int(thumbnail.max()) - NEAR_EXTREME)
    painted = cv2.morphologyEx((spread == 0).view(np.uint8), cv2.MORPH_OPEN, square(5))
    background = cv2.dilate(painted | ((spread <= 1) & extreme), square(3))
    mask = cv2.morphologyEx(1 - background, cv2.MORPH_OPEN, square(THINNEST_LIMB))
    if np.count_nonzero(mask) > 0.97 * mask.size:  # A cropped knee, which has no room for a frame.
        return mask
    count, regions, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count == 1:
        return np.ones_like(mask)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    return (areas >= areas.max() / 4).view(np.uint8)[regions]


def anatomy_box(image: np.ndarray, mask: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that hold the anatomy by its thumbnail's `mask`, or all if it nearly fills the image."""
    left, top, width, height = cv2.boundingRect(mask)
    if width * height >= WORTH_TRIMMING * THUMBNAIL**2:
        left, top, width, height = 0, 0, THUMBNAIL, THUMBNAIL
    y, x = np.divide(image.shape, THUMBNAIL)
    return slice(int(top * y), ceil((top + height) * y)), slice(int(left * x), ceil((left + width) * x))


def trim(image: np.ndarray) -> np.ndarray:
    return image[anatomy_box(image, anatomy_mask(thumbnail_of(image)))]


def box_in_frame(box: tuple[slice, slice], shape: tuple[int, ...]) -> np.ndarray:
    """The 3 x 3 map from a box to its image, where each has sides of 1 and its centre at 0."""
    (top, bottom), (left, right) = ((part.start / n, part.stop / n) for part, n in zip(box, shape, strict=True))
    return np.array([[right - left, 0, (left + right - 1) / 2], [0, bottom - top, (top + bottom - 1) / 2], [0, 0, 1]])


def with_area(image: np.ndarray, side: float) -> np.ndarray:
    """The image in its own proportions, with as many pixels as a square of this side."""
    scale = side / np.sqrt(image.size)
    size = [max(8, round(length * scale)) for length in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def scaling(source: tuple[int, ...], target: tuple[int, ...]) -> np.ndarray:
    """The 3 x 3 map from the pixels of an image of one shape to those of the same image resized to another."""
    y, x = np.divide(target, source)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True)
class Picture:
    """A trimmed image at some size, and where its anatomy is."""

    pixels: np.ndarray
    mask: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Picture":
        mask = anatomy_mask(thumbnail_of(pixels))
        return cls(pixels, cv2.resize(mask, pixels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))

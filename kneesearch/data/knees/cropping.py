"""Cropping a knee at one anatomical scale, and telling that an image is such a crop already."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kneesearch.data.images import MAX_PIXELS, as_radiograph
from kneesearch.data.knees.finding import BEYOND_DOUBT, SMALLEST_SIDE, Knee, look_closer
from kneesearch.errors import InputError

JOINT_SHARE = 0.78
"""In the mean of the KL set's crops, the joint is this share of the side wide."""
JOINT_LEVEL = 0.555
"""And it lies this share of the side below the top."""
MOST_SCALE_ERROR = 1.2
MOST_STRETCH = 2.0
MAX_CROP_PIXELS = 4 * MAX_PIXELS
PLAIN_LEVELS = 8
"""A margin whose grey levels differ by no more than this shows nothing."""


class Box(NamedTuple):
    """A square in an image's pixels. It may reach beyond the image."""

    left: int
    top: int
    side: int


def crop_box(knee: Knee, field_of_view: float = 1.0) -> Box:
    """Where `crop_knee` cuts. It takes the same arguments.

    Example:
        >>> crop_box(Knee(x=500, y=400, size=156))
        Box(left=400, top=289, side=200)
    """
    if not 0 < field_of_view < math.inf:
        raise InputError(f"the field of view must be a number above 0, not {field_of_view}")
    if not (math.isfinite(knee.x) and math.isfinite(knee.y) and 0 < knee.size < math.inf):
        raise InputError(f"a knee needs a centre and a size above 0, not x {knee.x}, y {knee.y} and size {knee.size}")
    side = knee.size * field_of_view / JOINT_SHARE
    if side > math.sqrt(MAX_CROP_PIXELS):
        raise InputError(
            f"a knee of size {knee.size:g} with a field of view of {field_of_view:g} gives a crop of more than "
            f"{MAX_CROP_PIXELS:,} pixels. Choose a smaller size or field of view."
        )
    return Box(round(knee.x - side / 2), round(knee.y - JOINT_LEVEL * side), max(1, round(side)))


def stretched_rows(top: int, rows: int, knee: Knee, stretch: float) -> tuple[int, int]:
    """The top and the number of these rows in an image that is stretched about the joint."""
    return round(knee.y + (top - knee.y) * stretch), max(1, round(rows * stretch))


def crop_knee(
    image: np.ndarray, knee: Knee, field_of_view: float = 1.0, *, fill: int = 0, stretch: float = 1.0
) -> np.ndarray:
    """A square around a knee, with the image's own pixels. The joint takes the same share of every such square.

    Args:
        image: The image in which the knee was found, at its full resolution.
        knee: From `find_knees`, or your own.
        field_of_view: 1 frames the knee as the KL set does. 2 is twice as wide and high, and shows the shafts.
        fill: The grey level of what lies beyond the image. Give 255 for a negative.
        stretch: From `find_stretch`. A part that is so many times as high as wide is cut, and resized to the square.

    Example:
        >>> crops = [crop_knee(image, knee, field_of_view=2) for knee in find_knees(image)]

    A wide field of view may show a part of the other knee, or the edge of the film. A model can learn from both.
    """
    image = as_radiograph(image)
    left, top, side = crop_box(knee, field_of_view)
    height, width = image.shape
    if not (0 <= knee.x <= width and 0 <= knee.y <= height):
        raise InputError(f"the knee at x {knee.x:g}, y {knee.y:g} lies outside the image of {width} x {height} pixels")
    if not 1 / MOST_STRETCH <= stretch <= MOST_STRETCH:
        raise InputError(f"the stretch must be from {1 / MOST_STRETCH:g} to {MOST_STRETCH:g}, not {stretch}")
    top, rows = stretched_rows(top, side, knee, stretch)
    shown = image[max(0, top) : top + rows, max(0, left) : left + side]
    crop = np.full((rows, side), fill, np.uint8)
    crop[max(0, -top) :, max(0, -left) :][: shown.shape[0], : shown.shape[1]] = shown
    return cv2.resize(crop, (side, side))


def is_square(shape: tuple[int, ...]) -> bool:
    """About as square as a crop of one joint."""
    return max(shape) <= 1.25 * min(shape)


def is_at_standard_scale(knee: Knee, shape: tuple[int, ...]) -> bool:
    """Whether the joint's size and place are as in the KL set, whose joints span 70% to 91% of the width."""
    height, width = shape
    centred = abs(knee.x / width - 0.5) <= 0.1 and abs(knee.y / height - JOINT_LEVEL) <= 0.13
    return centred and 1 / MOST_SCALE_ERROR <= knee.size / width / JOINT_SHARE <= MOST_SCALE_ERROR


def is_cropped(image: np.ndarray, knees: Sequence[Knee]) -> bool:
    """Whether an image is already a crop of one joint, much as `crop_knee` or the KL set frames it.

    Such an image is about square, and has one joint near its middle that spans over half of it. It has no
    border: the bones leave it at the top or at the bottom.

    Args:
        image: A 2-D array of bytes, as `read_image` gives.
        knees: What `find_knees` gives for it.

    Example:
        >>> is_cropped(image, find_knees(image))
        True

    A few images of a cropped set can fail this test. Decide for a set by most of its images, so that all are
    treated in the same way.
    """
    image = as_radiograph(image)
    if len(knees) != 1:
        return False
    (knee,), (height, width) = knees, image.shape
    margin = max(1, height // 25)
    bordered = np.ptp(image[:margin]) <= PLAIN_LEVELS and np.ptp(image[-margin:]) <= PLAIN_LEVELS
    centred = abs(knee.x / width - 0.5) <= 0.15 and abs(knee.y / height - JOINT_LEVEL) <= 0.2
    return bool(is_square(image.shape) and centred and knee.size > 0.52 * width and not bordered)


def knee_of_a_crop(image: np.ndarray) -> Knee | None:
    """The knee of an image that is a crop beyond doubt. One look at its usual place is much quicker than a search."""
    height, width = image.shape
    if not is_square(image.shape) or min(image.shape) < SMALLEST_SIDE:
        return None
    knee = look_closer(image, Knee(width / 2, JOINT_LEVEL * height, JOINT_SHARE * width))
    return knee if knee.confidence >= BEYOND_DOUBT and is_cropped(image, [knee]) else None

"""Finding the knees of a picture: a search at several scales, then a closer look at each candidate."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kneesearch.data.images import as_radiograph
from kneesearch.data.knees.network import JOINT_WIDTH, four_views, local_contrast, propose

VERSION = 1
"""Rises when the same image would give other knees, so that stored results can be told apart."""
SEARCH_PIXELS = 512 * 512
SEARCH_SIDE = 128
"""A larger image is shrunk to so many pixels for the search, and a smaller one is enlarged to this side."""
SCALE_STEP = 1.6
SMALLEST_SIDE = 16
CANDIDATE_CONFIDENCE = 0.15
MAX_CANDIDATES = 24
MIN_CONFIDENCE = 0.75
BEYOND_DOUBT = 0.95
SURROUNDINGS = 1.4
"""The closer look reaches so many joint widths to each side."""


@dataclass(frozen=True)
class Knee:
    """A knee joint, in the pixels of its image. The image's top left corner is at (0, 0).

    Attributes:
        x: The centre of the joint space, from the left.
        y: The centre of the joint space, from the top.
        size: The width of the joint, which is that of the top of the tibia.
        confidence: From 0 to 1. It ranks knees by how sure the detector is, and is not a calibrated probability.
    """

    x: float
    y: float
    size: float
    confidence: float = 1.0


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    height, width = image.shape
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def distinct(knees: list[Knee]) -> list[Knee]:
    """The surest first, without those that overlap a surer one."""
    kept: list[Knee] = []
    for knee in sorted(knees, key=lambda knee: -knee.confidence):
        if all(math.hypot(knee.x - other.x, knee.y - other.y) > 0.7 * max(knee.size, other.size) for other in kept):
            kept.append(knee)
    return kept


def plausible(knees: list[Knee]) -> list[Knee]:
    """A patient's knees are about equally wide, so a doubtful one counts only if it matches the surest."""
    sure = distinct([knee for knee in knees if knee.confidence >= MIN_CONFIDENCE])
    return [knee for knee in sure if knee.confidence >= BEYOND_DOUBT or 0.75 < knee.size / sure[0].size < 1 / 0.75]


def search(picture: np.ndarray) -> list[Knee]:
    """Whatever may be a knee, from the finest scale to the one at which a joint would fill the picture."""
    candidates: list[Knee] = []
    level = picture
    while min(level.shape) >= SMALLEST_SIDE and level.shape[1] >= 0.7 * JOINT_WIDTH:
        x, y, size, confidence = propose(local_contrast(level)[None])[0]
        down, across = np.divide(picture.shape, level.shape)
        peaks = (confidence > CANDIDATE_CONFIDENCE) & (confidence == cv2.dilate(confidence, None))
        candidates += map(Knee, x[peaks] * across, y[peaks] * down, size[peaks] * across, confidence[peaks])
        level = rescale(level, 1 / SCALE_STEP)
    return candidates


def look_closer(picture: np.ndarray, knee: Knee) -> Knee:
    """The knee measured again at the network's best scale: the mean of its picture, mirror image and negatives."""
    height, width = picture.shape
    reach = SURROUNDINGS * knee.size
    left, right = np.clip([knee.x - reach, knee.x + reach], 0, width).round().astype(int)
    top, bottom = np.clip([knee.y - reach, knee.y + reach], 0, height).round().astype(int)
    if right <= left or bottom <= top:
        return replace(knee, confidence=0.0)
    contrast = local_contrast(rescale(picture[top:bottom, left:right], JOINT_WIDTH / knee.size))
    across, down = (right - left) / contrast.shape[1], (bottom - top) / contrast.shape[0]
    views = propose(four_views(contrast))
    views[2:, 0] = contrast.shape[1] - views[2:, 0]
    x, y, size, confidence = views.transpose(1, 0, 2, 3)
    x, y, size = left + x * across, top + y * down, size * across
    weights = confidence * np.exp(-((np.hypot(x - knee.x, y - knee.y) / (0.35 * knee.size)) ** 4)) + 1e-12
    x, y, size = (np.average(each, weights=weights**2) for each in (x, y, size))
    return Knee(
        float(np.clip(x, 0, width)), float(np.clip(y, 0, height)), float(size), float(weights.max(axis=(1, 2)).mean())
    )


def find_knees(image: np.ndarray) -> list[Knee]:
    """The knees of a radiograph, from left to right in the picture.

    Args:
        image: A 2-D array of bytes, as `read_image` gives. Bone may be bright or dark.

    Returns:
        The knees in the image's pixels, or an empty list for a picture without a knee.

    Example:
        >>> for knee in find_knees(read_image("film.dcm")):
        ...     print(knee.x, knee.y, knee.size, knee.confidence)

    The detector knows upright knees seen from the front or the back. It has not learnt lateral views or
    artificial joints. The order says nothing about the side: the patient's right is usually on the picture's left.
    """
    image = as_radiograph(image)
    if min(image.shape) < SMALLEST_SIDE:
        return []
    # Averaging whole blocks is several times faster than shrinking by any other factor.
    block = max(1, min(math.isqrt(image.size // SEARCH_PIXELS), min(image.shape)))
    height, width = (side // block for side in image.shape)
    picture = cv2.resize(image[: height * block, : width * block], (width, height), interpolation=cv2.INTER_AREA)
    enlargement = max(1, SEARCH_SIDE / max(picture.shape))
    picture = rescale(picture, min(enlargement, math.sqrt(SEARCH_PIXELS / picture.size)))
    across, down = block * width / picture.shape[1], block * height / picture.shape[0]

    knees = []
    for candidate in distinct(search(picture))[:MAX_CANDIDATES]:
        knee = look_closer(picture, candidate)
        if knee.confidence > CANDIDATE_CONFIDENCE:
            knees.append(look_closer(picture, knee))
    return [
        Knee(knee.x * across, knee.y * down, knee.size * across, knee.confidence)
        for knee in sorted(plausible(knees), key=lambda knee: knee.x)
    ]

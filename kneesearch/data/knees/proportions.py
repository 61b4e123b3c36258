"""Telling from a knee's shape how much its image was stretched. `detector/train_proportions.py` trains the network.

An image that was resized to a fixed width and height shows the joint space too narrow or too wide.
"""

import math
from pathlib import Path

import cv2
import numpy as np

from kneesearch.data.images import as_radiograph
from kneesearch.data.knees.cropping import JOINT_LEVEL, MOST_STRETCH
from kneesearch.data.knees.finding import MIN_CONFIDENCE, Knee, look_closer
from kneesearch.data.knees.network import four_views, local_contrast, session

WEIGHTS = Path(__file__).with_name("proportions.onnx")
HEIGHT, WIDTH, JOINT_WIDTH = 48, 64, 48
"""Of the network's picture, and of the joint in it."""
NATURAL, UNNATURAL = 1.15, 1.3
"""Real knees differ in shape. A stretch up to the first factor is ignored, and one beyond the second counts fully."""


def view(image: np.ndarray, knee: Knee, stretch: float) -> np.ndarray:
    """What the network is given, with this stretch undone. What lies beyond the image is 0."""
    pixel = np.array([stretch, 1]) * knee.size / JOINT_WIDTH
    corner = [knee.y, knee.x] - pixel * [JOINT_LEVEL * HEIGHT, WIDTH / 2]
    inside = np.ceil(-corner / pixel), np.floor((image.shape - corner) / pixel)
    corners = np.clip(inside, 0, [HEIGHT, WIDTH]).astype(int)
    (top, left), (bottom, right) = corners
    (first_row, first_column), (end_row, end_column) = (corner + pixel * corners).round().astype(int)
    shown = image[first_row:end_row, first_column:end_column]
    picture = np.zeros((HEIGHT, WIDTH), np.float32)
    if shown.size and bottom > top and right > left:
        small = cv2.resize(shown, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
        picture[top:bottom, left:right] = local_contrast(small)
    return picture


def estimate_stretch(image: np.ndarray, knee: Knee) -> float:
    """The network is surest near the true shape, so it looks again after its first answer is undone."""
    stretch = 1.0
    for _ in range(2):
        views = four_views(view(image, knee, stretch))
        (logarithms,) = session(WEIGHTS).run(None, {"contrast": views[:, None]})
        stretch = float(np.clip(stretch * math.exp(logarithms.mean()), 1 / MOST_STRETCH, MOST_STRETCH))
    return stretch


def find_stretch(image: np.ndarray, knee: Knee) -> float:
    """How many times too tall a knee is for its width, from 0.5 to 2. A flattened knee gives less than 1.

    It is exactly 1 for a shape that real knees have, and where the detector sees no knee.

    Example:
        >>> crop = crop_knee(image, knee, stretch=find_stretch(image, knee))
    """
    image = as_radiograph(image)
    stretch = estimate_stretch(image, knee)
    share = float(np.interp(max(stretch, 1 / stretch), [NATURAL, UNNATURAL], [0, 1]))
    return stretch**share if share and look_closer(image, knee).confidence >= MIN_CONFIDENCE else 1.0

"""From a decoded radiograph to the bytes that a model is trained on."""

import cv2
import numpy as np

from kneesearch.errors import InputError
from kneesearch.spec.plugins import plug_in
from kneesearch.spec.settings import Preprocess

NOISE_LEVELS = 40
"""A pixel this far from the median of its 3 x 3 neighbourhood is noise."""


def input_shape(size: int, steps: Preprocess) -> tuple[int, int]:
    return size // 2 if steps.joint_crop else size, size


def prepare(image: np.ndarray, size: int, steps: Preprocess, inverted: bool = False) -> np.ndarray:
    """Every step but `normalize`, which is applied to each batch."""
    if inverted and steps.invert_negatives:
        image = 255 - image
    if steps.denoise:
        median = cv2.medianBlur(image, 3)
        image = np.where(cv2.absdiff(image, median) > NOISE_LEVELS, median, image)
    if steps.joint_crop:
        image = image[len(image) // 4 : len(image) - len(image) // 4]
    box = np.array(input_shape(size, steps))
    fitted = np.array(image.shape) * (box / image.shape).min() if steps.letterbox else box
    height, width = np.maximum(1, fitted.round()).astype(int)
    shrinks = height <= len(image)
    image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    if steps.equalize:
        image = cv2.equalizeHist(image)
    if steps.clahe:
        image = cv2.createCLAHE(2.0, (8, 8)).apply(image)
    spare = box - image.shape
    image = np.pad(image, list(zip(spare // 2, spare - spare // 2, strict=True))) if spare.any() else image
    for name in steps.plugins:
        changed = np.asarray(plug_in(name)(image))
        if (changed.shape, changed.dtype) != (image.shape, image.dtype):
            raise InputError(
                f"preprocess.plugins: {name} must keep {image.shape} uint8, not give {changed.shape} {changed.dtype}"
            )
        image = changed
    return image

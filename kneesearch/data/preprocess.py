"""From a decoded radiograph to the bytes that a model is trained on."""

import cv2
import numpy as np

from kneesearch.data.appearance import standardised
from kneesearch.data.regions import WHOLE, Region
from kneesearch.errors import InputError
from kneesearch.spec.plugins import plug_in
from kneesearch.spec.settings import Preprocess

NOISE_LEVELS = 40
"""A pixel this far from the median of its 3 x 3 neighbourhood is noise."""


def input_shape(size: int, steps: Preprocess) -> tuple[int, int]:
    return size // 2 if steps.joint_crop else size, size


def middle_rows(height: int) -> slice:
    """What `joint_crop` keeps."""
    return slice(height // 4, height - height // 4)


def fitted_shape(shape: tuple[int, ...], size: int, steps: Preprocess, region: Region) -> tuple[int, int]:
    """The height and width to which a picture is resized, before it is padded to the `input_shape`.

    A knee's crop fills that shape. Padding would turn its rounding into a black line.
    """
    box = np.array(input_shape(size, steps))
    fitted = np.array(shape) * (box / shape).min() if steps.letterbox and not region.is_cropped(steps) else box
    height, width = np.maximum(1, fitted.round()).astype(int)
    return height, width


def onto_image(
    values: np.ndarray, shape: tuple[int, ...], steps: Preprocess, region: Region, stretch: float
) -> np.ndarray:
    """Values for the pixels of a prepared picture, moved back to their places in its image. Elsewhere they are 0."""
    left, top, width, height = region.window(shape, steps, stretch)
    if steps.joint_crop:
        rows = middle_rows(height)
        top, height = top + rows.start, rows.stop - rows.start
    down, across = fitted_shape((height, width), values.shape[1], steps, region)
    values = values[(len(values) - down) // 2 :, (values.shape[1] - across) // 2 :][:down, :across]
    values = cv2.resize(values[:, ::-1] if region.is_mirrored(steps) else values, (width, height))
    return cv2.warpAffine(values, np.array([[1.0, 0, left], [0, 1, top]]), (shape[1], shape[0]))


def prepare(
    image: np.ndarray, size: int, steps: Preprocess, inverted: bool = False, region: Region = WHOLE
) -> np.ndarray:
    """Every step but `normalize`, which is applied to each batch."""
    if inverted and steps.invert_negatives:
        image = 255 - image
    image = region.cut(image, steps, fill=255 if inverted and not steps.invert_negatives else 0)
    if steps.denoise:
        median = cv2.medianBlur(image, 3)
        image = np.where(cv2.absdiff(image, median) > NOISE_LEVELS, median, image)
    if steps.joint_crop:
        image = image[middle_rows(len(image))]
    height, width = fitted_shape(image.shape, size, steps, region)
    shrinks = height <= len(image)
    image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    if steps.standard_tone or steps.standard_sharpness:
        image = standardised(image, steps.standard_tone, steps.standard_sharpness)
    if steps.equalize:
        image = cv2.equalizeHist(image)
    if steps.clahe:
        image = cv2.createCLAHE(2.0, (8, 8)).apply(image)
    spare = np.subtract(input_shape(size, steps), image.shape)
    image = np.pad(image, list(zip(spare // 2, spare - spare // 2, strict=True))) if spare.any() else image
    for name in steps.plugins:
        changed = np.asarray(plug_in(name)(image))
        if (changed.shape, changed.dtype) != (image.shape, image.dtype):
            raise InputError(
                f"preprocess.plugins: {name} must keep {image.shape} uint8, not give {changed.shape} {changed.dtype}"
            )
        image = changed
    return image

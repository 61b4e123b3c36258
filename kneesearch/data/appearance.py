"""A tone and a sharpness that do not depend on the program that exported a radiograph.

All lengths are shares of the picture's width, so the steps treat a knee alike at every image size.
"""

import cv2
import numpy as np

MID_GREY = 128
LEVELS_PER_DEVIATION = 40
BACKGROUND = 1 / 16
"""Brightness and contrast are measured over about this distance."""
SOFTENING = 0.3
"""This share of the picture's mean contrast is added to each local one, so that empty areas stay quiet."""
OCTAVES = (1 / 128, 1 / 64, 1 / 32, 1 / 16)
"""The blurs that divide a picture into its fine, middle and coarse detail."""
OCTAVE_CONTRASTS = (0.8, 0.55, 0.85, 1.0)
"""About those of a radiograph of the KL set, relative to the coarsest."""
MOST_GAIN = 3.0
"""An octave that an export has lost holds only noise, so it is raised by no more than this."""


def blurred(values: np.ndarray, share: float) -> np.ndarray:
    """A wide blur is made on a smaller picture, so its time does not grow with its width."""
    (height, width), sigma = values.shape, share * values.shape[1]
    shrink = max(1, int(sigma / 2))
    small = cv2.resize(values, (width // shrink, max(1, height // shrink)), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / shrink, borderType=cv2.BORDER_REFLECT), (width, height))


def with_standard_sharpness(values: np.ndarray) -> np.ndarray:
    """Each octave of detail moves towards a fixed contrast, relative to the coarsest (Philipsen et al., 2015).

    The octaves overlap, so this removes only a part of a difference. A second pass did not help at another site.
    """
    smooth = [values, *(blurred(values, share) for share in OCTAVES)]
    octaves = np.stack(smooth[:-1]) - np.stack(smooth[1:])
    gains = np.array(OCTAVE_CONTRASTS) / (np.abs(octaves).mean((1, 2)) + 1e-6)
    gains = (gains / gains[-1]).clip(1 / MOST_GAIN, MOST_GAIN).astype(np.float32)
    return smooth[-1] + np.tensordot(gains, octaves, 1)


def with_standard_tone(picture: np.ndarray) -> np.ndarray:
    """Equalising undoes any tone curve. Then each neighbourhood gets about the same brightness and contrast."""
    values = cv2.equalizeHist(picture).astype(np.float32)
    detail = values - blurred(values, BACKGROUND)
    contrast = blurred(np.abs(detail), BACKGROUND)
    return MID_GREY + LEVELS_PER_DEVIATION * detail / (contrast + SOFTENING * contrast.mean() + 1e-3)


def standardised(picture: np.ndarray, tone: bool, sharpness: bool) -> np.ndarray:
    """A black border, such as the part of a crop that lies beyond its film, is not measured."""
    left, top, width, height = cv2.boundingRect(picture)
    shown = np.s_[top + (top > 0) : top + height - (top + height < len(picture)), left : left + width]
    if not picture[shown].size:
        return picture
    values = with_standard_tone(picture[shown]) if tone else picture[shown].astype(np.float32)
    values = with_standard_sharpness(values) if sharpness else values
    result = np.full_like(picture, MID_GREY) if tone else picture.copy()
    result[shown] = values.round().clip(0, 255)
    return result

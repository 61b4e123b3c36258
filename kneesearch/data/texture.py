"""The texture of a thumbnail, and the search for the images whose texture is most alike.

Knees look so alike that perceptual hashes merge different patients. What tells two knees apart is their fine
texture, so images are compared by the correlation of a band-pass filtered, contrast-normalised thumbnail.
"""

from dataclasses import dataclass

import cv2
import numpy as np

SIDE = 64
TRIM = 4
NEIGHBOURS = 15
SKETCH_SHAPE = (2, (SIDE - 2 * TRIM) ** 2 // 8)
BLOCK = 1024


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def texture(image: np.ndarray) -> np.ndarray:
    image = image.astype(np.float32)
    band = blur(image, 1) - blur(image, 2)
    return band / (np.sqrt(blur(band * band, 4)) + 0.25)


def unit(values: np.ndarray) -> np.ndarray:
    values = values - values.mean()
    return values / (np.linalg.norm(values) or 1)


def signature(thumbnail: np.ndarray) -> np.ndarray:
    small = cv2.resize(thumbnail, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return unit(texture(small)[TRIM:-TRIM, TRIM:-TRIM])


def sketch(thumbnail: np.ndarray) -> np.ndarray:
    """The signature at half its size, as a symmetric and an antisymmetric half.

    If s and a are the products of two images' halves, they correlate by s + a, and by s - a when one is
    mirrored. One pass thus covers both.
    """
    full = signature(thumbnail)
    small = unit(cv2.resize(full, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    left, right = np.hsplit(small, 2)
    return np.stack([left + right[:, ::-1], left - right[:, ::-1]]).reshape(2, -1) / np.float32(2**0.5)


@dataclass(frozen=True)
class Neighbours:
    """For each image, the images most like it or its negative, and their signed correlations."""

    index: np.ndarray
    correlation: np.ndarray


def nearest(sketches: np.ndarray, among: np.ndarray) -> Neighbours:
    """Compare all pairs, one tile at a time, and keep each image's best few. No image is its own neighbour."""
    count = len(sketches)
    index = np.zeros((count, NEIGHBOURS), np.int64)
    strength = np.zeros((count, NEIGHBOURS), np.float32)
    for top in range(0, count if len(among) else 0, BLOCK):
        rows = slice(top, top + BLOCK)
        for left in range(0, len(among), 8 * BLOCK):
            others = among[left : left + 8 * BLOCK]
            tile = np.abs(sketches[rows, 0] @ others[:, 0].T)
            tile += np.abs(sketches[rows, 1] @ others[:, 1].T)
            if among is sketches and 0 <= top - left < len(others):
                np.fill_diagonal(tile[:, top - left :], 0)
            best = np.argpartition(tile, -min(NEIGHBOURS, len(others)), axis=1)[:, -NEIGHBOURS:]
            values = np.hstack([strength[rows], np.take_along_axis(tile, best, 1)])
            keep = np.argsort(-values, axis=1, kind="stable")[:, :NEIGHBOURS]
            index[rows] = np.take_along_axis(np.hstack([index[rows], best + left]), keep, 1)
            strength[rows] = np.take_along_axis(values, keep, 1)
        strength[rows] *= np.sign(np.einsum("id,ikd->ik", sketches[rows, 0], among[index[rows], 0]))
    return Neighbours(index, strength)

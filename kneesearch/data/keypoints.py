"""SIFT keypoints of a thumbnail, in a short form that is the same for a mirrored or inverted copy."""

import cv2
import numpy as np

from kneesearch.data.anatomy import Picture, square

DIMENSIONS = 24

# A SIFT descriptor has 4 x 4 cells of 8 directions. Mirroring or inverting the image only reorders them.
_CELLS = np.arange(128).reshape(4, 4, 8)
MIRRORED = _CELLS[::-1, :, -np.arange(8)].ravel()
INVERTED = _CELLS[::-1, ::-1].ravel()


def keypoints(thumbnail: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The strongest keypoints inside the anatomy: rows of x, y, size and angle, and their descriptors."""
    inside = cv2.erode(Picture.of(thumbnail).mask, square(5))
    sift = cv2.SIFT_create(most * 3 // 2, contrastThreshold=0.004, enable_precise_upscale=True)
    detected, descriptors = sift.detectAndCompute(thumbnail, inside)
    if not detected:
        return np.zeros((0, 4), np.float32), np.zeros((0, 128), np.uint8)
    # Large keypoints outlast blur and zoom.
    strongest = np.argsort([-point.response * point.size for point in detected], kind="stable")[:most]
    frames = np.array([(*point.pt, point.size, np.radians(point.angle)) for point in detected], np.float32)
    return frames[strongest], descriptors[strongest].astype(np.uint8)


def principal_axes(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(0)
    return np.linalg.eigh(values.T @ values)[1][:, ::-1]


def reordered(x: np.ndarray, axis: np.ndarray, order: np.ndarray) -> np.ndarray:
    return np.where((x @ axis < 0)[:, None], x[:, order], x)


def compression_axes(sample: np.ndarray) -> np.ndarray:
    """From a sample of descriptors. The first column tells inversion, the second mirroring, and the rest are kept."""
    x = np.sqrt(sample, dtype=np.float32)
    both = x + x[:, MIRRORED]
    tells_inversion = principal_axes(both - both[:, INVERTED])[:, 0]
    x = reordered(x, tells_inversion, INVERTED)
    tells_mirror = principal_axes(x - x[:, MIRRORED])[:, 0]
    kept = principal_axes(reordered(x, tells_mirror, MIRRORED))[:, :DIMENSIONS]
    return np.column_stack([tells_inversion, tells_mirror, kept])


def compress(descriptors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Shorten descriptors, after reordering each so that it is the same for a mirrored or inverted copy."""
    x = reordered(np.sqrt(descriptors, dtype=np.float32), axes[:, 0], INVERTED)
    return reordered(x, axes[:, 1], MIRRORED) @ axes[:, 2:]

"""Finding copies that were rotated, cropped or shifted, as pre-augmented data sets hold.

SIFT keypoints of all thumbnails go into one approximate index, so time grows as n log n. Two images that share
several keypoints are aligned by them, and are copies if their fine texture then agrees.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import cv2
import numpy as np

from kneesearch.data.copies import texture, unit
from kneesearch.progress import Progress

KEYPOINTS = 48
DIMENSIONS = 24
MATCHES_PER_KEYPOINT = 4
MIN_SHARED = 4
CANDIDATES = 6
MIN_OVERLAP = 0.45
SAME = 0.80
"""The correlation after alignment from which two images are copies."""

# A SIFT descriptor has 4 x 4 cells of 8 directions. Mirroring or inverting the image only reorders them.
_CELLS = np.arange(128).reshape(4, 4, 8)
MIRRORED = _CELLS[::-1, :, -np.arange(8)].ravel()
INVERTED = _CELLS[::-1, ::-1].ravel()


def keypoints(thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The strongest keypoints' places and descriptors."""
    sift = cv2.SIFT_create(KEYPOINTS, contrastThreshold=0.01, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(thumbnail, None)
    if not found:
        return np.zeros((0, 2), np.float32), np.zeros((0, 128), np.uint8)
    places = np.array([point.pt for point in found], np.float32)
    return places[:KEYPOINTS], descriptors[:KEYPOINTS].astype(np.uint8)


def principal_axes(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(0)
    return np.linalg.eigh(values.T @ values)[1][:, ::-1]


class Compressor:
    """Shortens descriptors, after reordering each so that it is the same for a mirrored or inverted copy."""

    def __init__(self, sample: np.ndarray):
        x = np.sqrt(sample, dtype=np.float32)
        both = x + x[:, MIRRORED]
        self.tells_inversion = principal_axes(both - both[:, INVERTED])[:, 0]
        x = self._reorder(x, self.tells_inversion, INVERTED)
        self.tells_mirror = principal_axes(x - x[:, MIRRORED])[:, 0]
        self.axes = principal_axes(self._reorder(x, self.tells_mirror, MIRRORED))[:, :DIMENSIONS]

    @staticmethod
    def _reorder(x: np.ndarray, axis: np.ndarray, order: np.ndarray) -> np.ndarray:
        return np.where((x @ axis < 0)[:, None], x[:, order], x)

    def __call__(self, descriptors: np.ndarray) -> np.ndarray:
        x = self._reorder(np.sqrt(descriptors, dtype=np.float32), self.tells_inversion, INVERTED)
        return self._reorder(x, self.tells_mirror, MIRRORED) @ self.axes


def agreement(one: np.ndarray, other: np.ndarray, places: np.ndarray, other_places: np.ndarray) -> float:
    """How well two thumbnails' textures correlate where they overlap, once matched places are aligned."""
    warp, inliers = cv2.estimateAffine2D(places, other_places, ransacReprojThreshold=2, maxIters=200)
    if warp is None or inliers.sum() < MIN_SHARED or not 0.3 < abs(np.linalg.det(warp[:, :2])) < 3:
        return 0.0
    # Keypoints that lie close together leave the far side misaligned, which ECC then corrects.
    source, target = texture(one), texture(other)
    warp = cv2.invertAffineTransform(warp).astype(np.float32)

    def compare(warp: np.ndarray) -> float:
        moved = cv2.warpAffine(one, warp, one.shape, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
        inside = cv2.warpAffine(np.ones_like(one), warp, one.shape, flags=cv2.WARP_INVERSE_MAP)
        # Rotation leaves flat corners, which hold no evidence either way.
        inside &= textured(moved) & textured(other)
        overlap = cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=0) > 0
        if overlap.sum() < MIN_OVERLAP * min(textured(one).sum(), textured(other).sum()) or not overlap.any():
            return 0.0
        return float(unit(texture(moved)[overlap]) @ unit(target[overlap]))

    first = compare(warp)
    if not 0.25 < abs(first) < SAME:
        return abs(first)
    try:
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
        warp = cv2.findTransformECC(target, source * np.float32(np.sign(first)), warp, cv2.MOTION_AFFINE, stop)[1]
    except cv2.error:  # No convergence.
        return abs(first)
    return abs(compare(warp))


def textured(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0


def find_warped_copies(thumbnails: Sequence[np.ndarray], pool: Executor, progress: Progress) -> list[tuple[int, int]]:
    count = len(thumbnails)

    def keypoints_of(image: int) -> tuple[np.ndarray, np.ndarray]:
        return keypoints(thumbnails[image])

    sample = np.concatenate([found[1] for found in pool.map(keypoints_of, range(0, count, 1 + count // 200))])
    if len(sample) < DIMENSIONS:
        return []
    compress = Compressor(sample)
    places = np.empty((count * KEYPOINTS, 2), np.float32)
    vectors = np.empty((count * KEYPOINTS, DIMENSIONS), np.float32)
    starts = np.zeros(count + 1, int)
    described = progress.track("Finding keypoints", pool.map(keypoints_of, range(count)), count)
    for image, (found, descriptors) in enumerate(described):
        starts[image + 1] = starts[image] + len(found)
        places[starts[image] : starts[image + 1]] = found
        vectors[starts[image] : starts[image + 1]] = compress(descriptors)
    owner = np.repeat(np.arange(count), np.diff(starts))
    cv2.setRNGSeed(0)
    index = cv2.flann_Index(vectors[: starts[-1]], {"algorithm": 1, "trees": 2})

    def copies_of(image: int) -> list[tuple[int, int]]:
        own = slice(starts[image], starts[image + 1])
        if own.stop - own.start < MIN_SHARED:
            return []
        matches = index.knnSearch(vectors[own], 1 + MATCHES_PER_KEYPOINT, params={"checks": 64})[0]
        others, shared = np.unique(owner[matches], return_counts=True)
        shared[others == image] = 0
        copies = []
        for best in np.argsort(-shared, kind="stable")[:CANDIDATES]:
            if shared[best] >= MIN_SHARED:
                other, hit = int(others[best]), owner[matches] == others[best]
                pairs = places[own][hit.nonzero()[0]], places[matches[hit]]
                if agreement(thumbnails[image], thumbnails[other], *pairs) >= SAME:
                    copies.append((image, other))
        return copies

    matched = progress.track("Matching rotated and cropped copies", pool.map(copies_of, range(count)), count)
    return [pair for pairs in matched for pair in pairs]

"""Candidates for copies that were turned, zoomed, sheared or cropped, as pre-augmented data sets hold.

The keypoints of all thumbnails go into one approximate index, so time grows as n log n. One pair of keypoints
already suggests a turn, a zoom and a shift. Two images are candidates if several pairs suggest the same.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kneesearch.data.alignment import in_sides
from kneesearch.data.images import THUMBNAIL
from kneesearch.data.keypoints import DIMENSIONS, compress, compression_axes, keypoints
from kneesearch.progress import Progress


@dataclass(frozen=True)
class Effort:
    scale: float
    """Of the views, against the thumbnails."""
    keypoints: int
    matches: int
    """For each keypoint."""
    checks: int
    """How many leaves of the index a search visits."""
    agreeing: int
    """How many matches must suggest the same warp."""


EFFORTS = {2000: Effort(1, 128, 6, 64, 3), 5000: Effort(0.8, 96, 4, 32, 4), math.inf: Effort(0.8, 48, 4, 32, 4)}
"""By the most views that each is for. Keypoints are most of an audit's time, so larger data sets get fewer."""
CANDIDATES = 12
OBLONG = 1.25
"""From this ratio of its sides, an image is also indexed as a square, since a copy may have been stretched to one."""

Candidate = tuple[int, np.ndarray]
"""Another image, and a rough `Match.warp` to it."""


def agreeing(own: np.ndarray, other: np.ndarray, views: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (i, j) of matched keypoints in which match j lies where match i expects it."""
    first, second = np.nonzero(views[:, None] == views)
    place, angle, target = own[:, 0] + 1j * own[:, 1], own[:, 3], other[:, 0] + 1j * other[:, 1]
    if mirrored:
        place, angle = place.conj(), -angle
    turn = other[:, 2] / own[:, 2] * np.exp(1j * (other[:, 3] - angle))
    step = target[second] - target[first]
    expected = turn[first] * (place[second] - place[first])
    # Inverting an image turns each keypoint by half a circle.
    error = np.minimum(abs(step - expected), abs(step + expected))
    same_turn = abs(np.angle((turn[first] / turn[second]) ** 2)) < 0.8
    agree = (first == second) | (same_turn & (error < 0.3 * abs(step)) & (abs(step) > 4))
    return first[agree], second[agree]


def rough_warp(own: np.ndarray, other: np.ndarray, mirrored: bool) -> np.ndarray | None:
    """An affine map if the places are many, and otherwise one without shear."""
    flip = np.diag([-1 if mirrored else 1, 1, 1]).astype(np.float32)
    fit = cv2.estimateAffine2D if len(own) >= 8 else cv2.estimateAffinePartial2D
    warp, inliers = fit(own @ flip[:2, :2], other.copy(), ransacReprojThreshold=3, maxIters=100)
    if warp is None or len(np.unique(own[inliers.ravel() > 0], axis=0)) < 3:
        return None
    return np.vstack([warp, [0, 0, 1]]) @ flip


def effort_for(views: int) -> Effort:
    return next(effort for most, effort in EFFORTS.items() if views <= most)


@dataclass(frozen=True)
class Keypoints:
    """Of every view of some images. A view is a thumbnail as it is, or stretched to a square."""

    views: np.ndarray
    """Rows of image, height and width, by image."""
    starts: np.ndarray
    """Each view's first row in `frames` and `vectors`, and then their length."""
    frames: np.ndarray
    vectors: np.ndarray
    axes: np.ndarray
    """By which the vectors were compressed."""


def find_keypoints(
    thumbnails: Sequence[np.ndarray],
    shapes: list[tuple[int, ...]],
    pool: Executor,
    progress: Progress,
    like: Keypoints | None = None,
) -> Keypoints | None:
    """None if the images have next to none. They are described `like` those among which they will be looked for."""
    views = list(enumerate(shapes))
    views += [(image, (THUMBNAIL, THUMBNAIL)) for image, s in enumerate(shapes) if max(s) >= OBLONG * min(s)]
    count, effort = len(views), effort_for(len(like.views if like else views))
    views = sorted((image, tuple(round(effort.scale * n) for n in shape)) for image, shape in views)

    def describe(view: tuple[int, tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray]:
        image, shape = view
        return keypoints(cv2.resize(thumbnails[image], shape[::-1], interpolation=cv2.INTER_AREA), effort.keypoints)

    if like:
        axes = like.axes
    else:
        sample = np.concatenate([descriptors for _, descriptors in pool.map(describe, views[:: 1 + count // 200])])
        if len(sample) < DIMENSIONS:
            return None
        axes = compression_axes(sample)
    starts = np.zeros(count + 1, int)
    frames, vectors = (np.empty((count * effort.keypoints, width), np.float32) for width in (4, DIMENSIONS))
    for view, (own, descriptors) in enumerate(progress.track("Finding keypoints", pool.map(describe, views), count)):
        starts[view + 1] = starts[view] + len(own)
        frames[starts[view] : starts[view + 1]] = own
        vectors[starts[view] : starts[view + 1]] = compress(descriptors, axes)
    rows = np.array([(image, *shape) for image, shape in views])
    return Keypoints(rows, starts, frames[: starts[-1]], vectors[: starts[-1]], axes)


class KeypointIndex:
    """Finds candidates for the `asking` images `among` the same ones or others."""

    def __init__(self, asking: Keypoints, among: Keypoints, thorough: bool = False):
        """A `thorough` search takes several times as long, and finds more of the copies that were edited heavily."""
        self.asking, self.among, self.effort = asking, among, effort_for(len(among.views))
        if thorough:
            self.effort = replace(self.effort, matches=16, checks=512, agreeing=3)
        self.view_of = np.repeat(np.arange(len(among.views), dtype=np.int32), np.diff(among.starts))
        self.image_of = asking.views[:, 0].copy()
        cv2.setRNGSeed(0)
        self.index = cv2.flann_Index(among.vectors, {"algorithm": 1, "trees": 2})

    def candidates(self, image: int) -> Iterator[Iterator[Candidate]]:
        """For each view of the image, its candidates with the likeliest first."""
        return map(self._candidates_of_view, range(*np.searchsorted(self.image_of, [image, image + 1])))

    def _candidates_of_view(self, view: int) -> Iterator[Candidate]:
        asking, among, effort = self.asking, self.among, self.effort
        own = np.arange(asking.starts[view], asking.starts[view + 1])
        if len(own) <= effort.matches:
            return
        matches, _ = self.index.knnSearch(asking.vectors[own], 1 + effort.matches, params={"checks": effort.checks})
        own, matches = own.repeat(1 + effort.matches), matches.ravel()
        views = self.view_of[matches]
        _, inverse, shared = np.unique(views, return_inverse=True, return_counts=True)
        useful = shared[inverse] >= effort.agreeing
        if among is asking:
            useful &= self.image_of[views] != self.image_of[view]
        here, there, views = asking.frames[own[useful]], among.frames[matches[useful]], views[useful]
        pairs = [agreeing(here, there, views, mirrored) for mirrored in (False, True)]
        votes = np.concatenate([np.bincount(first, minlength=len(views)) for first, _ in pairs])
        tried: set[tuple[int, int]] = set()
        for best in np.argsort(-votes, kind="stable"):
            if votes[best] < effort.agreeing or len(tried) == CANDIDATES:
                return
            mirrored, match = divmod(int(best), len(views))
            if (views[match], mirrored) not in tried:
                tried.add((views[match], mirrored))
                first, second = pairs[mirrored]
                members = second[first == match]
                if (warp := rough_warp(here[members, :2], there[members, :2], bool(mirrored))) is not None:
                    other, *shape = among.views[views[match]].tolist()
                    yield other, in_sides(warp, tuple(asking.views[view, 1:].tolist()), tuple(shape))

"""Candidates for copies that were turned, zoomed, sheared or cropped, as pre-augmented data sets hold.

The keypoints of all thumbnails go into one approximate index, so time grows as n log n. One pair of keypoints
already suggests a turn, a zoom and a shift. Two images are candidates if several pairs suggest the same.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import cv2
import numpy as np

from kneesearch.data.alignment import in_sides
from kneesearch.data.images import THUMBNAIL
from kneesearch.data.keypoints import DIMENSIONS, Compressor, keypoints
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


class KeypointIndex:
    """The keypoints of every view. A view is a thumbnail as it is, or stretched to a square."""

    def __init__(self, thumbnails: Sequence[np.ndarray], shapes: list[tuple[int, ...]], pool: Executor, bar: Progress):
        self.views = list(enumerate(shapes))
        self.views += [(image, (THUMBNAIL, THUMBNAIL)) for image, s in enumerate(shapes) if max(s) >= OBLONG * min(s)]
        count = len(self.views)
        self.effort = effort = next(effort for most, effort in EFFORTS.items() if count <= most)
        self.views = sorted((image, tuple(round(effort.scale * n) for n in shape)) for image, shape in self.views)
        self.image_of = np.array([image for image, _ in self.views])
        most = effort.keypoints

        def describe(view: tuple[int, tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray]:
            image, shape = view
            return keypoints(cv2.resize(thumbnails[image], shape[::-1], interpolation=cv2.INTER_AREA), most)

        self.starts = np.zeros(count + 1, int)
        sample = np.concatenate([each[1] for each in pool.map(describe, self.views[:: 1 + count // 200])])
        if len(sample) < DIMENSIONS:
            return
        compress = Compressor(sample)
        self.frames = np.empty((count * most, 4), np.float32)
        self.vectors = np.empty((count * most, DIMENSIONS), np.float32)
        described = bar.track("Finding keypoints", pool.map(describe, self.views), count)
        for view, (frames, descriptors) in enumerate(described):
            self.starts[view + 1] = self.starts[view] + len(frames)
            self.frames[self.starts[view] : self.starts[view + 1]] = frames
            self.vectors[self.starts[view] : self.starts[view + 1]] = compress(descriptors)
        self.view_of = np.repeat(np.arange(count, dtype=np.int32), np.diff(self.starts))
        cv2.setRNGSeed(0)
        self.index = cv2.flann_Index(self.vectors[: self.starts[-1]], {"algorithm": 1, "trees": 2})

    def candidates(self, image: int) -> Iterator[Iterator[Candidate]]:
        """For each view of the image, its candidates with the likeliest first."""
        return map(self._candidates_of_view, range(*np.searchsorted(self.image_of, [image, image + 1])))

    def _candidates_of_view(self, view: int) -> Iterator[Candidate]:
        own, effort = np.arange(self.starts[view], self.starts[view + 1]), self.effort
        if len(own) <= effort.matches:
            return
        matches = self.index.knnSearch(self.vectors[own], 1 + effort.matches, params={"checks": effort.checks})[
            0
        ].ravel()
        own, views = own.repeat(1 + effort.matches), self.view_of[matches]
        _, inverse, shared = np.unique(views, return_inverse=True, return_counts=True)
        useful = (shared[inverse] >= effort.agreeing) & (self.image_of[views] != self.image_of[view])
        here, there, views = self.frames[own[useful]], self.frames[matches[useful]], views[useful]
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
                    other, shape = self.views[views[match]]
                    yield other, in_sides(warp, self.views[view][1], shape)

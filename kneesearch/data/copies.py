"""Deciding which images are copies of one radiograph. Thumbnails only propose; the full images decide."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np

from kneesearch.data.alignment import compare, tone_correlation
from kneesearch.data.anatomy import Picture, trim, with_area
from kneesearch.data.texture import Neighbours
from kneesearch.data.warped_copies import Candidate

WORTH_A_LOOK = 0.80
"""The correlation of two sketches from which their images are candidates."""
PROMISING = 0.5
"""The likeness of two thumbnails from which the full images are compared."""
SIDES = (224, 448)
"""The sizes at which the anatomy is compared, as sides of a square. No image is enlarged to them. The smaller one
serves copies that have lost their finest grain."""
SAME = {128: 0.72, 224: 0.6, 448: 0.5}
"""The likeness from which two images are copies, by the size of the smaller. Different knees are more alike the
coarser they are seen."""
SAME_TONES = 0.9993
"""Strong compression wipes out the grain of a small, smooth image, but leaves its grey levels as alike as this."""
ONE_OF_TWO = 0.6
"""A copy that spans less than this share of the other's width shows one knee of two."""
MOST_MISSES = 2
"""An image's candidates come with the likeliest first, and are given up after so many have failed."""


def alike(neighbours: Neighbours, row: int, sketches: np.ndarray, among: np.ndarray) -> Iterator[tuple[int, bool]]:
    """The rows of `among` whose sketch is nearly that of `row`, and whether each is mirrored."""
    for other, correlation in zip(neighbours.index[row], neighbours.correlation[row], strict=True):
        if abs(correlation) >= WORTH_A_LOOK:
            symmetric, antisymmetric = (sketches[row] * among[other]).sum(1)
            yield int(other), bool(symmetric * antisymmetric < 0)


def frame_to_frame(own_box: np.ndarray, other_box: np.ndarray, mirrored: bool) -> np.ndarray:
    """The `Match.warp` between the trimmed parts of two images whose frames coincide."""
    return np.linalg.inv(other_box) @ np.diag([-1 if mirrored else 1, 1, 1]) @ own_box


class CopyJudge:
    """Confirms candidates. Threads may share it.

    Args:
        thumbnail: gives that of an image's trimmed part.
        read: decodes an image in full.
    """

    def __init__(self, thumbnail: Callable[[int], np.ndarray], read: Callable[[int], np.ndarray]):
        def details(image: int) -> dict[int, Picture]:
            pixels = trim(read(image))
            return {side: Picture.of(with_area(pixels, min(side, np.sqrt(pixels.size)))) for side in SIDES}

        self.small = lru_cache(256)(lambda image: Picture.of(thumbnail(image)))
        self.details = lru_cache(128)(details)

    def confirm(self, one: int, other: int, warp: np.ndarray) -> np.ndarray | None:
        """The exact warp between two copies, or None if they are no copies."""
        match = compare(self.small(one), self.small(other), warp, hopeless=PROMISING / 2)
        if match.likeness < PROMISING:
            return None
        rough = match.warp
        for side in SIDES:
            first, second = self.details(one)[side], self.details(other)[side]
            seen = np.sqrt(min(first.pixels.size, second.pixels.size))
            match = compare(first, second, match.warp)
            if match.likeness >= np.interp(seen, list(SAME), list(SAME.values())):
                return match.warp
            if max(first.pixels.size, second.pixels.size) < (side - 1) ** 2:
                break
        if seen < 0.9 * max(SIDES) and tone_correlation(self.small(one), self.small(other), rough) >= SAME_TONES:
            return rough
        return None

    def copies_of(self, image: int, searches: Iterable[Iterable[Candidate]], known: dict[int, bool]) -> dict[int, bool]:
        """The `known` and the confirmed copies of an image, and whether one of the two is a knee cut from the other."""
        verdicts = dict(known)
        for candidates in searches:
            misses = 0
            for other, rough in candidates:
                if other in verdicts:
                    continue
                if (warp := self.confirm(image, other, rough)) is not None:
                    verdicts[other] = not ONE_OF_TWO < float(np.hypot(*warp[0, :2])) < 1 / ONE_OF_TWO
                elif (misses := misses + 1) == MOST_MISSES:
                    break
        return verdicts

"""Laying one picture over another, and measuring whether the grain of their bone is the same.

Two knees share their outline, and two films of one clinic share their frame and their lettering. Only copies share
the fine texture all over the anatomy. So the anatomy is cut into tiles, and the typical tile decides.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kneesearch.data.anatomy import Picture, scaling, square, with_area
from kneesearch.data.texture import blur, texture, unit

TILE = 12
FEWEST_TILES = 12
MIN_OVERLAP = 0.4
"""As a share of the smaller of the two anatomies."""
MOST_ZOOM = 3


@dataclass(frozen=True)
class Match:
    warp: np.ndarray
    """The 3 x 3 affine map from the first picture to the second, with each picture's sides as 1."""
    likeness: float
    """The median correlation of the tiles."""


def in_pixels(warp: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return scaling((1, 1), other.shape) @ warp @ scaling(one.shape, (1, 1))


def in_sides(warp: np.ndarray, one: tuple[int, ...], other: tuple[int, ...]) -> np.ndarray:
    return scaling(other, (1, 1)) @ warp @ scaling((1, 1), one)


def zoom_of(warp: np.ndarray) -> float:
    return float(np.sqrt(abs(np.linalg.det(warp))))


def tile_means(values: np.ndarray) -> np.ndarray:
    rows, columns = values.shape[0] // TILE, values.shape[1] // TILE
    return cv2.resize(values[: rows * TILE, : columns * TILE], (columns, rows), interpolation=cv2.INTER_AREA)


def grain_correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each tile, how two textures correlate along its main edge. The edge itself thus counts for nothing."""
    slopes = [[cv2.Sobel(each, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0)] for each in (one, other)]

    def products(first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
        mixed = first[0] * second[1] + first[1] * second[0]
        return np.stack([tile_means(first[0] * second[0]), tile_means(mixed), tile_means(first[1] * second[1])])

    own, others, shared = products(slopes[0], slopes[0]), products(slopes[1], slopes[1]), products(*slopes)
    xx, xy, yy = own + others
    across = np.arctan2(xy, xx - yy) / 2
    along = np.stack([np.sin(across) ** 2, -np.sin(across) * np.cos(across), np.cos(across) ** 2])
    return (along * shared).sum(0) / np.sqrt(abs((along * own).sum(0) * (along * others).sum(0)) + 1e-9)


def correction(target: np.ndarray, moved: np.ndarray, tiles: np.ndarray) -> np.ndarray | None:
    """The small affine map that best brings the tiles of one texture onto those of the other."""
    centres = (np.argwhere(tiles)[:, ::-1] * TILE + TILE / 2).astype(np.float32)
    centres = centres[:: 1 + len(centres) // 80].copy()
    first, second = (np.clip(128 + 48 * each, 0, 255).astype(np.uint8) for each in (moved, target))
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    tracked = cv2.calcOpticalFlowPyrLK(first, second, centres, None, winSize=(17, 17), maxLevel=1, criteria=stop)[0]
    step = cv2.estimateAffine2D(centres, tracked, ransacReprojThreshold=1, maxIters=100)[0]
    return None if step is None else np.vstack([step, [0, 0, 1]])


def compare(one: Picture, other: Picture, warp: np.ndarray, hopeless: float = 0) -> Match:
    """Improve a rough `warp`, and score it at the resolution of the coarser picture, in either polarity.

    Args:
        hopeless: the likeness under which one correction is all that is tried.
    """
    zoom = zoom_of(in_pixels(warp, one.pixels, other.pixels))
    if not 0.05 < zoom < 20 or not 1 / MOST_ZOOM < zoom_of(warp) < MOST_ZOOM:
        return Match(warp, 0)
    if zoom > 1.001:
        back = compare(other, one, np.linalg.inv(warp), hopeless)
        return Match(np.linalg.inv(back.warp), back.likeness)
    if min(other.pixels.shape) < TILE:
        return Match(warp, 0)
    if zoom < 0.7:  # Warping alone would alias the grain.
        one = Picture.of(with_area(one.pixels, zoom * np.sqrt(one.pixels.size)))
    target, size, best = texture(other.pixels), other.pixels.shape[::-1], Match(warp, 0)
    moving = in_pixels(warp, one.pixels, other.pixels)
    for attempt in range(4):
        moved = texture(cv2.warpAffine(one.pixels, moving[:2], size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE))
        shared = cv2.warpAffine(one.mask, moving[:2], size, flags=cv2.INTER_NEAREST) & other.mask
        smaller = min(np.count_nonzero(one.mask) * zoom_of(moving) ** 2, np.count_nonzero(other.mask))
        tiles = tile_means(cv2.erode(shared, square(5)).astype(np.float32)) > 0.9
        if tiles.sum() < FEWEST_TILES or np.count_nonzero(shared) < MIN_OVERLAP * smaller:
            break
        moved *= np.sign(tile_means(moved * target)[tiles].sum())
        likeness = float(np.median(grain_correlation(moved, target)[tiles]))
        gain = likeness - best.likeness
        if gain > 0:
            best = Match(in_sides(moving, one.pixels.shape, other.pixels.shape), likeness)
        if best.likeness > 0.95 or (attempt and (gain < 0.02 or best.likeness < hopeless)):
            break
        if (step := correction(target, moved, tiles)) is None or abs(zoom_of(step) - 1) > 0.3:
            break
        moving = step @ moving
    return best


def tone_correlation(one: Picture, other: Picture, warp: np.ndarray) -> float:
    """How the smoothed grey levels of two aligned pictures correlate within their anatomy, in either polarity."""
    moving, size = in_pixels(warp, one.pixels, other.pixels)[:2], other.pixels.shape[::-1]
    moved = cv2.warpAffine(one.pixels, moving, size, borderMode=cv2.BORDER_REPLICATE)
    shared = cv2.erode(cv2.warpAffine(one.mask, moving, size, flags=cv2.INTER_NEAREST) & other.mask, square(7)) > 0
    first, second = (unit(blur(each.astype(np.float32), 1.5)[shared]) for each in (moved, other.pixels))
    return abs(float(first @ second))

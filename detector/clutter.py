"""Drawn pictures without a knee: noise, text, stripes, and heaps of shapes that stand in for photographs."""

import string

import cv2
import numpy as np

SIDE = 192


def clouds(rng: np.random.Generator) -> np.ndarray:
    slope = rng.uniform(-0.3, 1.2)
    picture = np.zeros((SIDE, SIDE), np.float32)
    for cells in (3, 6, 12, 24, 48, 96, 192):
        field = rng.standard_normal((cells, max(2, int(cells * rng.uniform(0.4, 1)))), np.float32)
        picture += cv2.resize(field, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) / cells**slope
    return cv2.normalize(picture, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def write(picture: np.ndarray, rng: np.random.Generator, lines: int) -> None:
    size, grey, thickness = 2 ** rng.uniform(-2, 1.5), int(rng.choice([0, 255])), int(rng.integers(1, 4))
    x, y = (int(each) for each in rng.uniform(0, len(picture) / lines, 2))
    for line in range(lines):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + " " * 8 + "_-~^{}"), 2 * lines))
        cv2.putText(picture, text, (x, y + int(32 * size * line)), int(rng.integers(5)), size, grey, thickness)


def add_shape(picture: np.ndarray, rng: np.random.Generator, largest: float) -> None:
    centre = rng.uniform(0, len(picture), 2)
    reach = largest * 2 ** rng.uniform(-3.5, 0, 2)
    grey, thickness = int(rng.integers(256)), int(rng.choice([-1, -1, -1, 1, 2, 4]))
    kind = rng.integers(3)
    if kind == 0:
        cv2.ellipse(picture, (tuple(centre), tuple(2 * reach), rng.normal(0, 40)), grey, thickness)
    elif kind == 1:
        cv2.rectangle(picture, (centre - reach).astype(int), (centre + reach).astype(int), grey, thickness)
    else:
        cv2.fillPoly(picture, [(centre + rng.normal(0, reach, (5, 2))).astype(np.int32)], grey)


def split_column(picture: np.ndarray, rng: np.random.Generator) -> None:
    """Two blocks with a gap between them: the plainest thing that looks like a joint."""
    x, y, half, gap = (int(rng.uniform(*span)) for span in ((60, 130), (60, 130), (12, 32), (2, 8)))
    grey = int(rng.integers(256))
    cv2.rectangle(picture, (x - half, y - int(rng.uniform(10, 90))), (x + half, y), grey, -1)
    cv2.rectangle(picture, (x - half, y + gap), (x + half, y + int(rng.uniform(15, 90))), grey, -1)


def draw(rng: np.random.Generator) -> np.ndarray:
    kind = rng.choice(["clouds", "text", "shapes", "columns", "stripes"], p=[0.15, 0.15, 0.5, 0.1, 0.1])
    picture = np.full((SIDE, SIDE), rng.integers(256), np.uint8)
    if kind == "clouds":
        return clouds(rng)
    if kind == "text":
        write(picture, rng, 12)
        return picture
    if kind == "stripes":
        y, x = np.indices(picture.shape)
        waves = np.sin(y / rng.uniform(1, 10) + rng.uniform(0, 2) * np.sin(x / rng.uniform(3, 20)))
        picture = (127 + 127 * np.tanh(waves * rng.uniform(1, 5) + rng.normal())).astype(np.uint8)
    for _ in range(int(2 ** rng.uniform(2, 7.5)) if kind == "shapes" else 2):
        add_shape(picture, rng, 70)
    if kind == "columns":
        split_column(picture, rng)
    elif rng.random() < 0.6:
        bend = cv2.resize(rng.normal(0, rng.uniform(1, 6), (12, 12, 2)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        grid = np.indices(picture.shape)[::-1].transpose(1, 2, 0) + bend
        picture = cv2.remap(picture, grid.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    texture = rng.uniform(0, 0.7)
    return cv2.addWeighted(picture, 1 - texture, clouds(rng), texture, 0)

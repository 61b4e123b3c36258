"""Edits that data sets' authors apply to make copies. The audit's benchmark and tests plant them."""

import io

import numpy as np
from PIL import Image, ImageOps


def recompress(image, rng):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(rng.integers(30, 80)))
    return Image.open(buffer)


def rotate(image, rng):
    return image.rotate(rng.choice([-1, 1]) * rng.uniform(2, 10), Image.Resampling.BILINEAR)


def crop(image, rng):
    """Up to a tenth of the width and of the height, from any sides."""
    lost = rng.uniform(0.02, 0.1, 2) * image.size
    corner = rng.uniform(0, 1, 2) * lost
    return image.crop((*corner.round(), *(corner + np.array(image.size) - lost).round()))


PLAIN = {
    "resized": lambda image, rng: image.resize([int(side * rng.uniform(0.5, 2)) for side in image.size]),
    "recompressed": recompress,
    "mirrored": lambda image, rng: ImageOps.mirror(image),
    "inverted": lambda image, rng: ImageOps.invert(image),
}
WARPED = {
    "rotated": rotate,
    "cropped": crop,
    "cropped on all sides": lambda image, rng: ImageOps.crop(image, round(0.1 * min(image.size))),
    "rotated, cropped and mirrored": lambda image, rng: ImageOps.mirror(crop(rotate(image, rng), rng)),
}

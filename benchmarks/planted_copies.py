"""Edits that data sets' authors apply to make copies. The audit's benchmark and tests plant them."""

import io

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps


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


def augment(image, rng, fill=cv2.BORDER_CONSTANT):
    """All at once: a turn of up to 20 degrees, zoom, shear, a shift, brightness, perhaps a mirror, and JPEG."""
    centre = np.array(image.size) / 2
    turn = cv2.getRotationMatrix2D((0, 0), rng.choice([-1, 1]) * rng.uniform(10, 20), rng.uniform(0.8, 1.2))[:, :2]
    linear = turn @ [[rng.choice([-1, 1]), rng.uniform(-0.2, 0.2)], [0, 1]]
    shift = centre * (1 + rng.uniform(-0.2, 0.2, 2)) - linear @ centre
    warped = cv2.warpAffine(np.array(image.convert("L")), np.column_stack([linear, shift]), image.size, borderMode=fill)
    buffer = io.BytesIO()
    ImageEnhance.Brightness(Image.fromarray(warped)).enhance(rng.uniform(0.7, 1.3)).save(buffer, "JPEG", quality=75)
    return Image.open(buffer)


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
STRONG = {
    "augmented, with black corners": augment,
    "augmented, with smeared corners": lambda image, rng: augment(image, rng, cv2.BORDER_REPLICATE),
    "augmented, with mirrored corners": lambda image, rng: augment(image, rng, cv2.BORDER_REFLECT),
}

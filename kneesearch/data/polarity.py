"""Finding inverted images, in which bone is dark: in a whole data set, and in one new image by what that showed."""

from dataclasses import dataclass

import cv2
import numpy as np

from kneesearch.data.anatomy import anatomy_mask, trim
from kneesearch.data.images import pixel_digest, thumbnail_of
from kneesearch.data.texture import NEIGHBOURS, Neighbours, sketch

DISAGREEMENT = 0.22
"""How strongly, on average, an inverted image must disagree with its neighbours."""
PLAINLY_UPRIGHT = 0.3
"""The `limb_brightness` from which an image is never inverted, whatever it is compared with."""


def limb_brightness(thumbnail: np.ndarray, mask: np.ndarray) -> float:
    """How much brighter the anatomy is than the picture's sides, in standard deviations. Air and fat are dark."""
    sides = np.hstack([thumbnail[:, :10], thumbnail[:, -10:]])
    return float((cv2.mean(thumbnail, mask)[0] - sides.mean()) / (cv2.meanStdDev(thumbnail)[1].item() or 1))


def find_inverted(neighbours: Neighbours, brightness: np.ndarray) -> np.ndarray:
    """Which images have the opposite polarity to most.

    An inverted image correlates negatively with the knees most like it. Neighbours that are inverted themselves
    vote the other way, so the vote is repeated. Weak likeness counts as no evidence. A limb that lies a little to one
    side correlates negatively too, so the image's own `limb_brightness` has a veto.
    """
    polarity = np.ones(len(neighbours.index))
    for _ in range(5):
        evidence = (neighbours.correlation * polarity[neighbours.index]).sum(1) / NEIGHBOURS
        polarity = np.where((evidence < -DISAGREEMENT) & (brightness < PLAINLY_UPRIGHT), -1.0, 1.0)
    return polarity < 0 if (polarity < 0).mean() < 0.5 else np.zeros(len(polarity), bool)


@dataclass(frozen=True)
class Polarity:
    """The rule that a model applies to new images. On the sweep's own images it repeats the audit's decisions."""

    template: list[float]
    """The mean texture of the data set, with all images upright."""
    threshold: float
    """Below the likeness of every upright image."""
    known: list[str]
    """The digests of the inverted images that the threshold would miss."""
    format: int = 1
    """Format 1 judges the whole picture. Format 2 judges its anatomy, and has the veto of `limb_brightness`."""
    upright: tuple[str, ...] = ()
    """The digests of the images that the user has declared upright."""

    @classmethod
    def of(cls, sketches: np.ndarray, inverted: np.ndarray, digests: list[str]) -> "Polarity":
        halves = sketches[:, 0]
        template = np.where(inverted, -1, 1).astype(np.float32) @ halves
        template /= np.linalg.norm(template) or 1
        likeness = halves @ template
        threshold = min(-DISAGREEMENT / 2, float(likeness[~inverted].min()) - 1e-3)
        missed = np.flatnonzero(inverted & (likeness > threshold - 1e-3))
        return cls(template.tolist(), threshold, [digests[index] for index in missed], format=2)

    def is_negative(self, image: np.ndarray) -> bool:
        """Whether the image is inverted, and so must be inverted back."""
        digest = pixel_digest(image)
        if digest in self.known or digest in self.upright:
            return digest not in self.upright
        thumbnail = thumbnail_of(image if self.format == 1 else trim(image))
        if self.format > 1 and limb_brightness(thumbnail, anatomy_mask(thumbnail)) >= PLAINLY_UPRIGHT:
            return False
        return bool(sketch(thumbnail)[0] @ self.template < self.threshold)

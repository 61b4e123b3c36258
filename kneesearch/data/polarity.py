"""Telling whether one new image is a negative, by what the audit found in a whole data set."""

from dataclasses import dataclass

import numpy as np

from kneesearch.data.copies import NEGATIVE, sketch
from kneesearch.data.images import pixel_digest, thumbnail_of


@dataclass(frozen=True)
class Polarity:
    template: list[float]
    """The mean texture of the data set, with its negatives inverted."""
    threshold: float
    """Below the likeness of every image that is no negative."""
    known: list[str]
    """The digests of the negatives that the threshold would miss."""

    @classmethod
    def of(cls, sketches: np.ndarray, negative: np.ndarray, digests: list[str]) -> "Polarity":
        halves = sketches[:, 0]
        template = np.where(negative, -1, 1).astype(np.float32) @ halves
        template /= np.linalg.norm(template) or 1
        likeness = halves @ template
        threshold = min(-NEGATIVE / 2, float(likeness[~negative].min()) - 1e-3)
        missed = np.flatnonzero(negative & (likeness > threshold - 1e-3))
        return cls(template.tolist(), threshold, [digests[index] for index in missed])

    def is_negative(self, image: np.ndarray) -> bool:
        return (
            bool(sketch(thumbnail_of(image))[0] @ self.template < self.threshold) or pixel_digest(image) in self.known
        )

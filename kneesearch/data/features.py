"""What the search for copies knows of a set of images, and the candidates that follow from it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from kneesearch.data.copies import alike, frame_to_frame
from kneesearch.data.texture import nearest
from kneesearch.data.warped_copies import Candidate, KeypointIndex, Keypoints
from kneesearch.storage.files import atomic

ARRAYS = ("pixels", "sketches", "trimmed", "frame_sketches", "boxes")


@dataclass(frozen=True)
class Features:
    """Images go by their number."""

    pixels: np.ndarray
    """Each image's digest."""
    sketches: np.ndarray
    """Of each image's trimmed part."""
    trimmed: np.ndarray
    """The images that were trimmed. For each there is a sketch of the whole, and the box of its part."""
    frame_sketches: np.ndarray
    boxes: np.ndarray
    keypoints: Keypoints | None

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in ARRAYS} | (vars(self.keypoints) if self.keypoints else {})
        with atomic(path) as scratch:
            np.savez(scratch, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            keypoints = Keypoints(*(file[each.name] for each in fields(Keypoints))) if "views" in file else None
            return cls(**{name: file[name] for name in ARRAYS}, keypoints=keypoints)


class CandidateSearch:
    """For each of the `asking` images, its possible copies `among` the same ones or others."""

    def __init__(self, asking: Features, among: Features, thorough: bool = False):
        self.asking, self.among = asking, among
        self.neighbours = nearest(asking.sketches, among.sketches)
        # A change of tone moves the edge of the trimmed part, so trimmed images are also compared as wholes.
        self.frame_neighbours = nearest(asking.frame_sketches, among.frame_sketches)
        self.frame_rows = {image: row for row, image in enumerate(asking.trimmed.tolist())}
        own, other = asking.keypoints, among.keypoints
        self.index = KeypointIndex(own, other, thorough) if own and other else None

    def _same_anatomy(self, image: int) -> Iterator[Candidate]:
        for other, mirrored in alike(self.neighbours, image, self.asking.sketches, self.among.sketches):
            yield other, frame_to_frame(np.eye(3), np.eye(3), mirrored)

    def _same_frame(self, row: int) -> Iterator[Candidate]:
        asking, among = self.asking, self.among
        for other, mirrored in alike(self.frame_neighbours, row, asking.frame_sketches, among.frame_sketches):
            yield int(among.trimmed[other]), frame_to_frame(asking.boxes[row], among.boxes[other], mirrored)

    def candidates(self, image: int) -> list[Iterable[Candidate]]:
        """From each way of searching, with the likeliest first."""
        searches: list[Iterable[Candidate]] = [self._same_anatomy(image)]
        if image in self.frame_rows:
            searches.append(self._same_frame(self.frame_rows[image]))
        return [*searches, *(self.index.candidates(image) if self.index else ())]

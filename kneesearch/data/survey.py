"""Comparing all the images of a data set with each other, for copies and inverted images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kneesearch.data.anatomy import anatomy_box, anatomy_mask, box_in_frame, with_area
from kneesearch.data.copies import CopyJudge
from kneesearch.data.features import CandidateSearch, Features
from kneesearch.data.images import THUMBNAIL, thumbnail_of
from kneesearch.data.polarity import find_inverted, limb_brightness
from kneesearch.data.texture import SKETCH_SHAPE, sketch
from kneesearch.data.warped_copies import Keypoints, find_keypoints
from kneesearch.progress import Progress

BATCH = 128


@dataclass(frozen=True)
class Glance:
    """What is kept of an image once it is decoded. All but `frame` and `box` is of its trimmed part."""

    thumbnail: np.ndarray
    sketch: np.ndarray
    brightness: float
    frame: np.ndarray | None
    """The sketch of the whole image, if it was trimmed."""
    box: np.ndarray

    @classmethod
    def at(cls, image: np.ndarray) -> "Glance":
        small = thumbnail_of(image)
        mask = anatomy_mask(small)
        box = anatomy_box(image, mask)
        part, frame = image[box], None
        if part.shape != image.shape:
            frame, small = sketch(small), thumbnail_of(part)
            mask = anatomy_mask(small)
        thumbnail = small if len(set(part.shape)) == 1 else with_area(part, THUMBNAIL)
        return cls(thumbnail, sketch(small), limb_brightness(small, mask), frame, box_in_frame(box, image.shape))


class Thumbnails(Sequence[np.ndarray]):
    """Kept in a file, so that memory does not grow with them."""

    def __init__(self, path: Path):
        self.path = path
        self.shapes: list[tuple[int, ...]] = []
        self.offsets = [0]

    def append(self, thumbnail: np.ndarray) -> None:
        with self.path.open("ab") as file:
            file.write(thumbnail.tobytes())
        self.shapes.append(thumbnail.shape)
        self.offsets.append(self.offsets[-1] + thumbnail.size)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: Any) -> Any:
        start, stop = self.offsets[index : index + 2]
        return np.fromfile(self.path, np.uint8, stop - start, offset=start).reshape(self.shapes[index])


class Survey:
    """Add each of up to `most` images, then ask for the inverted ones and the copies. Images go by their number."""

    def __init__(self, most: int, scratch: Path):
        self.thumbnails = Thumbnails(scratch / "thumbnails")
        self._sketches = np.empty((most, *SKETCH_SHAPE), np.float32)
        self.brightness: list[float] = []
        self.frames: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def add(self, glance: Glance) -> None:
        image = len(self.thumbnails)
        self._sketches[image] = glance.sketch
        self.brightness.append(glance.brightness)
        if glance.frame is not None:
            self.frames[image] = glance.frame, glance.box
        self.thumbnails.append(glance.thumbnail)

    def features(
        self, pixels: list[str], warped: bool, pool: Executor, progress: Progress, like: Keypoints | None = None
    ) -> Features:
        """Only the search for `warped` copies needs keypoints."""
        return Features(
            np.array(pixels),
            self._sketches[: len(pixels)],
            np.array(list(self.frames), int),
            np.array([frame for frame, _ in self.frames.values()], np.float32).reshape(-1, *SKETCH_SHAPE),
            np.array([box for _, box in self.frames.values()]),
            find_keypoints(self.thumbnails, self.thumbnails.shapes, pool, progress, like) if warped else None,
        )

    def compare(
        self, features: Features, read: Callable[[int], np.ndarray], pool: Executor, progress: Progress
    ) -> tuple[np.ndarray, dict[tuple[int, int], bool]]:
        """Whether each image is inverted, and for each pair of copies whether one is a knee cut from the other."""
        search, judge = CandidateSearch(features, features), CopyJudge(self.thumbnails.__getitem__, read)
        known: dict[int, dict[int, bool]] = defaultdict(dict)

        def copies_of(image: int) -> dict[int, bool]:
            return judge.copies_of(image, search.candidates(image), known.get(image, {}))

        # A pair is judged once. Threads learn of each other's pairs between batches, so timing changes nothing.
        count = len(self.thumbnails)
        for start in range(0, count, BATCH):
            batch = range(start, min(start + BATCH, count))
            for image, copies in zip(batch, list(pool.map(copies_of, batch)), strict=True):
                for other, is_part in copies.items():
                    known[other][image] = is_part
            progress.update("Looking for copies", batch.stop, count)
        pairs = {(min(a, b), max(a, b)): is_part for a in sorted(known) for b, is_part in known[a].items()}
        return find_inverted(search.neighbours, np.array(self.brightness)), pairs

"""Finding the knees of a new image, as its model's sweep did."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kneesearch.data.framing import NO_KNEE, Framing, Sighting
from kneesearch.data.grey_levels import Decoded
from kneesearch.data.images import Image, as_decoded
from kneesearch.data.knee_file import GivenKnee, corrected
from kneesearch.data.regions import Region
from kneesearch.data.scan import in_threads
from kneesearch.data.sides import side_in
from kneesearch.errors import InputError

NO_SIDE = "the model mirrors left knees, but the side of this knee is not known"


@dataclass(frozen=True)
class Located:
    """An image with the regions that the model answers for, or with the reason why it has none."""

    pixels: np.ndarray
    regions: list[Region]
    error: str = ""


@dataclass(frozen=True)
class Locator:
    framing: Framing | None
    """None if the model takes each image as it is."""
    needs_side: bool

    def __call__(self, image: Image, side: str = "") -> Located:
        if side and not side_in(side):
            raise InputError(f"the side '{side}' is unclear. Write left or right, or leave it empty.")
        stem = "" if isinstance(image, bytes | np.ndarray) else Path(image).stem
        return self.of_decoded(as_decoded(image), stem, side_in(side))

    def of_decoded(self, decoded: Decoded, stem: str, side: str = "", given: list[GivenKnee] | None = None) -> Located:
        """`side` is that of an image's only knee. Without it, the DICOM header or the `stem` of its name may tell."""
        pixels, side = decoded.pixels, side or decoded.laterality or side_in(stem)
        regions = [Region(side=side)]
        if self.framing:
            seen = (given is None and self.framing.at_a_glance(pixels)) or Sighting.of(pixels)
            seen = seen if given is None else corrected(seen, given, pixels.shape)
            regions = self.framing.regions(seen, pixels.shape, side, decoded.right_on)
        if self.needs_side and not all(region.side for region in regions):
            return Located(pixels, [], NO_SIDE)
        return Located(pixels, regions, "" if regions else NO_KNEE)

    def each(self, images: Iterable[Image], sides: Sequence[str] | None) -> Iterator[Located]:
        if sides is None:
            return in_threads(self, images)
        if len(images := list(images)) != len(sides):
            raise InputError(f"sides: give one for each of the {len(images)} images, not {len(sides)}")
        return in_threads(lambda pair: self(*pair), zip(images, sides, strict=True))

    def all_with_knees(self, images: Iterable[Image], sides: Sequence[str] | None) -> Iterator[Located]:
        for number, located in enumerate(self.each(images, sides)):
            if located.error:
                raise InputError(f"image {number} (counted from 0) cannot be used: {located.error}")
            yield located

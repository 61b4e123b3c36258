"""From the knees that were found in an image to the regions that a model is shown.

A sweep and its models share these rules, so that new images are cropped as the training images were.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from kneesearch.data.knees import Knee, find_knees, is_cropped
from kneesearch.data.knees.cropping import is_at_standard_scale, is_square, knee_of_a_crop
from kneesearch.data.regions import Region

NO_KNEE = "no knee was found"
SMALLEST_JOINT_OF_A_CROP = 0.45
"""Among crops, an image is taken for a whole film if its joint spans less than this share of it."""


@dataclass(frozen=True)
class Sighting:
    """The knees of one image."""

    knees: tuple[Knee, ...]
    """From left to right in the picture."""
    is_crop: bool = False
    is_given: bool = False
    """The user has corrected the knees' positions."""
    sides: tuple[str, ...] = ()
    """For each knee, the side that the user has given, or nothing."""

    @classmethod
    def of(cls, image: np.ndarray) -> Self:
        """In whole pixels, which survive a spreadsheet."""
        knees = find_knees(image)
        rounded = (Knee(round(k.x), round(k.y), round(k.size), round(k.confidence, 4)) for k in knees)
        return cls(tuple(rounded), is_cropped(image, knees))


@dataclass(frozen=True)
class Framing:
    images: Literal["films", "crops"]
    """What most of the sweep's images were. Of films, all are cropped. Among crops, only a whole film is."""
    right_knee_on: Literal["left", "right"] | None = None
    """The side of the picture. None: as each DICOM header says, and otherwise the left."""
    standard_scale: bool = False
    """Whether the sweep's crops were all framed as `crop_knee` frames. A crop at another scale is then cut again."""

    def at_a_glance(self, image: np.ndarray) -> Sighting | None:
        """Among crops, an image that is plainly one more needs no search."""
        knee = knee_of_a_crop(image) if self.images == "crops" else None
        seen = Sighting((knee,), True) if knee else None
        return seen if seen and not self.crops(seen, image.shape) else None

    def crops(self, seen: Sighting, shape: tuple[int, ...]) -> bool:
        if self.images == "films" or seen.is_given or len(seen.knees) > 1:
            return True
        if self.standard_scale and not all(is_at_standard_scale(knee, shape) for knee in seen.knees):
            return True
        return any(not is_square(shape) or knee.size < SMALLEST_JOINT_OF_A_CROP * max(shape) for knee in seen.knees)

    def regions(self, seen: Sighting, shape: tuple[int, ...], lone_side: str, header_right_on: str) -> list[Region]:
        """One for each knee. The place of a lone knee does not tell its side, so that is `lone_side`."""
        knees, sides = seen.knees, [""] * len(seen.knees)
        if len(knees) == 1:
            sides = [lone_side]
        elif len(knees) == 2:
            as_usual = self.right_on(header_right_on) == "left"
            sides = ["right", "left"] if as_usual else ["left", "right"]
            if any(given not in ("", side) for given, side in zip(seen.sides, sides, strict=False)):
                sides.reverse()
        sides = [given or side for given, side in zip(seen.sides or sides, sides, strict=True)]
        regions = [Region(knee, sides[at], knees[:at] + knees[at + 1 :]) for at, knee in enumerate(knees)]
        return regions if self.crops(seen, shape) else [replace(region, knee=None) for region in regions]

    def right_on(self, header_right_on: str) -> str:
        return self.right_knee_on or header_right_on or "left"

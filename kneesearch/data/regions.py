"""Which part of an image a model is shown: one knee of a film, or the image as it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kneesearch.data.knees import Knee, crop_box, crop_knee, find_stretch
from kneesearch.data.knees.cropping import stretched_rows
from kneesearch.spec.settings import Preprocess


class Window(NamedTuple):
    """A rectangle in an image's pixels. It may reach beyond the image."""

    left: int
    top: int
    width: int
    height: int


def with_knees_hidden(image: np.ndarray, knees: tuple[Knee, ...], may_be_stretched: bool, fill: int) -> np.ndarray:
    """The cover of a knee that was drawn out is as tall as its crop, so that none of the crop stays in view."""
    covered = image.copy()
    for knee in knees:
        left, top, side = crop_box(knee)
        top, rows = stretched_rows(top, side, knee, max(1, find_stretch(image, knee)) if may_be_stretched else 1)
        covered[max(0, top) : top + rows, max(0, left) : left + side] = fill
    return covered


@dataclass(frozen=True)
class Region:
    knee: Knee | None = None
    """None for an image that is used as it is."""
    side: str = ""
    """The patient's `left` or `right`, or nothing if that is not known."""
    others: tuple[Knee, ...] = ()
    """The other knees of the same film."""

    @property
    def place(self) -> int:
        """Its number among the film's knees, from 1 at the picture's left."""
        return 1 + sum(other.x < self.knee.x for other in self.others) if self.knee else 1

    @property
    def name(self) -> str:
        """What tells it from the film's other knees. It is empty if there are none."""
        return (self.side or str(self.place)) if self.others else ""

    def is_cropped(self, steps: Preprocess) -> bool:
        return steps.crop_knee and self.knee is not None

    def is_mirrored(self, steps: Preprocess) -> bool:
        return steps.mirror_left and self.side == "left"

    def stretch(self, image: np.ndarray, steps: Preprocess) -> float:
        """The stretch that its crop undoes."""
        return find_stretch(image, self.knee) if self.knee and steps.crop_knee and steps.standard_proportions else 1.0

    def window(self, shape: tuple[int, ...], steps: Preprocess, stretch: float = 1.0) -> Window:
        """Without `crop_knee`, a film of several knees is cut halfway between them."""
        height, width = shape
        if self.knee is None:
            return Window(0, 0, width, height)
        if steps.crop_knee:
            left, top, side = crop_box(self.knee, steps.field_of_view)
            top, rows = stretched_rows(top, side, self.knee, stretch)
            return Window(left, top, side, rows)
        cuts = [round((self.knee.x + other.x) / 2) for other in self.others]
        left = max((cut for cut in cuts if cut < self.knee.x), default=0)
        right = min((cut for cut in cuts if cut > self.knee.x), default=width)
        return Window(left, 0, right - left, height)

    def cut(self, image: np.ndarray, steps: Preprocess, fill: int = 0) -> np.ndarray:
        """Its window of the image, at full resolution. `fill` covers hidden knees and what lies beyond the image."""
        stretch = self.stretch(image, steps)
        if self.knee and steps.hide_knee:
            image = with_knees_hidden(image, (self.knee, *self.others), steps.standard_proportions, fill)
        if self.knee and steps.crop_knee:
            image = crop_knee(image, self.knee, steps.field_of_view, fill=fill, stretch=stretch)
        else:
            window = self.window(image.shape, steps)
            image = image[:, window.left : window.left + window.width]
        return np.ascontiguousarray(image[:, ::-1] if self.is_mirrored(steps) else image)

    def filled_shares(self, width: int, height: int) -> list[float]:
        """How much of its usual crop lies beyond the image: at the top, the bottom, the left and the right."""
        left, top, across, down = self.window((height, width), Preprocess())
        beyond = -top / down, (top + down - height) / down, -left / across, (left + across - width) / across
        return [max(0.0, share) for share in beyond]


WHOLE = Region()


def mean_by_case(values: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """The mean of each case's rows, in the order of the cases' numbers."""
    _, index, counts = np.unique(cases, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), values.shape[1]), values.dtype)
    np.add.at(sums, index, values)
    return sums / counts[:, None].astype(values.dtype)

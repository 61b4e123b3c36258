"""Keeping count of the new pictures that are unlike a model's training pictures."""

import numpy as np
from torch import Tensor

from kneesearch.stats.unlike_sets import is_unlike_set
from kneesearch.training.likeness import EXAMPLES, Likeness

UNLIKE = "This image is unlike the training images, so the model may be wrong."
IN_UNLIKE_SET = "Many images of this set are unlike the training images, so the model may be wrong on this one too."


class Screening:
    def __init__(self) -> None:
        self.unlike = np.empty(0, bool)
        """For each picture so far."""
        self.examples: dict[bool, list[np.ndarray]] = {True: [], False: []}
        """The first few pictures that are unlike the training pictures, and the first few that are not."""

    def add(self, pictures: Tensor, unlike: np.ndarray) -> None:
        self.unlike = np.concatenate([self.unlike, unlike])
        for kind, kept in self.examples.items():
            kept += [
                pictures[row].cpu().numpy().copy() for row in np.flatnonzero(unlike == kind)[: EXAMPLES - len(kept)]
            ]

    def beside(self, likeness: Likeness) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of pictures for `side_by_side`."""
        return likeness.examples, np.array(self.examples[True]), np.array(self.examples[False])


def warnings_for(unlike: np.ndarray) -> np.ndarray:
    """For each row. One that is like the training images has none, unless its set as a whole is not."""
    otherwise = IN_UNLIKE_SET if is_unlike_set(int(unlike.sum()), len(unlike)) else ""
    return np.where(unlike, UNLIKE, otherwise).astype(object)

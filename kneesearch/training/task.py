"""The data of one training."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Task:
    """A decoded image cache, and which of its rows to train, validate and test on."""

    images: str
    """A .npy file of (images, height, width) bytes."""
    labels: np.ndarray
    classes: tuple[str, ...]
    ordered: bool
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    @property
    def class_counts(self) -> list[int]:
        """In the training set."""
        return np.bincount(self.labels[self.train], minlength=len(self.classes)).tolist()

    def for_tuning(self) -> "Task":
        """The same task with no test rows and no test labels."""
        labels = self.labels.copy()
        labels[self.test] = -1
        return replace(self, labels=labels, test=self.test[:0])

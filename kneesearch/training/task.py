"""The data of one training."""

import math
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
    patients: np.ndarray | None = None
    """A number for each image's patient. Left out, each image is a patient."""

    @property
    def class_counts(self) -> list[int]:
        """In the training set."""
        return np.bincount(self.labels[self.train], minlength=len(self.classes)).tolist()

    def with_patient_share(self, share: float, seed: int) -> "Task":
        """With this share of the training patients of each class. A patient counts for the rarest of their classes."""
        if share == 1:
            return self
        _, patient_of = np.unique(
            self.train if self.patients is None else self.patients[self.train], return_inverse=True
        )
        labels = self.labels[self.train]
        rarity = np.argsort(np.argsort(self.class_counts, kind="stable"))[labels]
        stratum = np.full(patient_of.max() + 1, len(self.classes))
        np.minimum.at(stratum, patient_of, rarity)
        order = np.random.default_rng(seed).permutation(len(stratum))
        drawn = [
            own[: math.ceil(share * len(own))] for each in np.unique(stratum) for own in [order[stratum[order] == each]]
        ]
        # A class that only occurs beside rarer ones still needs an image.
        first = [order[np.isin(order, patient_of[labels == label])][:1] for label in np.unique(labels)]
        return replace(self, train=self.train[np.isin(patient_of, np.concatenate([*drawn, *first]))])

    def for_tuning(self) -> "Task":
        """The same task with no test rows and no test labels."""
        labels = self.labels.copy()
        labels[self.test] = -1
        return replace(self, labels=labels, test=self.test[:0])

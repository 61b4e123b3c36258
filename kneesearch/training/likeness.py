"""Telling whether a prepared picture is like those that a model was trained on.

A picture is described by a few dozen numbers for its sharpness, its tone and its layout. It is unlike the training
pictures if its Mahalanobis distance from them is larger than that of nearly all of them. They count as the model
saw them, with their augmentation, so a model that has learnt from more variety accepts more.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from kneesearch.spec.settings import Settings
from kneesearch.storage.files import atomic
from kneesearch.training.batches import Augmentation, to_scoring_input
from kneesearch.training.device import Images
from kneesearch.training.task import Task

FORMAT = 1
FILE = "likeness.npz"
FALSE_ALARMS = 0.01
"""At most about this share of new images from the training data's own source counts as unlike it."""
PICTURES, BATCH, EXAMPLES = 1000, 50, 6
FEWEST_PATIENTS, FOLDS = 20, 5
MARGIN = 1 / 8
"""At the left and right edges, pictures differ by what lies beside the leg."""
LARGEST_WIDTH = 256
SCALES = 4
QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
GRID = (4, 6)
LEAST_SPREAD = LEAST_SHRINKAGE = 0.02
TOLERANCE = 0.07
"""Each number may differ by about this much more. Without it, the more alike the preparation makes all pictures, the
smaller would be the differences that raise an alarm."""


def describe(x: Tensor) -> np.ndarray:
    """(N, numbers) for a model's input of (N, 1, H, W). A picture and its mirror image get the same numbers."""
    margin = round(x.shape[3] * MARGIN)
    x = x[..., margin:-margin]
    while x.shape[3] > LARGEST_WIDTH:
        x = F.avg_pool2d(x, 2)
    contrast, brightness = torch.std_mean(x, (1, 2, 3), keepdim=True)
    level = x = (x - brightness) / (contrast + 1e-3)
    details = []
    for _ in range(SCALES):
        details += [level.diff(dim=axis).abs().mean((2, 3)) for axis in (2, 3)]
        level = F.avg_pool2d(level, 2, ceil_mode=True)
    levels = F.adaptive_avg_pool2d(x, (16, 32)).flatten(1).quantile(x.new_tensor(QUANTILES), 1).T
    edges = sum(F.adaptive_avg_pool2d(x.diff(dim=axis).abs(), GRID) for axis in (2, 3))
    grids = torch.cat([F.adaptive_avg_pool2d(x, GRID), torch.log(torch.as_tensor(edges) + 0.02)], 1)
    halves = ((grids + grids.flip(3)) / 2)[..., : GRID[1] // 2].flatten(1)
    spreads = torch.cat([*details, contrast.flatten(1)], 1)
    return torch.cat([(spreads + 1e-3).log(), brightness.flatten(1), levels, halves], 1).double().cpu().numpy()


def whitening(described: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """The matrix after which distances are Mahalanobis distances. With few pictures, it trusts correlations less."""
    count, numbers = described.shape
    spread = np.maximum(described.std(0), LEAST_SPREAD)
    scaled, shrinkage = (described - described.mean(0)) / spread, max(LEAST_SHRINKAGE, numbers / (numbers + count))
    correlation = (1 - shrinkage) * scaled.T @ scaled / count + shrinkage * np.eye(numbers)
    covariance = correlation * np.outer(spread, spread) + tolerance**2 * np.eye(numbers)
    return np.linalg.cholesky(np.linalg.inv(covariance))


@dataclass(frozen=True)
class Likeness:
    """What a run's training pictures were like."""

    mean: np.ndarray
    matrix: np.ndarray
    """It is scaled so that a distance of 1 is the limit."""
    examples: np.ndarray
    """A few of the pictures, as (N, H, W) bytes. An exported model has none."""

    @classmethod
    def of(cls, task: Task, images: Images, settings: Settings) -> Self | None:
        """The limit comes from patients who were left out of the fit. None if there are too few to tell."""
        generator = torch.Generator().manual_seed(0)
        rows = task.train[torch.randperm(len(task.train), generator=generator)[:PICTURES].numpy()]
        patients = np.unique(rows if task.patients is None else task.patients[rows], return_inverse=True)[1]
        if patients.max() + 1 < FEWEST_PATIENTS:
            return None
        augmentation = Augmentation(settings, len(rows), images, generator, generator)
        batches = [slice(start, start + BATCH) for start in range(0, len(rows), BATCH)]
        augmented = np.concatenate([describe(augmentation(images[rows[each]], each)) for each in batches])
        plain = np.concatenate([describe(to_scoring_input(images[rows[each]], settings)) for each in batches])
        held_out = np.empty(len(rows))
        for left_out in (patients % FOLDS == fold for fold in range(FOLDS)):
            fitted = augmented[~left_out]
            held_out[left_out] = np.linalg.norm((plain[left_out] - fitted.mean(0)) @ whitening(fitted), axis=1)
        limit = max(1.0, np.quantile(held_out, 1 - FALSE_ALARMS, method="weibull"))
        return cls(augmented.mean(0), whitening(augmented, TOLERANCE) / limit, images[rows[:EXAMPLES]].cpu().numpy())

    def unlikeness(self, described: np.ndarray) -> np.ndarray:
        """Above 1, a picture is unlike the training pictures."""
        return np.linalg.norm((described - self.mean) @ self.matrix, axis=1)

    def without_examples(self) -> Self:
        return replace(self, examples=self.examples[:0])

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            np.savez(scratch, format=FORMAT, mean=self.mean, matrix=self.matrix, examples=self.examples)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        if not path.is_file():
            return None
        with np.load(path) as file:
            return cls(file["mean"], file["matrix"], file["examples"])

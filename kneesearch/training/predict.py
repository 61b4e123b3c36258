"""Running a model on images without training it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from kneesearch.spec.settings import Settings
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.device import resident
from kneesearch.training.task import Task


@torch.no_grad()
def apply(function: Callable[[Tensor], Tensor], images: Tensor, rows: np.ndarray, settings: Settings) -> Tensor:
    """`function` of the chosen rows of an image cache, batch by batch."""
    batches = torch.tensor(rows, device=images.device).split(settings.train.batch_size)
    return torch.cat([function(to_scoring_input(images[part], settings)) for part in batches])


def probabilities(model: nn.Module, task: Task, rows: np.ndarray, settings: Settings) -> np.ndarray:
    def answer(x: Tensor) -> Tensor:
        views = [x, x.flip(3)] if settings.train.flip_averaging else [x]
        return torch.stack([model(view).softmax(1) for view in views]).mean(0)

    images = resident(task.images, next(model.eval().parameters()).device)
    chances = apply(answer, images, rows, settings).cpu().numpy()
    if power := settings.train.prior_correction:  # Logit adjustment (Menon et al., 2021).
        chances /= np.bincount(task.labels[task.train]) ** power
        chances /= chances.sum(1, keepdims=True)
    return chances

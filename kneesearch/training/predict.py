"""Running a model on images without training it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from kneesearch.spec.settings import Settings
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.device import Images, resident, scoring
from kneesearch.training.task import Task


class Answer(nn.Module):
    """A model with all that belongs to scoring: from (N, H, W) bytes to class probabilities."""

    def __init__(self, model: nn.Module, settings: Settings, class_counts: list[int]):
        super().__init__()
        self.model, self.settings = model, settings
        self.correction: Tensor  # Logit adjustment (Menon et al., 2021).
        self.register_buffer("correction", torch.tensor(class_counts) ** -settings.train.prior_correction)

    def forward(self, images: Tensor) -> Tensor:
        x = to_scoring_input(images, self.settings)
        if self.settings.train.flip_averaging:
            chances = self.model(torch.cat([x, x.flip(3)])).softmax(1).unflatten(0, (2, -1)).mean(0)
        else:
            chances = self.model(x).softmax(1)
        chances = chances * self.correction
        return chances / chances.sum(1, keepdim=True)


def apply(function: Callable[[Tensor], Tensor], images: Images, rows: np.ndarray, settings: Settings) -> Tensor:
    """`function` of the chosen rows of an image cache, batch by batch."""
    batches = torch.tensor(rows, device=images.pixels.device).split(settings.train.batch_size)
    with scoring(images.device):
        return torch.cat([function(images[part]) for part in batches])


def probabilities(model: nn.Module, task: Task, rows: np.ndarray, settings: Settings) -> np.ndarray:
    device = next(model.parameters()).device
    answer = Answer(model, settings, task.class_counts).to(device).eval()
    return apply(answer, resident(task.images, device), rows, settings).cpu().numpy()

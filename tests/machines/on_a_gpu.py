"""A user's own model that makes an ordinary mistake on its device."""

import os
from pathlib import Path

import torch
from torch import nn


class Model(nn.Module):
    """It notes each process that trains it. At the 12th step of the first, it reads beyond the end of a tensor."""

    def __init__(self, num_classes, image_size, notes):
        super().__init__()
        self.notes, self.steps = Path(notes), 0
        self.net = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(16, num_classes))

    def forward(self, images):
        if self.training and images.is_cuda:
            self.steps += 1
            (self.notes / str(os.getpid())).touch()
            if self.steps == 12 and len(list(self.notes.iterdir())) == 1:
                images[torch.tensor([len(images)], device=images.device)].sum().item()
        return self.net(images)

"""A user's own model, which can be told to misbehave."""

import os
from pathlib import Path

from torch import nn


class Model(nn.Module):
    def __init__(self, num_classes, image_size, hidden=True, fault="", once=""):
        super().__init__()
        self.fault, self.once, self.steps = fault, once, 0
        layers = [nn.Linear(16, 16), nn.ReLU()] * hidden
        self.net = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), *layers, nn.Linear(16, num_classes))

    def forward(self, images):
        self.steps += self.training
        if self.training and self.fault == "memory":
            raise MemoryError("out of memory")
        if self.steps == 12 and self.once and not Path(self.once).exists():
            Path(self.once).touch()
            os._exit(1)
        return self.net(images) * (float("nan") if self.training and self.fault == "nan" else 1)

"""A user's own model, which can be told to misbehave."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil
from torch import nn


def first_time(marker):
    if not marker or Path(marker).exists():
        return False
    Path(marker).touch()
    return True


class Model(nn.Module):
    """At its 12th step, and only once, it can die or fill a disk. With `meet`, it dawdles until ~/go exists."""

    def __init__(self, num_classes, image_size, hidden=True, fault="", once="", fill="", meet=False, weights=None):
        super().__init__()
        assert weights is None or Path(weights).is_file()
        self.fault, self.once, self.fill, self.meet, self.steps = fault, once, fill, meet, 0
        layers = [nn.Linear(16, 16), nn.ReLU()] * hidden
        self.net = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), *layers, nn.Linear(16, num_classes))

    def forward(self, images):
        self.steps += self.training
        if self.training and self.fault == "memory":
            raise MemoryError("out of memory")
        if self.training and self.meet and not (Path.home() / "go").exists():
            (Path.home() / "trained").touch()
            time.sleep(3)
        if self.steps == 12 and first_time(self.once):
            if not self.fill:
                os._exit(1)
            with suppress(OSError):
                Path(self.fill).write_bytes(bytes(10**8))
        return self.net(images) * (float("nan") if self.training and self.fault == "nan" else 1)


class Hog(Model):
    """It waits for a second worker in `room`. While that one lives, it takes more and more memory."""

    def __init__(self, num_classes, image_size, room):
        super().__init__(num_classes, image_size)
        self.room = Path(room)

    def forward(self, images):
        if self.training:
            (self.room / str(os.getpid())).touch()
            while len(list(self.room.iterdir())) < 2:
                time.sleep(0.1)
            held = []
            while sum(psutil.pid_exists(int(path.name)) for path in self.room.iterdir()) > 1:
                held += [b"x" * 2**27] if len(held) < 24 else []
                time.sleep(0.1)
        return super().forward(images)

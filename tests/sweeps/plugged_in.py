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
    """At its 12th step, and only once, it can die or fill a disk. With `meet`, it dawdles until ~/go exists.

    A `fault` that names one of its own Ray's processes makes it take that process along when it dies.
    """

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
            for process in psutil.Process().parent().children() if self.fault.startswith("ray::") else ():
                with suppress(psutil.NoSuchProcess):
                    if " ".join(process.cmdline()).startswith(self.fault):
                        process.kill()
            if not self.fill:
                os._exit(1)
            with suppress(OSError):
                Path(self.fill).write_bytes(bytes(10**8))
        return self.net(images) * (float("nan") if self.training and self.fault == "nan" else 1)


class Hog(Model):
    """It holds half a gigabyte, signs in `room`, and waits until that folder is gone."""

    def __init__(self, num_classes, image_size, room):
        super().__init__(num_classes, image_size)
        self.room = Path(room)

    def forward(self, images):
        if self.training and self.room.exists():
            self.held = b"x" * 2**29
            with suppress(FileNotFoundError):
                (self.room / str(os.getpid())).touch()
            while self.room.exists():
                time.sleep(0.1)
        return super().forward(images)


class Gated(Model):
    """Each training step waits until it can take a file from `gate`."""

    def __init__(self, num_classes, image_size, gate):
        super().__init__(num_classes, image_size)
        self.gate = Path(gate)

    def forward(self, images):
        while self.training:
            if ticket := next(self.gate.iterdir(), None):
                ticket.unlink()
                break
            time.sleep(0.1)
        return super().forward(images)

"""The work that the driver hands to a worker. The driver builds these, so this file loads without torch."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kneesearch.spec.settings import Settings
from kneesearch.training.curves import Curve

VERSION = 1
"""Part of every record's key. Raise it with any change that alters what a training computes."""
RECORD = "record.json"
PREDICTIONS = "predictions.npz"
VALIDATION = "validation.npz"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
PICTURES = "pictures"


def head_file(name: str) -> str:
    return f"{name}.safetensors"


@dataclass(frozen=True)
class Job:
    folder: Path
    """Where the training keeps its checkpoint and weights."""
    settings: Settings
    seed: int
    fold: int = 0
    until: int | None = None
    """Pause after this many epochs."""
    runs: dict[Path, Settings] = field(default_factory=dict)
    """Final runs to score with the finished backbone, by their folders."""
    details: bool = False
    """Also measure each run's costs and draw its pictures."""
    validation_only: bool = False
    """Give the runs their validation predictions, and no test score yet."""

    @property
    def needs_test_data(self) -> bool:
        return bool(self.runs) and not self.validation_only


@dataclass(frozen=True)
class Outcome:
    """Where a job stands after an epoch."""

    curve: Curve = field(default_factory=list)
    merit: float = -math.inf
    """The selecting validation metric of the best epoch so far, signed so that more is better."""
    done: bool = True
    """The job has nothing left to do."""
    finished: bool = False
    """The training has had its last epoch."""
    diverged: bool = False
    error: str = ""
    cause: Literal["job", "storage", "memory"] = "job"
    """Of the error. A full disk or a machine that is short of memory says nothing about the settings."""

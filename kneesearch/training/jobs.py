"""The work that the driver hands to a worker. The driver builds these, so this file loads without torch."""

from dataclasses import dataclass, field
from pathlib import Path

from kneesearch.spec.settings import Settings
from kneesearch.training.curves import Curve
from kneesearch.training.task import Task

VERSION = 1
"""Part of every record's key. Raise it with any change that alters what a training computes."""
RECORD = "record.json"
PREDICTIONS = "predictions.npz"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
HEAD = "feln.safetensors"
PICTURES = "pictures"


@dataclass(frozen=True)
class Job:
    folder: Path
    """Where the training keeps its checkpoint and weights."""
    settings: Settings
    seed: int
    task: Task
    until: int | None = None
    """Pause after this many epochs."""
    runs: dict[Path, Settings] = field(default_factory=dict)
    """Final runs to score with the finished backbone, by their folders."""
    details: bool = False
    """Also measure each run's costs and draw its pictures."""


@dataclass(frozen=True)
class Outcome:
    curve: Curve = field(default_factory=list)
    finished: bool = False
    validation: dict[str, float] = field(default_factory=dict)
    """The `val_*` metrics that a trial is judged by."""
    error: str = ""
    diverged: bool = False
    unsaved: bool = False
    """The error is one of storage, and says nothing about the settings."""

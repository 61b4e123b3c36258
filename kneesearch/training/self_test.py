"""A few steps of a real job on a device, checked against plain PyTorch on the CPU."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kneesearch.models.classifier import fitted_heads
from kneesearch.spec.settings import Settings
from kneesearch.storage.files import read_json
from kneesearch.training import checkpoints
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.device import precision, resident, training_dtype
from kneesearch.training.execute import execute
from kneesearch.training.explain import grad_cam
from kneesearch.training.jobs import PREDICTIONS, RECORD, WEIGHTS, Job, head_file
from kneesearch.training.loop import build_model
from kneesearch.training.objective import losses
from kneesearch.training.predict import Answer
from kneesearch.training.task import Task

CPU = torch.device("cpu")
MODELS: dict[str, dict[str, Any]] = {
    "SE-Transformer": {"family": "se_transformer", "stem_widths": [16, 32], "width": 128, "dropout": 0.0},
    "Swin-O-NETS": {"family": "swin_o_nets", "width": 64, "depths": [2, 2], "drop_path": 0.0, "feln_hidden": 64},
}
"""Each has all its components, and is wide enough to take the same kernels as at full size. Nothing is random."""
TRAIN = {"epochs": 2, "batch_size": 8, "lr": 1e-4}
LIMITS = {"probabilities": 1e-3, "Grad-CAM maps": 0.02, "gradients": 0.02, "16-bit gradients": 0.5}


@dataclass(frozen=True)
class SelfTest:
    error: str = ""
    precision: str = ""
    """In which it trained."""
    differences: dict[str, float] = field(default_factory=dict)
    """From the CPU's results, by the names in `LIMITS`. Those of gradients are relative to the gradient's length."""

    @property
    def too_large(self) -> list[str]:
        return [name for name, difference in self.differences.items() if not difference <= LIMITS[name]]


@contextmanager
def small_task(images: np.ndarray, labels: np.ndarray) -> Iterator[Task]:
    """Half of the images are for training, and a quarter each for validation and testing."""
    with tempfile.TemporaryDirectory(prefix="kneesearch-doctor-", ignore_cleanup_errors=True) as scratch:
        np.save(path := Path(scratch, "images.npy"), images)
        train, val, test = np.split(np.arange(len(images)), [len(images) // 2, 3 * len(images) // 4])
        yield Task(str(path), labels, tuple(map(str, np.unique(labels))), True, train, val, test)


def gradient(model: nn.Module, x: Tensor, labels: Tensor, settings: Settings, dtype: torch.dtype) -> Tensor:
    """Of one training step. The loss is scaled as in training, or float16 would lose the small values."""
    model.train().zero_grad()
    with precision(x.device, dtype):
        logits = model(x)
    (64 * losses(logits, labels.to(x.device), settings.train).mean()).backward()
    return torch.cat([weight.grad.flatten().cpu() for weight in model.parameters() if weight.grad is not None])


def compare(task: Task, settings: Settings, folder: Path, device: torch.device) -> dict[str, float]:
    """What the job in this folder predicted, and what its weights give on the device, against the CPU."""

    def load(name: str) -> checkpoints.Tensors:
        return (checkpoints.load(folder / name) or ({}, {}))[0]

    def trained_on(place: torch.device) -> Any:
        model = build_model(settings, len(task.classes), resident(task.images, place)).eval()
        model.load_state_dict(load(WEIGHTS))
        return model

    pixels, labels = resident(task.images, CPU)[task.test], torch.tensor(task.labels[task.test])
    whole = trained_on(CPU)
    for name, head in fitted_heads(whole).items():
        head.restore(load(head_file(name)))
    with torch.no_grad(), np.load(folder / PREDICTIONS) as predicted:
        expected = Answer(whole, settings, task.class_counts).eval()(pixels).numpy()
        differences = {"probabilities": float(np.abs(predicted["test"] - expected).max())}
    settings, x = settings.backbone(), to_scoring_input(pixels, settings)
    plain, own = trained_on(CPU), trained_on(device)
    maps = grad_cam(own, x.to(device), labels.to(device)).cpu() - grad_cam(plain, x, labels)
    differences["Grad-CAM maps"] = float(maps.abs().mean())
    wanted = gradient(plain, x, labels, settings, torch.float32)
    for dtype in dict.fromkeys([torch.float32, training_dtype(own, settings.train)]):
        difference = (gradient(own, x.to(device), labels, settings, dtype) - wanted).norm() / wanted.norm()
        differences["gradients" if dtype == torch.float32 else "16-bit gradients"] = float(difference)
    return differences


def self_test(model: dict[str, Any], task: Task, device: torch.device) -> SelfTest:
    """Train, save, resume, score and explain, as a sweep's run does."""
    settings = Settings.model_validate({"model": model, "train": TRAIN})
    with tempfile.TemporaryDirectory(prefix="kneesearch-doctor-") as scratch:
        job = Job(Path(scratch), settings, 0, runs={Path(scratch): settings}, details=True)
        for part in (replace(job, until=1, runs={}), job):
            if error := execute(part, task, device).error:
                return SelfTest(error)
        try:
            return SelfTest(
                "", read_json(job.folder / RECORD)["precision"], compare(task, settings, job.folder, device)
            )
        except RuntimeError as error:
            return SelfTest(f"{type(error).__name__}: {error}"[:500])

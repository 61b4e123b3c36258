"""What follows a training: fitting its heads, scoring it, and writing a run's record."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from kneesearch.errors import DivergedError
from kneesearch.models.classifier import Classifier, fitted_heads
from kneesearch.spec.settings import Settings
from kneesearch.stats.metrics import score
from kneesearch.storage.files import atomic, write_json
from kneesearch.training import checkpoints, likeness
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.checkpoints import Tensors
from kneesearch.training.costs import measure_costs
from kneesearch.training.curves import Curve, best_epoch
from kneesearch.training.device import resident, training_dtype
from kneesearch.training.explain import grad_cam, picture, telling_cases
from kneesearch.training.jobs import PICTURES, PREDICTIONS, RECORD, VALIDATION, Job, Outcome, head_file
from kneesearch.training.loop import build_model, random_stream, training_labels
from kneesearch.training.predict import apply, probabilities
from kneesearch.training.task import Task

RECORD_FORMAT = 1


def complete(job: Job, task: Task, settings: Settings, weights: Tensors, device: torch.device) -> nn.Module:
    """The trained backbone with what the settings add to it."""
    images = resident(task.images, device)
    model: Any = build_model(settings, len(task.classes), images).eval()
    model.load_state_dict(weights)
    for name, head in fitted_heads(model).items():
        train, val = (
            apply(lambda x: model.embed(model.feature_map(to_scoring_input(x, settings))), images, rows, settings)
            for rows in (task.train, task.val)
        )
        head.fit(
            (train, training_labels(settings, job.seed, task).to(device)),
            (val, torch.tensor(task.labels[task.val], device=device)),
            len(task.classes),
            random_stream(settings, job.seed, name),
        )
    return model


def metrics_of(task: Task, split: str, predicted: np.ndarray) -> dict[str, float]:
    if not np.isfinite(predicted).all():
        raise DivergedError(f"the predictions for the {split} set are not finite")
    scores = score(predicted, task.labels[getattr(task, split)], ordered=task.ordered)
    return {f"{split}_{name}": value for name, value in scores.items()}


def validation_of(job: Job, task: Task, curve: Curve, weights: Tensors, device: torch.device) -> dict[str, float]:
    """The `val_*` metrics of the best epoch, with whatever the settings add after training."""
    if job.settings == job.settings.backbone():
        return curve[best_epoch(curve, job.settings.train)]
    model = complete(job, task, job.settings, weights, device)
    return metrics_of(task, "val", probabilities(model, task, task.val, job.settings))


def draw_pictures(task: Task, model: nn.Module, settings: Settings, test: np.ndarray, folder: Path) -> None:
    device = next(model.parameters()).device
    cases = telling_cases(test, task.labels[task.test])
    images = resident(task.images, device)[task.test[cases]]
    maps = [None] * len(cases)
    if isinstance(model, Classifier):
        with suppress(NotImplementedError):
            called = torch.tensor(test[cases].argmax(1), device=device)
            maps = list(grad_cam(model, to_scoring_input(images, settings), called).cpu().numpy())
    for row, image, heat in zip(task.test[cases], images.cpu().numpy(), maps, strict=True):
        with atomic(folder / f"{row}.jpg") as scratch:
            scratch.write_bytes(picture(image, heat))


def validate_run(job: Job, task: Task, folder: Path, weights: Tensors, device: torch.device) -> None:
    settings = job.runs[folder]
    val = probabilities(complete(job, task, settings, weights, device), task, task.val, settings)
    if not np.isfinite(val).all():
        raise DivergedError("the predictions for the val set are not finite")
    with atomic(folder / VALIDATION) as scratch:
        np.savez(scratch, val=val)


def score_run(job: Job, task: Task, folder: Path, outcome: Outcome, weights: Tensors, device: torch.device) -> None:
    """Score the test set, once, and write the run's record last: a run with a record is whole."""
    settings, images = job.runs[folder], resident(task.images, device)
    started = time.perf_counter()
    model = complete(job, task, settings, weights, device)
    seconds = sum(epoch["train_seconds"] for epoch in outcome.curve) + time.perf_counter() - started
    val, test = (probabilities(model, task, rows, settings) for rows in (task.val, task.test))
    record = {
        "format": RECORD_FORMAT,
        "settings": settings.model_dump(mode="json"),
        "seed": job.seed,
        "classes": task.classes,
        "class_counts": task.class_counts,
        "training": job.folder.name,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "threads": torch.get_num_threads(),
        "precision": str(training_dtype(model, settings.train)).removeprefix("torch."),
        "curve": outcome.curve,
        "best_epoch": best_epoch(outcome.curve, settings.train) + 1,
        "diverged": outcome.diverged,
        "metrics": metrics_of(task, "val", val) | metrics_of(task, "test", test),
        "costs": {"train_seconds": seconds},
    }
    with atomic(folder / PREDICTIONS) as scratch:
        np.savez(scratch, val=val, test=test)
    for name, head in fitted_heads(model).items():
        checkpoints.save(folder / head_file(name), head.state_dict())
    if seen := likeness.Likeness.of(task, images, settings):
        seen.save(folder / likeness.FILE)
    if job.details:
        batch = to_scoring_input(images[task.train[: settings.train.batch_size]], settings)
        record["costs"] = {"train_seconds": seconds} | measure_costs(model, batch)
        draw_pictures(task, model, settings, test, folder / PICTURES)
    write_json(folder / RECORD, record)

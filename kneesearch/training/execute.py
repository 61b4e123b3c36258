"""Doing a job: training from wherever its checkpoint stands, then scoring."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from kneesearch.errors import StorageError
from kneesearch.models import Classifier
from kneesearch.models.swin_o_nets import SwinONets
from kneesearch.spec.settings import Settings
from kneesearch.stats.metrics import score
from kneesearch.storage.files import atomic, write_json
from kneesearch.training import checkpoints
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.checkpoints import Tensors
from kneesearch.training.costs import measure_costs
from kneesearch.training.curves import Curve, best_epoch
from kneesearch.training.device import resident, training_dtype
from kneesearch.training.explain import grad_cam, picture, telling_cases
from kneesearch.training.jobs import CHECKPOINT, HEAD, PICTURES, PREDICTIONS, RECORD, WEIGHTS, Job, Outcome
from kneesearch.training.loop import DivergedError, Training, build_model, random_stream, training_labels
from kneesearch.training.predict import apply, probabilities
from kneesearch.training.team import ALONE, Team

RECORD_FORMAT = 1
OnProgress = Callable[[float], object]
"""Hears how many epochs of the job's training are done, fractions included."""


def train(
    job: Job,
    device: torch.device,
    on_progress: OnProgress,
    on_checkpoint: Callable[[], None] = lambda: None,
    team: Team = ALONE,
) -> tuple[Outcome, Tensors]:
    """The curve and the best epoch's weights. A training that diverges ends with the best that it had."""
    if saved := checkpoints.load(job.folder / WEIGHTS):
        return Outcome(saved[1]["curve"], True, diverged=saved[1]["diverged"]), saved[0]
    training = Training(job.settings.backbone(), job.seed, job.task, device, team)
    checkpoints.resume(training, job.folder)
    team.meet()  # The leader may not replace a checkpoint that another has yet to read.
    diverged = False
    while not (training.finished or diverged) and len(training.curve) < (job.until or np.inf):
        try:
            training.run_epoch(lambda share: on_progress(len(training.curve) + share))
        except DivergedError:
            if not training.curve:
                raise
            diverged = True
        if team.leads and not (training.finished or diverged):
            checkpoints.save_checkpoint(training, job.folder)
            on_checkpoint()
    outcome = Outcome(training.curve, training.finished or diverged, diverged=diverged)
    if team.leads and outcome.finished and job.runs:
        checkpoints.save(job.folder / WEIGHTS, training.best, curve=training.curve, diverged=diverged)
        (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return outcome, training.best


def complete(job: Job, settings: Settings, weights: Tensors, device: torch.device) -> nn.Module:
    """The trained backbone with what the settings add to it."""
    task, images = job.task, resident(job.task.images, device)
    model = build_model(settings, len(task.classes), images).eval()
    model.load_state_dict(weights)
    if isinstance(model, SwinONets) and model.feln:
        train, val = (
            apply(lambda x: model.embed(model.feature_map(to_scoring_input(x, settings))), images, rows, settings)
            for rows in (task.train, task.val)
        )
        model.feln.fit(
            (train, training_labels(settings, job.seed, task).to(device)),
            (val, torch.tensor(task.labels[task.val], device=device)),
            len(task.classes),
            random_stream(settings, job.seed, "feln"),
        )
    return model


def metrics_of(job: Job, split: str, predicted: np.ndarray) -> dict[str, float]:
    if not np.isfinite(predicted).all():
        raise DivergedError(f"the predictions for the {split} set are not finite")
    scores = score(predicted, job.task.labels[getattr(job.task, split)], ordered=job.task.ordered)
    return {f"{split}_{name}": value for name, value in scores.items()}


def validation_of(job: Job, curve: Curve, weights: Tensors, device: torch.device) -> dict[str, float]:
    """The `val_*` metrics of the best epoch, with whatever the settings add after training."""
    if job.settings == job.settings.backbone():
        return curve[best_epoch(curve, job.settings.train)]
    model = complete(job, job.settings, weights, device)
    return metrics_of(job, "val", probabilities(model, job.task, job.task.val, job.settings))


def draw_pictures(job: Job, model: nn.Module, settings: Settings, test: np.ndarray, folder: Path) -> None:
    device = next(model.parameters()).device
    cases = telling_cases(test, job.task.labels[job.task.test])
    images = resident(job.task.images, device)[job.task.test[cases]]
    maps = [None] * len(cases)
    if isinstance(model, Classifier):
        with suppress(NotImplementedError):
            called = torch.tensor(test[cases].argmax(1), device=device)
            maps = list(grad_cam(model, to_scoring_input(images, settings), called).cpu().numpy())
    for row, image, heat in zip(job.task.test[cases], images.cpu().numpy(), maps, strict=True):
        with atomic(folder / f"{row}.jpg") as scratch:
            scratch.write_bytes(picture(image, heat))


def score_run(job: Job, folder: Path, outcome: Outcome, weights: Tensors, device: torch.device) -> None:
    """Score the test set, once, and write the run's record last: a run with a record is whole."""
    settings, images = job.runs[folder], resident(job.task.images, device)
    started = time.perf_counter()
    model = complete(job, settings, weights, device)
    seconds = sum(epoch["train_seconds"] for epoch in outcome.curve) + time.perf_counter() - started
    val, test = (probabilities(model, job.task, rows, settings) for rows in (job.task.val, job.task.test))
    record = {
        "format": RECORD_FORMAT,
        "settings": settings.model_dump(mode="json"),
        "seed": job.seed,
        "classes": job.task.classes,
        "class_counts": job.task.class_counts,
        "training": job.folder.name,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "precision": str(training_dtype(model, settings.train)).removeprefix("torch."),
        "curve": outcome.curve,
        "best_epoch": best_epoch(outcome.curve, settings.train) + 1,
        "diverged": outcome.diverged,
        "metrics": metrics_of(job, "val", val) | metrics_of(job, "test", test),
        "costs": {"train_seconds": seconds},
    }
    with atomic(folder / PREDICTIONS) as scratch:
        np.savez(scratch, val=val, test=test)
    if isinstance(model, SwinONets) and model.feln:
        checkpoints.save(folder / HEAD, model.feln.state_dict())
    if job.details:
        batch = to_scoring_input(images[job.task.train[: settings.train.batch_size]], settings)
        record["costs"] = {"train_seconds": seconds} | measure_costs(model, batch)
        draw_pictures(job, model, settings, test, folder / PICTURES)
    write_json(folder / RECORD, record)


def failure(error: Exception) -> Outcome:
    if isinstance(error, StorageError):
        return Outcome(error=str(error), unsaved=True)
    return Outcome(error=f"{type(error).__name__}: {error}"[:500], diverged=isinstance(error, DivergedError))


def execute(
    job: Job,
    device: torch.device,
    on_progress: OnProgress = lambda epochs: None,
    on_checkpoint: Callable[[], None] = lambda: None,
    team: Team = ALONE,
) -> Outcome:
    """A failure is returned, not raised, so that the worker lives on."""
    try:
        outcome, weights = train(job, device, on_progress, on_checkpoint, team)
        if not team.leads:
            return outcome
        for folder in job.runs:
            if not (folder / RECORD).exists():
                score_run(job, folder, outcome, weights, device)
        curve = outcome.curve[: job.until]
        validation = {} if job.runs else validation_of(job, curve, weights, device)
        finished = outcome.finished and len(curve) == len(outcome.curve)
        return replace(outcome, curve=curve, finished=finished, validation=validation)
    except Exception as error:
        logging.getLogger(__name__).exception("The job in %s failed", job.folder)
        return failure(error)

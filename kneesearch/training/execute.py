"""Doing a job, one epoch at a time: training from wherever its checkpoint stands, then scoring."""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import replace

import torch

from kneesearch.errors import DivergedError, StorageError
from kneesearch.training import checkpoints
from kneesearch.training.checkpoints import Tensors
from kneesearch.training.curves import best_epoch, merit
from kneesearch.training.data_parallel import SINGLE_WORKER, DataParallel
from kneesearch.training.jobs import CHECKPOINT, RECORD, WEIGHTS, Job, Outcome
from kneesearch.training.loop import Training
from kneesearch.training.scoring import score_run, validate_run, validation_of
from kneesearch.training.task import Task

OnProgress = Callable[[float], object]
"""Hears how many epochs of the job's training are done, fractions included."""


def train(
    job: Job, task: Task, device: torch.device, on_progress: OnProgress, parallel: DataParallel
) -> Generator[Outcome, None, tuple[Outcome, Tensors]]:
    """Yields after each epoch but the job's last, and returns that one with the best epoch's weights.

    A training that diverges ends with the best that it had. Files from beyond `job.until` are not used, since
    they would lend a rung the weights of a later epoch.
    """
    until = job.until or math.inf
    if (saved := checkpoints.load(job.folder / WEIGHTS)) and len(saved[1]["curve"]) <= until:
        (job.folder / CHECKPOINT).unlink(missing_ok=True)  # A worker may have died before it could do this.
        return Outcome(saved[1]["curve"], finished=True, diverged=saved[1]["diverged"]), saved[0]
    training = Training(job.settings.backbone(), job.seed, task, device, parallel)
    checkpoints.resume(training, job.folder, until)
    parallel.barrier()  # The leader may not replace a checkpoint that another worker has yet to read.
    curve, diverged = training.curve, False
    while not training.finished and len(curve) < until:
        try:
            training.run_epoch(lambda share: on_progress(len(curve) + share))
        except DivergedError:
            if not curve:
                raise
            diverged = True
            break
        if parallel.is_leader and not training.finished:
            checkpoints.save_checkpoint(training, job.folder)
        if not training.finished and len(curve) < until:
            yield Outcome(list(curve), merit(curve[best_epoch(curve, job.settings.train)], job.settings.train), False)
    outcome = Outcome(curve, finished=training.finished or diverged, diverged=diverged)
    if parallel.is_leader and outcome.finished:
        checkpoints.save(job.folder / WEIGHTS, training.best, curve=curve, diverged=diverged)
        (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return outcome, training.best


def failure(error: Exception) -> Outcome:
    if isinstance(error, StorageError):
        return Outcome(error=str(error), cause="storage")
    return Outcome(error=f"{type(error).__name__}: {error}"[:500], diverged=isinstance(error, DivergedError))


def run_job(
    job: Job,
    task: Task,
    device: torch.device,
    on_progress: OnProgress = lambda epochs: None,
    parallel: DataParallel = SINGLE_WORKER,
) -> Generator[Outcome, None, None]:
    """An outcome for each epoch. The last is `done`. A failure is yielded, not raised, so that the worker lives on."""
    try:
        task = task.with_patient_share(job.settings.train.patient_share, job.seed)
        outcome, weights = yield from train(job, task, device, on_progress, parallel)
        if parallel.is_leader:
            for folder in job.runs:
                if job.validation_only:
                    validate_run(job, task, folder, weights, device)
                elif not (folder / RECORD).exists():
                    score_run(job, task, folder, outcome, weights, device)
            if not job.runs:
                validation = validation_of(job, task, outcome.curve, weights, device)
                outcome = replace(outcome, merit=merit(validation, job.settings.train))
        del weights  # A worker keeps this generator until its next job.
    except Exception as error:
        logging.getLogger(__name__).exception("The job in %s failed", job.folder)
        outcome = failure(error)
    yield outcome


def execute(job: Job, task: Task, device: torch.device, on_progress: OnProgress = lambda epochs: None) -> Outcome:
    """A whole job, in this process."""
    return deque(run_job(job, task, device, on_progress), maxlen=1).pop()

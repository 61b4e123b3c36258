"""What a sweep would cost, from timing a few real steps of each variant on this machine."""

import heapq
import math
import time
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import torch

from kneesearch.progress import Progress
from kneesearch.search.nodes import this_machine
from kneesearch.search.plan import Plan, StudyPlan
from kneesearch.search.slots import fit_slots
from kneesearch.search.trials import read_trials
from kneesearch.spec.settings import Settings
from kneesearch.training.device import take_device
from kneesearch.training.loop import Training

SECONDS_TO_START_AND_REPORT = 25
FORWARD_SHARE = 0.3
"""Scoring an image against training on it."""


@dataclass(frozen=True)
class Estimate:
    trials: int
    runs: int
    runs_done: int
    slots: int
    seconds: float
    folder_bytes: int
    cache_bytes: int


def time_an_image(plan: Plan, settings: Settings, device: torch.device, progress: Progress) -> tuple[float, int]:
    """The seconds to train on one image, and the bytes of the weights."""
    task, batch = plan.dataset.task(settings.preprocess, 0, progress), settings.train.batch_size
    task = replace(task.for_tuning(), train=task.train[: 4 * batch], val=task.val[:2])
    training = Training(settings.edit({"train.lr": 1e-9}), 0, task, device)
    marks = [time.perf_counter()]

    def mark(share: float) -> None:
        if device.type == "cuda":
            torch.cuda.synchronize()
        marks.append(time.perf_counter())

    training.run_epoch(mark)
    whole_batches = max(1, len(task.train) // batch)
    fastest = min(end - start for start, end in pairwise(marks[: whole_batches + 1]))
    return fastest / min(batch, len(task.train)), sum(t.nbytes for t in training.model.state_dict().values())


def expected_epochs(study: StudyPlan, trials: int) -> float:
    """Of that many trials. The n-th to reach a rung passes it if it is among the best 1 / factor, or the best."""
    reaching, epochs = float(trials), 0.0
    for before, rung in pairwise([0, *study.rungs]):
        epochs += reaching * (rung - before)
        arrivals = range(1, math.ceil(reaching) + 1)
        reaching = sum(min(1, reaching - n + 1) * max(1, n // study.tune.reduction_factor) / n for n in arrivals)
    return epochs * study.tune.seeds_per_trial


def estimate(plan: Plan, progress: Progress) -> Estimate:
    spec, variants = plan.spec, plan.design.variants
    nodes = [this_machine(spec.resources, torch.cuda.device_count())]
    slots = fit_slots(spec.resources, nodes)
    count = slots.count(nodes)
    device = take_device(slots.cpus, slots.gpus > 0)
    backbone_of = {name: plan.key(variant.settings.backbone()) for name, variant in variants.items()}
    backbones = {backbone_of[name]: variant.settings.backbone() for name, variant in variants.items()}
    timed = {
        key: time_an_image(plan, settings, device, progress)
        for key, settings in progress.track("Timing the variants", backbones.items(), len(backbones))
    }
    sizes = {name: len(rows) for name, rows in plan.dataset.folds[0].items()}

    def epoch(name: str) -> float:
        return timed[backbone_of[name]][0] * (sizes["train"] + FORWARD_SHARE * sizes["val"])

    left = [(study, study.budget - len(read_trials(study))) for study in plan.studies]
    tuning = sum(epoch(study.owner) * expected_epochs(study, trials) for study, trials in left)
    done = [run.variant for run in plan.runs() if run.done]
    each = len(spec.seeds) * len(plan.folds)
    trainings: dict[object, list[float]] = {}
    for name, variant in variants.items():
        scored = sizes["val"] + sizes["test"] + sizes["train"] * bool(variant.settings.model.get("feln"))
        seconds = epoch(name) * variant.settings.train.epochs + timed[backbone_of[name]][0] * FORWARD_SHARE * scored
        trainings[backbone_of[name], variant.finalist] = [seconds] * (each - done.count(name))
    busy_until = [0.0] * count
    for seconds in chain(*trainings.values()):
        heapq.heapreplace(busy_until, busy_until[0] + seconds)
    caches = {plan.dataset.decoded(settings.preprocess, progress) for settings in backbones.values()}
    return Estimate(
        trials=sum(study.budget for study in plan.studies),
        runs=each * len(variants),
        runs_done=len(done),
        slots=count,
        seconds=SECONDS_TO_START_AND_REPORT + (tuning / count + max(busy_until)) / slots.workers,
        # The records hold each backbone's weights, and MLflow a copy for each run.
        folder_bytes=each * sum(timed[key][1] for key in (*backbones, *backbone_of.values())),
        cache_bytes=sum(path.stat().st_size for path in caches),
    )

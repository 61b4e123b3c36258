"""What a sweep would cost, from timing a few real steps of each variant on this machine."""

import heapq
import math
import time
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch

from kneesearch.data.dataset import Dataset
from kneesearch.data.preprocess import input_shape
from kneesearch.planning.nodes import own_nodes
from kneesearch.planning.plan import METHOD, Plan
from kneesearch.planning.preparing import prepare
from kneesearch.planning.slots import fit_slots
from kneesearch.planning.workload import workload_of
from kneesearch.progress import Progress
from kneesearch.records.folder import stored_state
from kneesearch.records.looks import count_looks
from kneesearch.records.questions import earlier_looks, look_of
from kneesearch.records.seeds import resume_seeds
from kneesearch.report.audit_summary import announce_dataset
from kneesearch.spec.families import head_keys
from kneesearch.spec.schema import Spec
from kneesearch.spec.settings import Settings
from kneesearch.storage.opening import open_storage
from kneesearch.training.device import take_device
from kneesearch.training.loop import Training

SECONDS_TO_START_AND_REPORT = 35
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


def sample_of(dataset: Dataset, images: int) -> Dataset:
    """A few training images of each class, so that timing a step does not decode all the others."""
    train = dataset.table.iloc[dataset.folds[0]["train"]]
    table = train.iloc[
        train.groupby("label").cumcount().argsort(kind="stable").to_numpy()[: max(images, len(dataset.classes))]
    ]
    rows = np.arange(len(table))
    return replace(
        dataset, table=table.reset_index(drop=True), folds=[{"train": rows, "val": rows[:2], "test": rows[:0]}]
    )


def time_an_image(plan: Plan, settings: Settings, device: torch.device) -> tuple[float, int]:
    """The seconds to train on one image, and the bytes of the weights."""
    batch = settings.train.batch_size
    task = sample_of(plan.dataset, 4 * batch).task(settings.preprocess, 0, Progress(quiet=True))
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


def estimate(plan: Plan, progress: Progress) -> Estimate:
    spec, variants = plan.spec, plan.design.variants
    nodes = own_nodes(spec.resources)
    slots = fit_slots(spec.resources, nodes)
    count = slots.count(nodes)
    device = take_device(slots.cpus, slots.gpus > 0)
    backbone_of = plan.backbone_keys
    backbones = {backbone_of[name]: variant.settings.backbone() for name, variant in variants.items()}
    timed = {
        key: time_an_image(plan, settings, device)
        for key, settings in progress.track("Timing the variants", backbones.items(), len(backbones))
    }
    sizes = {name: len(plan.dataset.regions_of(rows)) for name, rows in plan.dataset.folds[0].items()}

    def scoring_share(name: str) -> float:
        return FORWARD_SHARE * (2 if variants[name].settings.train.flip_averaging else 1)

    def epoch(name: str) -> float:
        return timed[backbone_of[name]][0] * (sizes["train"] + scoring_share(name) * sizes["val"])

    def scoring(name: str) -> float:
        has_head = any(
            variants[name].settings.flat()[key] for key in head_keys(variants[name].settings.model["family"])[:1]
        )
        fitting = FORWARD_SHARE * sizes["train"] if has_head else 0
        return timed[backbone_of[name]][0] * (scoring_share(name) * (sizes["val"] + sizes["test"]) + fitting)

    work, each = workload_of(plan), len(plan.seeds) * len(plan.folds)
    tuning = sum(epoch(name) * epochs for name, epochs in work.tuning)
    busy_until = [0.0] * count
    for name, epochs in work.trainings:
        heapq.heapreplace(busy_until, busy_until[0] + epoch(name) * epochs + scoring(name))
    caches = {settings.preprocess.model_copy(update={"normalize": True}) for settings in backbones.values()}
    return Estimate(
        trials=work.trials,
        runs=work.runs,
        runs_done=work.runs_done,
        slots=count,
        seconds=SECONDS_TO_START_AND_REPORT + (tuning / count + max(busy_until)) / slots.workers,
        # The records hold each backbone's weights, and MLflow a copy for each run.
        folder_bytes=each * sum(timed[key][1] for key in (*backbones, *backbone_of.values())),
        cache_bytes=sum(
            len(plan.dataset.table) * math.prod(input_shape(spec.data.image_size, steps)) for steps in caches
        ),
    )


def dry_run(spec: Spec, out: str) -> tuple[Plan, Estimate, int]:
    """Also returns which look at the test set the sweep would be. It writes nothing into `out`."""
    storage = open_storage(out)
    state = stored_state(storage)
    with Progress() as progress:
        folder = storage.local_copy(lambda name: name.startswith("records/") and name.endswith((".json", ".npz")))
        plan = prepare(spec, folder, progress, state.method if state else METHOD)
        announce_dataset(plan.dataset, progress)
        resume_seeds(plan)
        earlier = earlier_looks(plan, state.looks) if state else []
        return plan, estimate(plan, progress), count_looks(storage, look_of(plan), earlier)[0]

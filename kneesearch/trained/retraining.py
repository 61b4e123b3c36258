"""`retrain`: one cell of a report again, from its record, in this process and without Ray."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import stdev
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from kneesearch.data.dataset import Dataset
from kneesearch.errors import InputError, SweepError
from kneesearch.progress import Progress
from kneesearch.spec.settings import Settings
from kneesearch.stats.decision import DecisionRule
from kneesearch.stats.metrics import score
from kneesearch.trained.catalogue import Catalogue, Cell, Finished, key_of
from kneesearch.trained.sweep_data import load_sweep_data
from kneesearch.training import checkpoints
from kneesearch.training.device import take_device
from kneesearch.training.execute import execute
from kneesearch.training.jobs import PREDICTIONS, WEIGHTS, Job, head_file

SAME = 1e-4
Agreement = Literal["identical", "close", "different"]


@dataclass(frozen=True)
class Retrained:
    recorded: dict[str, float]
    metrics: dict[str, float]
    difference: float
    """The largest between a recorded test probability and the new one."""
    agreement: Agreement
    """`close`: the validation score differs by no more than the `tolerance`."""
    tolerance: float
    lost: bool
    """Whether the sweep had lost this run's weights."""
    restored: bool
    """Whether it now has the new ones in their place."""


def scores_of(folder: Path, dataset: Dataset, fold: int, rule: DecisionRule) -> tuple[dict[str, float], np.ndarray]:
    """A run's metrics under the sweep's decision rule, and its test probabilities."""
    metrics: dict[str, float] = {}
    with np.load(folder / PREDICTIONS) as file:
        for split in ("val", "test"):
            rows = dataset.folds[fold][split]
            chances = rule.calibrate(dataset.by_case(file[split], rows))
            scores = score(
                chances, dataset.labels[rows], ordered=dataset.audit.listing.ordered, predicted=rule.decide(chances)
            )
            metrics |= {f"{split}_{name}": value for name, value in scores.items()}
        return metrics, file["test"]


def tolerance_of(catalogue: Catalogue, cell: Cell) -> float:
    """A GPU adds numbers in a changing order, and training enlarges the small differences as another seed would.

    So this is the gap within which two seeds lie in 95% of cases. A single seed tells nothing of that gap.
    """
    scores = [each.validation for each in catalogue.select(cell.variant, fold=cell.fold)]
    if len(scores) < 2:
        return math.inf
    return max(catalogue.analysis.margin, float(stdtrit(len(scores) - 1, 0.975)) * math.sqrt(2) * stdev(scores))


def others_have_heads(sweep: Finished, cell: Cell, training: str) -> bool:
    """Whether another run has fitted a head to the same weights. That head would not fit new ones."""
    names = {name for each in sweep.catalogue.cells if each.seed == cell.seed for name in each.records}
    runs = map(sweep.run, names - set(cell.records))
    return any(record["training"] == training and any(folder.glob(head_file("*"))) for folder, record in runs)


def retrain(
    sweep: Finished, variant: str, seed: int, fold: int, data: str | None, out: Path | None, progress: Progress
) -> Retrained:
    catalogue = sweep.catalogue
    (cell,) = catalogue.select(variant, seed, fold)
    if len(cell.records) > 1:
        raise InputError(f"'{variant}' is an ensemble. Retrain its members.")
    if out and out.is_dir() and any(out.iterdir()):
        raise InputError(f"--out {out}: name an empty folder")
    folder, record = sweep.run(cell.records[0])
    settings, resources = Settings.stored(record["settings"]), catalogue.spec.resources
    dataset = load_sweep_data(sweep, data, "--data", progress, needs_sides=settings.preprocess.mirror_left)
    task = dataset.task(settings.preprocess, fold, progress)
    with tempfile.TemporaryDirectory() as scratch:
        new, epochs = out or Path(scratch), settings.train.epochs
        device = take_device(record.get("threads", resources.cpus), resources.gpus != 0)
        job = Job(new, settings, seed, fold, runs={new: settings})
        if error := execute(job, task, device, lambda done: progress.update("Training", done, epochs)).error:
            raise SweepError(f"the run failed: {error}")
        rule = catalogue.rules.get(key_of([cell])) or DecisionRule.identity(len(task.classes))
        (recorded, before), (metrics, after) = (scores_of(each, dataset, fold, rule) for each in (folder, new))
        difference, tolerance = float(np.abs(before - after).max()), tolerance_of(catalogue, cell)
        primary = f"val_{catalogue.analysis.metric}"
        agreement: Agreement = "close" if abs(metrics[primary] - recorded[primary]) <= tolerance else "different"
        kept = {path.name: folder / path.name for path in new.glob(head_file("*"))}
        kept[WEIGHTS] = sweep.path(f"records/trainings/{record['training']}") / WEIGHTS
        lost = [name for name, path in kept.items() if not checkpoints.load(path)]
        restoring = []
        if difference < SAME:
            agreement, restoring = "identical", lost
        elif agreement == "close" and WEIGHTS in lost and not others_have_heads(sweep, cell, record["training"]):
            restoring = list(kept)
        for name in restoring:
            sweep.storage.store(kept[name].relative_to(folder.parents[2]).as_posix(), new / name)
        return Retrained(recorded, metrics, difference, agreement, tolerance, bool(lost), bool(restoring))

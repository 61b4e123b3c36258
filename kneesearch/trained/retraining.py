"""`retrain`: one cell of a report again, from its record, in this process and without Ray."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kneesearch.errors import InputError, SweepError
from kneesearch.progress import Progress
from kneesearch.spec.settings import Settings
from kneesearch.stats.decision import DecisionRule
from kneesearch.stats.metrics import score
from kneesearch.trained.catalogue import Finished, key_of
from kneesearch.trained.sweep_data import load_sweep_data
from kneesearch.training import checkpoints
from kneesearch.training.device import take_device
from kneesearch.training.execute import execute
from kneesearch.training.jobs import PREDICTIONS, WEIGHTS, Job, head_file
from kneesearch.training.task import Task

SAME = 1e-4


@dataclass(frozen=True)
class Retrained:
    recorded: dict[str, float]
    metrics: dict[str, float]
    difference: float
    """The largest between a recorded test probability and the new one."""
    restored: bool
    """Whether the sweep had lost this run's weights, and now has them again."""


def scores_of(folder: Path, task: Task, rule: DecisionRule) -> tuple[dict[str, float], np.ndarray]:
    """A run's metrics under the sweep's decision rule, and its test probabilities."""
    metrics: dict[str, float] = {}
    with np.load(folder / PREDICTIONS) as file:
        for split, rows in (("val", task.val), ("test", task.test)):
            chances = rule.calibrate(file[split])
            scores = score(chances, task.labels[rows], ordered=task.ordered, predicted=rule.decide(chances))
            metrics |= {f"{split}_{name}": value for name, value in scores.items()}
        return metrics, file["test"]


def retrain(
    sweep: Finished, variant: str, seed: int, fold: int, data: str | None, out: Path | None, progress: Progress
) -> Retrained:
    (cell,) = sweep.catalogue.select(variant, seed, fold)
    if len(cell.records) > 1:
        raise InputError(f"'{variant}' is an ensemble. Retrain its members.")
    if out and out.is_dir() and any(out.iterdir()):
        raise InputError(f"--out {out}: name an empty folder")
    folder, record = sweep.run(cell.records[0])
    settings, resources = Settings.model_validate(record["settings"]), sweep.catalogue.spec.resources
    task = load_sweep_data(sweep, data, "--data", progress).task(settings.preprocess, fold, progress)
    with tempfile.TemporaryDirectory() as scratch:
        new, epochs = out or Path(scratch), settings.train.epochs
        device = take_device(resources.cpus, resources.gpus != 0)
        job = Job(new, settings, seed, fold, runs={new: settings})
        if error := execute(job, task, device, lambda done: progress.update("Training", done, epochs)).error:
            raise SweepError(f"the run failed: {error}")
        rule = sweep.catalogue.rules.get(key_of([cell])) or DecisionRule.identity(len(task.classes))
        (recorded, before), (metrics, after) = (scores_of(each, task, rule) for each in (folder, new))
        difference = float(np.abs(before - after).max())
        kept = {path.name: folder / path.name for path in new.glob(head_file("*"))}
        kept[WEIGHTS] = sweep.path(f"records/trainings/{record['training']}") / WEIGHTS
        lost = [name for name, path in kept.items() if not checkpoints.load(path)]
        restored = bool(lost) and difference < SAME
        for name in lost if restored else []:
            sweep.storage.store(kept[name].relative_to(folder.parents[2]).as_posix(), new / name)
        return Retrained(recorded, metrics, difference, restored)

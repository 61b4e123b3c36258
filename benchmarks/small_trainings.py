"""Small real trainings without Ray, whose probabilities decision_rules.py and planned_widths.py read.

    python benchmarks/small_trainings.py DATA_FOLDER CACHE_FOLDER [DRAW]

DATA_FOLDER holds `kl`, `digital_knee` and `osteoporosis`. A run that is in the cache is not trained again.
Another DRAW, in a cache of its own, gives other random streams, and other splits where the data has none.
"""

import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from kneesearch.stats.decision import DecisionRule, fit_decision_rule
from kneesearch.stats.metrics import Scores

SEEDS = range(5)
MODEL = {"family": "cnn", "widths": [8, 16, 32]}
VARIANTS = {
    "base": {},
    "narrow": {"model.widths": [6, 12, 24]},
    "unaugmented": {f"augment.{name}": False for name in ("rotation", "flip", "scale", "translation")},
}
SETS = {
    "kl": {
        "data": {"image_size": 40},
        "preprocess": {"joint_crop": True},
        "train": {"epochs": 4, "batch_size": 64},
        "report": {"metric": "qwk"},
    },
    "digital_knee": {"data": {"image_size": 32}, "train": {"epochs": 12}, "report": {"metric": "qwk"}},
    "osteoporosis": {"data": {"image_size": 32, "folds": 5}, "train": {"epochs": 10}},
}


@dataclass(frozen=True)
class Fold:
    """The labels and patients of one fold, and each variant's (seeds, images, classes) probabilities."""

    labels: dict[str, np.ndarray]
    patients: dict[str, np.ndarray]
    probabilities: dict[str, dict[str, np.ndarray]]


def load_folds(cache, name):
    folds = []
    for path in sorted(Path(cache, name).glob("fold*")):
        rows = np.load(path / "rows.npz")
        labels, patients = ({s: rows[f"{s}_{key}"] for s in ("train", "val", "test")} for key in ("labels", "patients"))
        runs = {variant: [np.load(path / f"{variant}-{seed}.npz") for seed in SEEDS] for variant in VARIANTS}
        chances = {s: {v: np.array([run[s] for run in runs[v]], float) for v in runs} for s in ("val", "test")}
        folds.append(Fold(labels, patients, chances))
    return folds


def fitted_rule(fold, variant, seed, metric, images):
    counts, labels = np.bincount(fold.labels["train"]), fold.labels["val"]
    if metric is None:
        return DecisionRule.identity(len(counts))
    rows = np.random.default_rng(seed).permutation(len(labels))[:images]
    return fit_decision_rule(fold.probabilities["val"][variant][seed, rows], labels[rows], metric, True, counts)


def scored(folds, variant, metric, images=None):
    """A variant's test scores, with rules fitted for `metric` on so many validation images, or with none."""
    calibrated, predicted = [], []
    for fold in folds:
        rules = [fitted_rule(fold, variant, seed, metric, images) for seed in SEEDS]
        calibrated.append([rules[seed].calibrate(fold.probabilities["test"][variant][seed]) for seed in SEEDS])
        predicted.append([rules[seed].decide(calibrated[-1][seed]) for seed in SEEDS])
    labels = np.concatenate([fold.labels["test"] for fold in folds])
    patients = np.unique(np.concatenate([fold.patients["test"] for fold in folds]), return_inverse=True)[1]
    return Scores(np.concatenate(calibrated, 1), labels, patients, np.concatenate(predicted, 1))


def train_set(name, data, cache, draw=0):
    from kneesearch import load_spec
    from kneesearch.data.dataset import load_dataset
    from kneesearch.progress import Progress
    from kneesearch.training.device import take_device
    from kneesearch.training.loop import Training
    from kneesearch.training.predict import probabilities

    shared = {"train.lr": 1e-2, "train.weight_averaging": True, "data.warped_copies": name != "kl"}
    shared |= {"data.seed": int(draw), "train.stream": int(draw)}
    spec, quiet = load_spec(SETS[name] | {"model": MODEL}, str(Path(data, name)), shared), Progress(quiet=True)
    spec = spec.without_steps_across_sites()
    dataset, device = load_dataset(spec.data, quiet), take_device(1, gpu=False)
    columns = {"labels": dataset.labels, "patients": dataset.table.patient.factorize()[0]}
    for fold, rows in enumerate(dataset.folds):
        (folder := Path(cache, name, f"fold{fold}")).mkdir(parents=True, exist_ok=True)
        np.savez(folder / "rows.npz", **{f"{s}_{key}": columns[key][rows[s]] for s in rows for key in columns})
        task = dataset.task(spec.preprocess, fold, quiet)
        for variant, seed in product(VARIANTS, SEEDS):
            if (path := folder / f"{variant}-{seed}.npz").exists():
                continue
            settings = spec.settings().edit(VARIANTS[variant])
            training = Training(settings, seed, task, device)
            while not training.finished:
                training.run_epoch()
            training.scored.load_state_dict(training.best)
            np.savez(path, **{s: probabilities(training.scored, task, rows[s], settings) for s in ("val", "test")})


if __name__ == "__main__":
    for each in SETS:
        train_set(each, *sys.argv[1:])

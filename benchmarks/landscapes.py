"""Record a tuning landscape for tuned_twins.py: full trainings at quasi-random settings, each with a seed of its own.

python benchmarks/landscapes.py KL_FOLDER NAME FILE.npz [SETTINGS]
"""

import sys

import numpy as np
from scipy.stats import qmc

from kneesearch import load_spec
from kneesearch.data.dataset import load_dataset
from kneesearch.progress import Progress

NARROW_SE = {"stem_widths": [8, 16], "width": 24, "projection_stride": 2, "token_grid": 4, "feedforward": 48}
STUDIES = {
    "cnn": {
        "data": {"image_size": 40},
        "model": {"family": "cnn", "widths": [8, 16, 32]},
        "train": {"epochs": 4, "batch_size": 64, "weight_averaging": True},
    },
    "se_transformer": {
        "data": {"image_size": 32},
        "model": {"family": "se_transformer", **NARROW_SE, "bilstm": False, "bigru": False, "dense_units": 24},
        "train": {"epochs": 4, "batch_size": 64},
    },
}
SPACE = {
    "train.lr": {"log_uniform": [1e-4, 3e-2]},
    "train.weight_decay": {"log_uniform": [1e-4, 0.1]},
    "model.dropout": {"uniform": [0, 0.5]},
}
SHARED = {
    "preprocess": {"joint_crop": True},
    "ablation": {"components": []},
    "tune": {"trials_per_variant": 8, "space": SPACE},
    "report": {"metric": "qwk"},
}


def spec_of(name, data="phantoms"):
    return load_spec(SHARED | STUDIES[name], data).without_steps_across_sites()


def setting(point):
    params = {}
    for (key, dimension), at in zip(SPACE.items(), point, strict=True):
        ((kind, (low, high)),) = dimension.items()
        params[key] = float(low * (high / low) ** at if kind == "log_uniform" else low + (high - low) * at)
    return params


def main(data, name, file, count=256):
    from kneesearch.training.device import take_device
    from kneesearch.training.loop import Training
    from kneesearch.training.predict import probabilities

    spec, quiet = spec_of(name, data), Progress(quiet=True)
    dataset = load_dataset(spec.data, quiet)
    task, points = dataset.task(spec.preprocess, 0, quiet), qmc.Sobol(len(SPACE), rng=0).random(int(count))
    recorded = {"val_qwk": [], "val_loss": [], "val": [], "test": []}
    for seed, point in enumerate(points):
        training = Training(spec.settings().edit(setting(point)), seed, task, take_device(1, gpu=True))
        while not training.finished:
            training.run_epoch()
        training.scored.load_state_dict(training.best)
        for metric in ("val_qwk", "val_loss"):
            recorded[metric].append([epoch[metric] for epoch in training.curve])
        for split in ("val", "test"):
            recorded[split].append(probabilities(training.scored, task, getattr(task, split), training.settings))
    labels = {f"{split}_labels": task.labels[getattr(task, split)] for split in ("train", "val", "test")}
    np.savez(file, points=points, patients=dataset.table.patient.factorize()[0][task.test], **labels, **recorded)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Record the validation curves that replay_search.py replays: full trainings at quasi-random settings.

python benchmarks/record_curves.py KL_FOLDER NAME [SETTINGS]
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.stats import qmc

from kneesearch import load_spec
from kneesearch.data.dataset import load_dataset
from kneesearch.machine import ALLOCATOR, cores
from kneesearch.progress import Progress
from kneesearch.training.device import take_device
from kneesearch.training.loop import Training

SHARED = {"data": {"image_size": 48}, "preprocess": {"joint_crop": True}, "report": {"metric": "qwk"}}
SPACE = {
    "train.lr": {"log_uniform": [1e-5, 3e-2]},
    "train.weight_decay": {"log_uniform": [1e-4, 1]},
    "model.dropout": {"uniform": [0, 0.7]},
}
NARROW_SE = {"stem_widths": [16, 32], "width": 48, "projection_stride": 2, "token_grid": 6, "feedforward": 96}
MODELS = {
    "se_transformer": {"family": "se_transformer", **NARROW_SE, "bilstm": False, "bigru": False, "dense_units": 48},
    "cnn": {"family": "cnn", "widths": [8, 16, 32, 64]},
}


def spec_of(name, data="phantoms"):
    """Its own values are the product's defaults."""
    return load_spec(SHARED | {"model": MODELS[name], "train": {"epochs": 9}, "tune": {"space": SPACE}}, data)


def curves_file(name):
    return Path(__file__).with_name("curves") / f"{name}.json"


def scaled(key, value):
    return np.log(value) if "log_uniform" in SPACE[key] else np.asarray(value)


def unit(params):
    """A setting as a point in the unit cube."""
    return [np.interp(scaled(key, params[key]), scaled(key, *SPACE[key].values()), [0, 1]) for key in SPACE]


def setting(point):
    values = (np.interp(at, [0, 1], scaled(key, *SPACE[key].values())) for key, at in zip(SPACE, point, strict=True))
    return {key: float(np.exp(v) if "log_uniform" in SPACE[key] else v) for key, v in zip(SPACE, values, strict=True)}


def record(settings, task, seed, params):
    training = Training(settings.edit(params), seed, task, take_device(1, gpu=True))
    while not training.finished:
        training.run_epoch()
    return json.dumps({"params": params, "val_qwk": [round(epoch["val_qwk"], 4) for epoch in training.curve]})


def main(data, name, count=64):
    spec, quiet = spec_of(name, data), Progress(quiet=True)
    task = load_dataset(spec.data, quiet).task(spec.preprocess, 0, quiet).for_tuning()
    points = map(setting, qmc.Sobol(len(SPACE), rng=0).random(int(count)))
    os.environ.update(ALLOCATOR, OMP_NUM_THREADS="1")
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        lines = list(pool.map(partial(record, spec.settings(), task), range(int(count)), points))
    curves_file(name).parent.mkdir(exist_ok=True)
    curves_file(name).write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

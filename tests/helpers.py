"""What several test files build."""

import copy
import io
import re
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pydicom
import pytest
import torch
import yaml
from PIL import Image
from testbed import SECONDS_TO_HANG

import kneesearch
from kneesearch import cli, load_spec
from kneesearch.data import phantoms
from kneesearch.data.dataset import load_dataset
from kneesearch.progress import Progress
from kneesearch.spec.data import Data

QUIET = Progress(quiet=True)
CPU = torch.device("cpu")
ODD_NAMES = ["<b>&_50%", "=1+1"]
SMALL_SE = {
    "family": "se_transformer",
    "stem_widths": [8, 16],
    "width": 16,
    "feedforward": 16,
    "recurrent_units": 8,
    "dense_units": 16,
    "token_grid": 4,
    "dropout": 0.1,
}
SMALL_SWIN = {
    "family": "swin_o_nets",
    "width": 16,
    "head_width": 8,
    "depths": [2, 2],
    "window": 4,
    "feln_hidden": 64,
}
TINY = {
    "name": "it's <tiny> & 100%",
    "data": {"path": "phantoms:90", "image_size": 32},
    "model": SMALL_SE | {"bilstm": False, "bigru": False},
    "train": {"epochs": 6, "batch_size": 8, "lr": 5e-3},
    "ablation": {
        "variants": {"full": {}, ODD_NAMES[0]: {"se": False}, ODD_NAMES[1]: {"train.shuffle_labels": True}},
        "ensembles": {"both": ["full", ODD_NAMES[0]]},
    },
    "tune": {"trials_per_variant": 3, "min_epochs": 2, "space": {"train.lr": {"log_uniform": [2e-3, 1e-2]}}},
    "seeds": [1, 2, 3],
    "report": {"subgroups": ["side"]},
    "resources": {"slots": 2, "gpus": 0},
}


def changed(spec, **sections):
    return copy.deepcopy(spec) | sections


def write_spec(path, spec):
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    return path


def command(*arguments):
    return [sys.executable, "-m", "kneesearch", *map(str, arguments)]


def run_cli(*arguments, status=0, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=SECONDS_TO_HANG, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def call_cli(*arguments, status=0, cwd="."):
    """Like `run_cli`, but in this process, which saves its imports."""
    printed = SimpleNamespace(stdout=io.StringIO(), stderr=io.StringIO())
    with chdir(cwd), redirect_stdout(printed.stdout), redirect_stderr(printed.stderr), pytest.raises(SystemExit) as end:
        cli.run(list(map(str, arguments)))
    printed.stdout, printed.stderr = printed.stdout.getvalue(), printed.stderr.getvalue()
    assert (end.value.code or 0) == status, printed
    return printed


def mlflow_runs(out, role=None):
    """The live MLflow runs of a sweep folder."""
    from kneesearch.tracking.experiments import find_experiment
    from kneesearch.tracking.mending import store_of

    with (store := store_of(out)).opened() as client:
        runs = client.search_runs([find_experiment(client, store).experiment_id])
    return [run for run in runs if role in (None, run.data.tags["kneesearch.role"])]


@contextmanager
def without_ray():
    """Sweeps whose searcher, jobs, records and MLflow are real. They start no Ray, which saves half a minute."""
    from kneesearch.sweeps import sweeping, tuner
    from kneesearch.sweeps.searcher import SweepSearch
    from kneesearch.training.execute import execute

    def train(recorder, own_ray, progress):
        searcher = SweepSearch(recorder, SimpleNamespace(count=1), progress)
        while isinstance(config := searcher.suggest("trial"), dict):
            job = config["job"]
            task = recorder.plan.dataset.task(job.settings.preprocess, job.fold, progress)
            searcher.report("trial", execute(job, task if job.needs_test_data else task.for_tuning(), CPU))
        if searcher.error:
            raise searcher.error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweeping, "ray_session", nullcontext)
        patch.setattr(tuner, "train", train)
        yield


@contextmanager
def without_figures():
    """For tests of other things. Drawing takes most of a small report's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kneesearch.report.writing.make_plots", lambda *_: {})
        yield


def sweep_in_process(spec, out, figures=False, **overrides):
    with without_ray(), nullcontext() if figures else without_figures():
        return kneesearch.sweep(spec, out=out, overrides=overrides)


@contextmanager
def browser_page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1500, "height": 1000})
        browser.close()


@cache
def knee(number, grade=0):
    return Image.fromarray(phantoms.draw(grade, np.random.default_rng([number, 99])))


def write_images(root, names):
    """A different phantom under each name, or the given images."""
    images = names if isinstance(names, dict) else {name: knee(number) for number, name in enumerate(names)}
    for name, image in images.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name)
    return root


def phantom_task(settings, size=32, patients=90):
    dataset = load_dataset(Data(path=f"phantoms:{patients}", image_size=size), QUIET)
    return dataset.task(settings.preprocess, 0, QUIET)


def predictions_table(skills, seeds=5, images=120, classes=("0", "1", "2"), seed=0):
    """Predictions of variants with these skills, two images to a patient."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(classes), size=images)
    shared = rng.normal(size=(images, len(classes)))
    tables = []
    for name, skill in skills.items():
        for run in range(seeds):
            odds = np.exp(skill * np.eye(len(classes))[labels] + shared + 0.5 * rng.normal(size=shared.shape))
            rows = {"variant": name, "seed": run, "image": [f"i{i}" for i in range(images)]}
            rows |= {"patient": [f"p{i // 2}" for i in range(images)], "label": np.array(classes)[labels]}
            chances = odds / odds.sum(1, keepdims=True)
            tables.append(pd.DataFrame(rows | {f"p_{c}": chances[:, k] for k, c in enumerate(classes)}))
    return pd.concat(tables, ignore_index=True)


def write_dicom(path, pixels, kind="MONOCHROME2", syntax=None, **header):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
    dataset.set_pixel_data(np.asarray(pixels, np.uint16), kind, 12)
    dataset.update(header)
    if syntax:
        dataset.compress(syntax)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def documented_commands(page="*.md"):
    """The `kneesearch` commands in the code blocks of the README and the manual, without their comments."""
    root = Path(__file__).parents[1]
    text = "\n".join(path.read_text() for path in sorted([*root.glob(f"docs/{page}"), *root.glob(f"README{page}")]))
    lines = (
        line
        for block in re.findall(r"^```\w*\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        for line in block.split("\n")
    )
    return [line.partition("  #")[0].strip() for line in lines if line.startswith("kneesearch ")]


def shrunk(model):
    """The same architecture with few weights, none of them pretrained."""
    if model["family"] in ("se_transformer", "swin_o_nets"):
        small = SMALL_SE if model["family"] == "se_transformer" else SMALL_SWIN | {"pretrained": False}
        return model | small
    name = model.get("name", "")
    smaller = {"vgg": {"mlp_ratio": 0.02}, "vit": {"depth": 1}, "densenet": {"block_config": [1, 1, 1, 1]}}
    arguments = next((value for kind, value in smaller.items() if name.startswith(kind)), {})
    return model | ({"pretrained": False, "arguments": arguments} if name else {})


def tiny_built_in(name):
    spec = load_spec(name, data="phantoms:15").model_dump(mode="json")
    spec |= {"model": shrunk(spec["model"]), "seeds": [1], "resources": {"slots": 1}}
    spec["data"] |= {"split": None, "folds": None}
    spec["data"]["image_size"], spec["train"]["epochs"], spec["report"]["endpoints"] = 32, 1, None
    for baseline in spec["ablation"]["baselines"].values():
        if "model" in baseline:
            baseline["model"] = shrunk(baseline["model"])
    if spec["tune"]:
        spec["tune"]["trials_per_variant"] = 2
    return spec

"""The studies that the speed benchmarks train, on a sample of the KL set."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kneesearch import load_spec
from kneesearch.data.preprocess import input_shape
from kneesearch.spec.designs import design_of
from kneesearch.storage.files import cache_folder

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Ladder:
    model: dict
    size: int
    images: int
    """For training. A seventh as many validate, and two sevenths test, as in the KL set; at least one of each grade."""
    epochs: int
    lr: float = 1e-3
    components: list | None = None
    seeds: int = 5
    ranges: dict = field(default_factory=dict)
    """Of the keys of `train` that are tuned, each on a log scale."""
    trials: int = 1
    joint_crop: bool = False

    def spec(self, data):
        space = {f"train.{key}": {"log_uniform": ends} for key, ends in self.ranges.items()}
        return {
            "data": {"path": str(data), "image_size": self.size},
            "model": self.model,
            "preprocess": {"joint_crop": self.joint_crop},
            "ablation": {"components": self.components},
            "train": {"epochs": self.epochs, "lr": self.lr, "warmup": 0, "select": "brier"},
            "tune": {"trials_per_variant": self.trials, "space": space} if space else None,
            "seeds": list(range(1, 1 + self.seeds)),
        }


@dataclass(frozen=True)
class Timing:
    seconds: float
    scores: pd.DataFrame


def sample(source, target, images):
    rng = random.Random(0)
    for split, share in (("train", 1), ("val", 1 / 7), ("test", 2 / 7)):
        total = len(list(Path(source, split).glob("*/*")))
        for grade in Path(source, split).iterdir():
            files = sorted(grade.iterdir())
            (folder := target / split / grade.name).mkdir(parents=True)
            for file in rng.sample(files, min(len(files), max(1, round(images * share * len(files) / total)))):
                shutil.copyfile(file, folder / file.name)


class Workload:
    """One ladder, as a spec for kneesearch and as a list of runs for its peers. Its audit is cached; its pixels not."""

    def __init__(self, ladder, source, folder):
        self.folder, self.data = Path(folder), Path(folder, "data")
        sample(source, self.data, ladder.images)
        self.spec, self.runs = self.folder / "spec.json", self.folder / "runs.json"
        self.spec_of_release = self.folder / "released.json"
        self.spec_of_release.write_text(json.dumps(ladder.spec(self.data)))
        loaded = load_spec(self.spec_of_release).without_steps_across_sites()  # No peer has them.
        self.spec.write_text(loaded.model_dump_json())
        shared = {
            "data": str(self.data),
            "shape": input_shape(ladder.size, loaded.preprocess),
            "train": loaded.train.model_dump(),
            "ranges": ladder.ranges,
            "trials": ladder.trials,
        }
        models = [variant.settings.model for variant in design_of(loaded).variants.values()]
        self.runs.write_text(json.dumps([shared | {"model": m, "seed": s} for s in loaded.seeds for m in models]))
        self.audit()

    def audit(self, folder=HERE):
        command = [sys.executable, "-m", "kneesearch", "audit", self.data, "--json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def time(self, name, *command, folder=HERE):
        """`command` is given to Python, with a new folder for its results in place of OUT.

        A kneesearch that lies in the `folder` is used in place of the installed one.
        """
        shutil.rmtree(cache_folder("images"))
        out, environment = self.folder / name, os.environ | {"PYTHONPATH": str(folder)}
        command = [sys.executable, *(str(out if word == "OUT" else word) for word in command)]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        records = [json.loads(path.read_text())["metrics"] for path in out.glob("records/runs/*/record.json")]
        scores = pd.DataFrame(records or json.loads((out / "scores.json").read_text()))
        assert len(scores) == len(json.loads(self.runs.read_text()))
        shutil.rmtree(out)
        shown = (f"{key} {scores[key].mean():.3f} +- {scores[key].sem():.3f}" for key in ("test_loss", "test_auc"))
        print(f"  {name}: {seconds:.0f} s", *shown, sep="; ", flush=True)
        return Timing(seconds, scores)

    def sweep(self, name, folder=HERE):
        spec = self.spec if folder == HERE else self.spec_of_release
        return self.time(name, "-m", "kneesearch", "sweep", spec, "--out", "OUT", folder=folder)

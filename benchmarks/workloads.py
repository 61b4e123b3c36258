"""The ladders that the speed benchmarks train, on a sample of the KL set."""

import json
import random
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kneesearch import load_spec
from kneesearch.spec.designs import design_of

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Ladder:
    family: str
    size: int
    images: int
    """For training. A seventh as many validate, and two sevenths test, as in the KL set; at least one of each grade."""
    epochs: int
    batch: int = 32
    narrow: dict | None = None
    """Options of the model. With them, there is no ladder but one variant."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    less_report: float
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
        self.folder, data = Path(folder), Path(folder, "data")
        sample(source, data, ladder.images)
        self.spec, self.runs = self.folder / "spec.json", self.folder / "runs.json"
        spec = {
            "data": {"path": str(data), "image_size": ladder.size},
            "model": {"family": ladder.family} | (ladder.narrow or {}),
            "ablation": {"components": [] if ladder.narrow else None},
            "train": {"epochs": ladder.epochs, "batch_size": ladder.batch, "warmup": 0, "select": "brier"},
        }
        spec["train"]["lr"] = 1e-3 if ladder.family == "se_transformer" else 1e-4
        self.spec.write_text(json.dumps(spec))
        loaded = load_spec(self.spec)
        shared = {"data": str(data), "size": ladder.size, "train": loaded.train.model_dump()}
        models = [variant.settings.model for variant in design_of(loaded).variants.values()]
        self.runs.write_text(json.dumps([shared | {"model": m, "seed": s} for s in loaded.seeds for m in models]))
        subprocess.run([sys.executable, "-m", "kneesearch", "audit", data, "--json"], check=True, capture_output=True)

    def time(self, name, *command):
        """`command` is given to Python, with a new folder for its results in place of OUT."""
        from kneesearch.storage.files import cache_folder

        shutil.rmtree(cache_folder("images"))
        out, lines, trained = self.folder / name, [], None
        command = [sys.executable, *(str(out if word == "OUT" else word) for word in command)]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            for line in run.stdout:
                lines.append(line)
                trained = time.perf_counter() if line.startswith("Writing the report") else trained
        ended = time.perf_counter()
        assert run.returncode == 0, "".join(lines[-40:])
        records = [json.loads(path.read_text())["metrics"] for path in out.glob("records/runs/*/record.json")]
        scores = pd.DataFrame(records or json.loads((out / "scores.json").read_text()))
        assert len(scores) == len(json.loads(self.runs.read_text()))
        shutil.rmtree(out)
        timing = Timing(ended - started, (trained or ended) - started, scores)
        shown = (f"{key} {scores[key].mean():.3f} +- {scores[key].sem():.3f}" for key in ("test_loss", "test_qwk"))
        print(
            f"  {name}: {timing.seconds:.0f} s ({timing.less_report:.0f} s less a report)", *shown, sep="; ", flush=True
        )
        return timing

    def sweep(self, name="kneesearch", *options):
        return self.time(name, "-m", "kneesearch", "sweep", self.spec, "--out", "OUT", *options)

"""How early a search can compare its trials: searches replayed on recorded validation curves of 18 epochs.

    python benchmarks/first_pause.py record KL_FOLDER NAME FILE.json [SETTINGS]
    python benchmarks/first_pause.py replay NAME FILE.json

NAME is a model of landscapes.py. A replayed search draws one recorded training from each eighth of the learning rates.
No test image is scored.
"""

import json
import sys
from pathlib import Path

import numpy as np
from landscapes import SPACE, setting, spec_of
from scipy.stats import qmc

from kneesearch.data.dataset import load_dataset
from kneesearch.planning.study import Study
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import ranked
from kneesearch.progress import Progress

EPOCHS, SEARCHES = 18, 500


def record(data, name, file, count=32):
    from kneesearch.training.device import take_device
    from kneesearch.training.loop import Training

    spec, quiet, recorded = spec_of(name, data), Progress(quiet=True), []
    task = load_dataset(spec.data, quiet).task(spec.preprocess, 0, quiet).for_tuning()
    for seed, point in enumerate(qmc.Sobol(len(SPACE), rng=1).random(int(count))):
        settings = spec.settings().edit(setting(point) | {"train.epochs": EPOCHS})
        training = Training(settings, seed, task, take_device(1, gpu=True))
        while not training.finished:
            training.run_epoch()
        recorded.append({"lr": settings.train.lr, "curve": training.curve})
        Path(file).write_text(json.dumps(recorded))


def search(plan, curves):
    """The winner's best validation kappa, and the epochs of all trials."""
    study = Study(plan, [])
    while trial := study.take():
        trial.curve = curves[trial.number][: plan.rungs[len(trial.rungs)]]
        trial.rungs.append((len(trial.curve), max(epoch["val_qwk"] for epoch in trial.curve)))
        trial.state = "complete" if len(trial.curve) == EPOCHS else "paused"
        study.report(trial)
    trials = list(study.records.values())
    return ranked(trials)[0].rungs[-1][1], sum(len(trial.curve) for trial in trials)


def replay(name, file):
    spec, rng = spec_of(name), np.random.default_rng(0)
    recorded = sorted(json.loads(Path(file).read_text()), key=lambda each: each["lr"])
    parts = np.array_split(np.arange(len(recorded)), spec.tune.trials_per_variant)
    draws = [[recorded[rng.choice(part)]["curve"] for part in parts] for _ in range(SEARCHES)]
    for first in (EPOCHS, 3, 2, 1):
        tune = spec.tune.model_copy(update={"min_epochs": first})
        plan = StudyPlan(Path(), name, 0, spec.settings().edit({"train.epochs": EPOCHS}), tune.space, tune, 0)
        kappa, epochs = np.mean([search(plan, curves) for curves in draws], 0)
        print(f"pauses at {plan.rungs}: validation kappa {kappa:.3f}, {epochs:.0f} epochs")


if __name__ == "__main__":
    {"record": record, "replay": replay}[sys.argv[1]](*sys.argv[2:])

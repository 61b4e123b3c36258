"""The floor: kneesearch's own loop on a pool of processes, with no Ray, MLflow, checkpoints or report.

python benchmarks/floor.py SPEC OUT [PROCESSES]
"""

import json
import os
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from kneesearch.machine import ALLOCATOR, cores


def train(job, task):
    from kneesearch.training.device import take_device
    from kneesearch.training.loop import Training
    from kneesearch.training.predict import probabilities
    from kneesearch.training.scoring import complete, metrics_of

    training = Training(job.settings.backbone(), job.seed, task, take_device(1, gpu=True))
    while not training.finished:
        training.run_epoch()
    models = ((complete(job, task, each, training.best, training.device), each) for each in job.runs.values())
    return [metrics_of(task, "test", probabilities(model, task, task.test, each)) for model, each in models]


def main(spec, out, processes=None):
    from kneesearch import load_spec
    from kneesearch.data.dataset import load_dataset
    from kneesearch.planning.plan import Plan
    from kneesearch.progress import Progress
    from kneesearch.training.jobs import Job

    loaded, quiet, by_training, jobs = load_spec(spec), Progress(quiet=True), defaultdict(list), []
    plan = Plan(loaded, load_dataset(loaded.data, quiet), out := Path(out))
    for run in plan.runs():
        by_training[run.training].append(run)
    for folder, runs in by_training.items():
        jobs.append(
            Job(folder, runs[0].settings, runs[0].seed, runs[0].fold, None, {r.folder: r.settings for r in runs})
        )
    tasks = [plan.dataset.task(job.settings.preprocess, job.fold, quiet) for job in jobs]
    os.environ.update(ALLOCATOR, OMP_NUM_THREADS="1")
    with ProcessPoolExecutor(int(processes or cores()), get_context("spawn")) as pool:
        tested = [scores for each in pool.map(train, jobs, tasks) for scores in each]
    out.mkdir()
    (out / "scores.json").write_text(json.dumps(tested))


if __name__ == "__main__":
    main(*sys.argv[1:])

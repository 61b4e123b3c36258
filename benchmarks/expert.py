"""A study as an expert would run it on plain Ray Tune, as a whole process for studies.py.

    python benchmarks/expert.py RUNS.json OUT

It is a bare Tune function on reused actors, one for each core, which logs through Ray's MLflow callback. If the study
is tuned, each run has an `OptunaSearch` and an ASHA of its own. They share one Tuner, so no core waits for a search.
"""

import ctypes
import json
import sys
from pathlib import Path

import ray
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from kneesearch.machine import cores

GOAL = {"metric": "val_loss", "mode": "min"}


def train(config):
    from plain import plain_run

    run = config["run"]
    plain_run(run | {"train": run["train"] | config["tuned"]}, tune.report)
    # Each trial runs in a new thread, with a heap of its own. Untrimmed, those grow to 11 GB for Swin-O-NETS.
    ctypes.CDLL(None).malloc_trim(0)


class SearchOfEachRun(Searcher):
    """The runs take turns, so each search has heard of its last trial before it proposes the next."""

    def __init__(self, runs):
        super().__init__(**GOAL)
        self.runs, self.owners = runs, {}
        self.searches = [self.search_of(run) if run["ranges"] else None for run in runs]

    @staticmethod
    def search_of(run):
        """Like kneesearch's, it starts at the given values."""
        space = {key: tune.loguniform(*ends) for key, ends in run["ranges"].items()}
        first = {key: run["train"][key] for key in space}
        return OptunaSearch(space, points_to_evaluate=[first], seed=run["seed"], **GOAL)

    def suggest(self, trial_id):
        trial, number = divmod(len(self.owners), len(self.runs))
        if trial == self.runs[number]["trials"]:
            return Searcher.FINISHED
        search = self.owners[trial_id] = self.searches[number]
        return {"number": number, "run": self.runs[number], "tuned": search.suggest(trial_id) if search else {}}

    def on_trial_complete(self, trial_id, result=None, error=False):
        if search := self.owners[trial_id]:
            search.on_trial_complete(trial_id, result, error)

    def save(self, path):
        Path(path).touch()


class AshaOfEachRun(FIFOScheduler):
    def __init__(self, runs):
        super().__init__()
        lengths = [run["train"]["epochs"] for run in runs]
        self.schedulers = [
            ASHAScheduler(max_t=n, grace_period=max(1, n // 9), reduction_factor=3, **GOAL) for n in lengths
        ]

    def on_trial_add(self, controller, trial):
        self.schedulers[trial.config["number"]].on_trial_add(controller, trial)

    def on_trial_result(self, controller, trial, result):
        return self.schedulers[trial.config["number"]].on_trial_result(controller, trial, result)


def main(runs, out):
    (out := Path(out)).mkdir()
    runs = json.loads(Path(runs).read_text())
    ray.init(num_cpus=cores(), include_dashboard=False)
    results = tune.Tuner(
        train,
        tune_config=tune.TuneConfig(
            search_alg=SearchOfEachRun(runs),
            scheduler=AshaOfEachRun(runs),
            num_samples=-1,
            max_concurrent_trials=cores(),
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(out),
            callbacks=[MLflowLoggerCallback(f"sqlite:///{out}/mlflow.db", experiment_name="expert")],
            verbose=0,
        ),
    ).fit()
    assert not results.errors, results.errors
    trials = results.get_dataframe()
    winners = trials.dropna(subset="test_loss").sort_values("best_val_loss").groupby("config/number").head(1)
    winners.filter(regex="^test_").to_json(out / "scores.json", orient="records")
    print(f"{trials.training_iteration.sum()} epochs")


if __name__ == "__main__":
    main(*sys.argv[1:])

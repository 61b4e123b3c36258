"""The same runs on Ray without kneesearch's machinery, as whole processes for ladders.py.

    python benchmarks/peers.py documented|expert RUNS.json OUT

`documented` puts a TorchTrainer inside each Tune trial, as Ray's guide to tuning Ray Train does. `expert` is a bare
Tune function on reused actors. Both run one trial on each core, and log through Ray's MLflow callback.
"""

import ctypes
import json
import sys
from pathlib import Path

import ray
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback

from kneesearch.machine import cores


def expert(config):
    from plain import plain_run

    plain_run(config["run"], tune.report)
    # Each trial runs in a new thread, with a heap of its own. Untrimmed, those grow to 11 GB for Swin-O-NETS.
    ctypes.CDLL(None).malloc_trim(0)


def train_loop(config):
    import ray.train
    from plain import plain_run

    plain_run(config, ray.train.report)


def documented(config):
    import ray.train
    from ray.train.torch import TorchTrainer
    from ray.tune.integration.ray_train import TuneReportCallback

    name = f"train-{tune.get_context().get_trial_id()}"
    TorchTrainer(
        train_loop,
        train_loop_config=config["run"],
        scaling_config=ray.train.ScalingConfig(num_workers=1),
        run_config=ray.train.RunConfig(name=name, storage_path=config["out"], callbacks=[TuneReportCallback()]),
    ).fit()


def main(peer, runs, out):
    (out := Path(out)).mkdir()
    # A documented trial holds one CPU for its idle driver, beside its worker's.
    ray.init(num_cpus=cores() * (2 if peer == "documented" else 1))
    results = tune.Tuner(
        {"documented": documented, "expert": expert}[peer],
        param_space={"run": tune.grid_search(json.loads(Path(runs).read_text())), "out": str(out)},
        tune_config=tune.TuneConfig(
            max_concurrent_trials=cores(), reuse_actors=peer == "expert", trial_dirname_creator=lambda t: t.trial_id
        ),
        run_config=tune.RunConfig(
            storage_path=str(out),
            callbacks=[MLflowLoggerCallback(f"sqlite:///{out}/mlflow.db", experiment_name=peer)],
            failure_config=tune.FailureConfig(max_failures=2),  # Now and then, a trainer loses one of its actors.
            verbose=0,
        ),
    ).fit()
    assert not results.errors, results.errors
    tested = [{name: value for name, value in each.metrics.items() if name.startswith("test_")} for each in results]
    (out / "scores.json").write_text(json.dumps(tested))


if __name__ == "__main__":
    main(*sys.argv[1:])

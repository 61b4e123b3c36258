"""`kneesearch.tune` in a user's own Tuner, and the examples, on a Ray that is already running."""

import json
import runpy
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import CPU, SMALL_SWIN, TINY, call_cli, changed, mlflow_runs, phantom_task, without_figures, without_ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search.optuna import OptunaSearch

import kneesearch
from kneesearch.planning.study_plan import trial_seed
from kneesearch.spec.schema import Resources
from kneesearch.training.execute import execute
from kneesearch.training.jobs import Job
from kneesearch.tune import MLflowCallback, VariantSearch, final_runs, param_space, trainable
from kneesearch.tune.configs import resolve, tunable
from kneesearch.workers.local_ray import ray_session

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEC = changed(TINY, ablation={"components": ["se"]}, resources={}, train={"epochs": 3, "batch_size": 16, "lr": 5e-3})


@pytest.fixture(scope="module", autouse=True)
def users_ray(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))  # Tune keeps its results there.
        patch.syspath_prepend(EXAMPLES)
        patch.setattr("kneesearch.planning.nodes.cores", lambda: 1)  # Each further slot takes many seconds to start.
        with ray_session(Resources(gpus=0)):
            yield


def fit(spec, space, callbacks=(), **config):
    run = tune.RunConfig(callbacks=list(callbacks), verbose=0)
    config = tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1, **config)
    return tune.Tuner(trainable(spec), param_space=space, tune_config=config, run_config=run).fit()


def test_a_tuner_at_its_defaults_trains_to_the_end_and_reports_no_test_score():
    assert param_space(SPEC)["variant"] == tune.grid_search(["base", "full"])
    results = tune.Tuner(trainable(SPEC), param_space=param_space(SPEC) | {"variant": "base"}).fit()
    table = results.get_dataframe()
    assert (results.errors, list(table["config/variant"]), set(table.epoch)) == ([], ["base"], {3})
    assert {"val_accuracy", "val_macro_f1", "val_loss"} <= set(table)
    assert not table.filter(like="test").columns.size


def test_the_callback_logs_grids_and_failures_and_the_report_shows_them(tmp_path):
    space = {"train": {"lr": tune.grid_search([1e-3, 1e-2, -1.0])}, "variant": "full", "seed": 7}
    results = fit(SPEC, space, [MLflowCallback(SPEC, tmp_path)])
    assert len(results.errors) == 1
    assert Counter(run.info.status for run in mlflow_runs(tmp_path, "trial")) == {"FINISHED": 2, "FAILED": 1}
    printed = call_cli("report", tmp_path).stdout
    report = json.loads((tmp_path / "report/report.json").read_text())
    best = results.get_best_result("score", "max")
    assert report["variants"][1]["chosen"] == [{"train.lr": best.config["train"]["lr"]}]
    assert f"{best.metrics['score']:.3f}" in printed
    assert "no test score or verdict yet" in (tmp_path / "report/report.html").read_text()
    with pytest.raises(kneesearch.InputError, match="no finished search"):
        final_runs(changed(SPEC, train={"epochs": 4}), tmp_path)


def test_the_searcher_gives_each_variant_its_budget_from_the_specs_values():
    space = param_space(SPEC) | {
        "train": {"weight_decay": tune.loguniform(1e-3, 0.1)},
        "flip": tune.choice([True, False]),
    }
    configs = [result.config for result in fit(SPEC, space, search_alg=VariantSearch(SPEC, 3), num_samples=-1)]
    assert Counter(config["variant"] for config in configs) == {"base": 3, "full": 3}
    assert [(c["train.lr"], c["train"], c["flip"]) for c in configs[:2]] == [(5e-3, {"weight_decay": 0.01}, True)] * 2
    assert len({config["train"]["weight_decay"] for config in configs}) == 3


class PauseAfterEachEpoch(FIFOScheduler):
    def on_trial_result(self, controller, trial, result):
        return self.PAUSE


def test_a_trial_of_another_searcher_that_is_paused_ends_as_one_that_is_not(tmp_path):
    spec = changed(SPEC, model=SMALL_SWIN, ablation={"components": ["feln"]}, train=SPEC["train"] | {"epochs": 2})
    options = {"metric": "val_loss", "mode": "min", "scheduler": PauseAfterEachEpoch()}
    results = fit(spec, param_space(spec, grid=False), search_alg=OptunaSearch(seed=0), **options)
    paused, settings = results[0].metrics, resolve(*tunable(spec), results[0].config).settings
    assert settings.train.lr == results[0].config["train.lr"] != spec["train"]["lr"]
    undisturbed = execute(Job(tmp_path, settings, trial_seed(0, 0, 0)), phantom_task(settings), CPU)
    assert (paused["iterations_since_restore"], paused["epoch"]) == (1, 2)
    assert (paused["val_loss"], paused["score"]) == (undisturbed.curve[-1]["val_loss"], undisturbed.merit)


def test_a_variant_keeps_what_it_fixes_and_passes_over_what_it_lacks():
    variants = {"full": {}, "slow": {"train.lr": 1e-5}, "cnn": {"model": {"family": "cnn"}}}
    spec, design = tunable(changed(SPEC, ablation={"variants": variants}))
    config = {"train.lr": 0.5, "model.depth": 2}
    found = [resolve(spec, design, config | {"variant": name}).params for name in variants]
    assert found == [config, {"model.depth": 2}, {"train.lr": 0.5}]
    with pytest.raises(kneesearch.InputError, match="Did you mean 'epochs'"):
        resolve(spec, design, {"train.epoch": 2})


@pytest.mark.parametrize("name", ["sweep", "own_tuner", "own_model"])
def test_the_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with nullcontext() if name == "own_tuner" else without_ray(), without_figures():
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    (result,) = map(kneesearch.SweepResult, tmp_path.glob("sweeps/*"))
    assert result.runs.test_loss.is_unique, "every component changes the predictions"
    assert len(result.contrasts) == {"sweep": 2, "own_tuner": 1, "own_model": 3}[name]
    if name == "own_tuner":
        assert Counter(run.data.tags["kneesearch.role"] for run in mlflow_runs(result.folder))["trial"] == 4
        assert "a custom one in Ray Tune" in result.report.read_text()

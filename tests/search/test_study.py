import math
from dataclasses import asdict

import pytest
from helpers import QUIET, SMALL_SWIN, TINY, changed

from kneesearch import load_spec
from kneesearch.planning.study import Study, conclude
from kneesearch.planning.preparing import prepare
from kneesearch.planning.trials import read_trials
from kneesearch.storage.files import write_json

SPACE = {
    "train.lr": {"log_uniform": [1e-5, 1e-1]},
    "model.dropout": {"uniform": [0, 0.5]},
    "train.optimizer": {"choice": ["adamw", "sgd"]},
    "train.momentum": {"uniform": [0.8, 0.99], "when": {"train.optimizer": "sgd"}},
    "model.stem_widths": {"choice": [[8, 16], [4, 8]]},
    "model.depth": {"int": [1, 3], "when": {"transformer": True}},
}


def plan_for(out, **sections):
    defaults = {
        "ablation": {"components": ["transformer"]},
        "tune": {"trials_per_variant": 40, "space": SPACE},
    }
    return prepare(load_spec(changed(TINY, **defaults | sections)), out, QUIET)


def resumed_study(plan):
    return Study(plan, read_trials(plan))


def run_trials(study, count):
    """Only the learning rate matters, and every score rises with the epochs."""
    for _ in range(count):
        record = study.ask()
        record.state = "complete"
        for epochs in study.plan.rungs:
            record.rungs.append((epochs, epochs - abs(math.log10(record.params["train.lr"]) + 3.5)))
            if not study.promising(record) and epochs < study.plan.rungs[-1]:
                record.state = "pruned"
                break
        study.finish(record)
        write_json(study.plan.trial_file(record.number), asdict(record))
    return study


def test_the_search_homes_in_prunes_and_knows_what_mattered(tmp_path):
    plan = plan_for(tmp_path)
    study = run_trials(resumed_study(plan.study_of["full", 0]), 40)
    conclude(study.plan, study.records, study.importance())
    assert plan.chosen("full", 0)["train.lr"] == pytest.approx(10**-3.5, rel=0.5)
    assert sum(record.state == "pruned" for record in study.records) > 15
    assert study.importance()["train.lr"] > 0.6
    assert study.importance() == resumed_study(study.plan).importance()


def test_conditions_follow_components_and_other_draws(tmp_path):
    plan = plan_for(tmp_path)
    for name in ("base", "full"):
        drawn = [record.params for record in run_trials(resumed_study(plan.study_of[name, 0]), 8).records]
        assert {"model.depth" in params for params in drawn} == {name == "full"}
        assert {(p["train.optimizer"], "train.momentum" in p) for p in drawn} == {
            ("adamw", False),
            ("sgd", True),
        }


def test_a_resumed_study_goes_on_as_if_undisturbed(tmp_path):
    straight = run_trials(resumed_study(plan_for(tmp_path / "a").studies[0]), 14)
    run_trials(resumed_study(plan_for(tmp_path / "b").studies[0]), 7)
    resumed = run_trials(resumed_study(plan_for(tmp_path / "b").studies[0]), 7)
    assert [(r.params, r.state) for r in resumed.records] == [(r.params, r.state) for r in straight.records]


def test_shared_tuning_gives_every_variant_the_full_models_settings(tmp_path):
    plan = plan_for(tmp_path, tune={"trials_per_variant": 6, "space": SPACE, "shared": True})
    (study,) = plan.studies
    conclude(study, run_trials(resumed_study(study), 6).records, {})
    assert study.settings.model["transformer"]
    assert len({run.settings.train.lr for run in plan.runs()}) == 1
    assert [run.settings.model["transformer"] for run in plan.runs()[:2]] == [False, True]


def test_a_trials_task_holds_no_test_rows_or_labels(tmp_path):
    plan = plan_for(tmp_path)
    task = plan.dataset.task(plan.spec.preprocess, 0, QUIET)
    assert (len(task.for_tuning().test), set(task.for_tuning().labels[task.test])) == (0, {-1})


def test_keys_change_with_what_decides_a_result_and_with_nothing_else(tmp_path):
    def keys(**sections):
        return {run.folder for run in plan_for(tmp_path, tune=None, **sections).runs()}

    assert keys() == keys(name="other", resources={"slots": 5}, report={"margin": 0.1})
    for change in (
        {"data": TINY["data"] | {"seed": 1}},
        {"augment": {"flip": False}},
        {"report": {"metric": "qwk"}},
    ):
        assert keys().isdisjoint(keys(**change))


def test_tuning_the_head_itself_gives_feln_a_study_of_its_own(tmp_path):
    space = {"train.lr": SPACE["train.lr"], "model.feln_hidden": {"log_int": [16, 256]}}
    plan = plan_for(tmp_path, model=SMALL_SWIN, ablation={"components": ["feln"]}, tune={"space": space})
    assert [list(study.space) for study in plan.studies] == [["train.lr"], list(space)]

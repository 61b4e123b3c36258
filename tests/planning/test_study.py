import math
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from helpers import QUIET, SMALL_SWIN, TINY, changed
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import load_spec
from kneesearch.planning.preparing import prepare
from kneesearch.planning.study import Study
from kneesearch.planning.study_plan import StudyPlan
from kneesearch.planning.trials import conclude, read_trials
from kneesearch.storage.files import write_json
from kneesearch.tracking.describing import describe_variant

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


def train(plan, record, best_rate):
    """Only the learning rate matters, and every score rises with the epochs."""
    epochs, miss = plan.rungs[len(record.rungs)], abs(math.log10(record.params.get("train.lr", 1) / best_rate))
    record.curve = [{"val_loss": miss}] * epochs
    record.rungs.append((epochs, epochs - miss))
    record.state = "complete" if epochs == plan.rungs[-1] else "paused"


def search(plan, jobs=math.inf, best_rate=10**-3.5):
    """Goes on from the records for so many jobs, and returns the trials that have ended."""

    def save(record):
        write_json((plan.trial_file if record.has_ended else plan.paused_file)(record.number), asdict(record))

    study, done = Study(plan, [*read_trials(plan, "paused"), *read_trials(plan)], save), 0
    while done < jobs and (record := study.take()):
        train(plan, record, best_rate)
        study.report(record)
        done += 1
    if study.finished:
        conclude(plan, read_trials(plan))
    return read_trials(plan)


def test_the_search_homes_in_prunes_and_knows_what_mattered(tmp_path):
    plan = plan_for(tmp_path, seeds=[1])
    records = search(plan.study("full", 0, 1))
    described = describe_variant(plan, "full", True)
    assert described.chosen[0]["train.lr"] == pytest.approx(10**-3.5, rel=0.5)
    assert sum(record.state == "pruned" for record in records) > 30
    assert described.importance["train.lr"] > 0.6
    assert "train.lr" not in described.at_edge
    misses = [record.curve[0]["val_loss"] for record in records]
    assert sum(misses[-12:]) < 0.7 * sum(misses[:12])


def test_each_seed_has_its_own_search_whose_winner_is_its_run_and_variants_share_the_proposals(tmp_path):
    plan = plan_for(tmp_path, tune={"space": SPACE})
    rates = {(s.owner, s.seed): [r.params["train.lr"] for r in search(s, best_rate=1)] for s in plan.studies}
    assert all(rates["base", seed] == rates["full", seed] for seed in plan.seeds)
    assert set(rates["full", 1]) & set(rates["full", 2]) == {TINY["train"]["lr"]}
    for run in plan.runs():
        study = plan.study(run.variant, 0, run.seed)
        (winner,) = (record for record in read_trials(study) if record.state == "complete")
        assert run.settings.train.lr == winner.params["train.lr"] == max(rates[run.variant, run.seed])
        assert run.training == plan.trial_folder(study, winner.number, run.settings, run.seed)
    described = describe_variant(plan, "full", False)
    assert described.chosen[0]["train.lr"] in {run.settings.train.lr for run in plan.runs()}


def test_a_best_value_at_the_end_of_its_range_is_flagged(tmp_path):
    plan = plan_for(tmp_path, tune={"trials_per_variant": 12, "space": {"train.lr": SPACE["train.lr"]}})
    for study in plan.studies:
        search(study, best_rate=10)
    assert describe_variant(plan, "full", False).at_edge == ["train.lr"]


def test_a_small_discrete_space_is_tried_once(tmp_path):
    space = {key: SPACE[key] for key in ("train.optimizer", "model.depth")}
    plan = plan_for(tmp_path, tune={"trials_per_variant": 20, "space": space})
    for name, settings in (("base", 2), ("full", 6)):
        tried = [str(record.params) for record in search(plan.study(name, 0, 1))]
        assert len(tried) == len(set(tried)) == settings


def test_conditions_follow_components_and_other_draws(tmp_path):
    plan = plan_for(tmp_path, tune={"trials_per_variant": 16, "space": SPACE})
    for name in ("base", "full"):
        drawn = [record.params for record in search(plan.study(name, 0, 1))]
        assert {"model.depth" in params for params in drawn} == {name == "full"}
        assert {(p["train.optimizer"], "train.momentum" in p) for p in drawn} == {("adamw", False), ("sgd", True)}


@pytest.mark.parametrize("jobs", [5, 13, 15, 20])
def test_a_resumed_study_goes_on_as_if_undisturbed(tmp_path, jobs):
    study = plan_for(tmp_path, tune={"trials_per_variant": 18, "space": SPACE}).studies[0]
    search(study, jobs)
    assert search(study) == search(replace(study, folder=tmp_path / "straight"))


@given(st.integers(1, 12), st.integers(1, 40), st.integers(1, 5), st.randoms(use_true_random=False))
def test_the_outcome_and_cost_of_a_search_do_not_depend_on_the_slots(trials, epochs, slots, random):
    tune = {"trials_per_variant": trials, "space": {"train.lr": SPACE["train.lr"]}}
    spec = load_spec(changed(TINY, tune=tune, train={"epochs": epochs}))
    plan, outcomes = StudyPlan(Path(), "full", 0, spec.settings(), spec.tune.space, spec.tune, 1), []
    for room in (1, slots):
        study, running = Study(plan, []), []
        while not study.finished:
            while len(running) < room and (record := study.take()):
                running.append(record)
            train(plan, record := running.pop(random.randrange(len(running))), 1e-3)
            study.report(record)
        outcomes.append(study.records)
    assert outcomes[0] == outcomes[1]
    assert sum(len(record.curve) for record in study.records.values()) == plan.expected_epochs


@pytest.mark.parametrize(
    ("epochs", "images", "seed", "rungs"),
    [
        (30, 5776, 1, [1, 3, 9, 30]),
        (30, 1500, 1, [2, 6, 30]),
        (30, 300, 1, [3, 9, 30]),
        (30, 5776, None, [3, 9, 30]),
        (120, 5776, 1, [4, 12, 36, 120]),
        (4, 20, 1, [1, 4]),
    ],
)
def test_a_seeds_search_compares_earlier_only_after_enough_steps(epochs, images, seed, rungs):
    spec = load_spec(changed(TINY, tune={"space": TINY["tune"]["space"]}, train={"epochs": epochs}))
    assert StudyPlan(Path(), "full", 0, spec.settings(), spec.tune.space, spec.tune, seed, images).rungs == rungs


@pytest.mark.parametrize("per_seed", [True, False])
def test_shared_tuning_gives_every_variant_the_full_models_settings(tmp_path, per_seed):
    plan = plan_for(tmp_path, tune={"trials_per_variant": 6, "space": SPACE, "shared": True, "per_seed": per_seed})
    assert len(plan.studies) == (3 if per_seed else 1)
    for study in plan.studies:
        search(study)
        assert study.settings.model["transformer"]
    assert len({(run.seed, run.settings.train.lr) for run in plan.runs()}) == 3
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
    plan = plan_for(tmp_path, model=SMALL_SWIN, ablation={"components": ["feln"]}, tune={"space": space}, seeds=[1])
    assert [list(study.space) for study in plan.studies] == [["train.lr"], list(space)]

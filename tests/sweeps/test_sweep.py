"""One real sweep through the command line, and what it leaves behind."""

import json
import os
import re
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import ODD_NAMES, TINY, call_cli, changed, mlflow_runs, run_cli, sweep_in_process
from sklearn.metrics import cohen_kappa_score, f1_score

import kneesearch
from kneesearch.data.sources import local_path
from kneesearch.stats import compare
from kneesearch.storage.tables import read_own_csv

VARIANTS = ["full", *ODD_NAMES, "both"]


def report(out):
    return json.loads((out / "report" / "report.json").read_text())


def records(out):
    return {path: path.stat().st_mtime_ns for path in (out / "records").rglob("*.json")}


def copy_of(swept, tmp_path):
    return shutil.copytree(swept[1], tmp_path / "moved")


def test_the_terminal_shows_tables_and_no_noise(swept):
    _, out, done = swept
    assert f"Report: {out / 'report' / 'report.html'}" in done.stdout
    assert all(name in done.stdout for name in VARIANTS)
    assert "Synthetic" in done.stdout
    assert not re.search(r"\x1b|INFO|WARN|Warning|pid=|ray", done.stdout + done.stderr)


def test_mlflow_holds_each_trial_and_run_once_under_its_variant(swept):
    runs = {run.info.run_id: run for run in mlflow_runs(swept[1])}
    roles = Counter(run.data.tags["kneesearch.role"] for run in runs.values())
    assert roles == {"sweep": 1, "variant": 4, "trial": 27, "run": 12}
    finals = {(r.data.tags["kneesearch.variant"], r.data.params["seed"]) for r in mlflow_runs(swept[1], "run")}
    assert finals == {(name, seed) for name in VARIANTS for seed in "123"}
    for run in runs.values():
        tags = run.data.tags
        assert run.info.status != "RUNNING"
        assert all(re.match("(train|val|test)_|epochs_trained", name) for name in run.data.metrics)
        if tags["kneesearch.role"] in ("trial", "run"):
            parent = runs[tags["mlflow.parentRunId"]].data.tags
            assert (parent["kneesearch.role"], parent["kneesearch.variant"]) == (
                "variant",
                tags["kneesearch.variant"],
            )


def test_trials_start_from_the_spec_are_pruned_and_never_see_test_data(swept):
    trials = report(swept[1])["trials"]
    assert [trial["params"] for trial in trials if trial["number"] == 0] == [{"train.lr": 5e-3}] * 9
    assert {(trial["state"], trial["epochs"]) for trial in trials} == {("complete", 6), ("pruned", 2)}
    for run in mlflow_runs(swept[1], "trial"):
        assert not any(name.startswith("test_") for name in run.data.metrics)
        assert (run.info.status == "KILLED") == (run.data.tags["kneesearch.state"] == "pruned")
    assert [path.name for path in (swept[1] / "records").rglob("*.safetensors")] == ["weights.safetensors"] * 9


def test_a_seeds_run_is_the_model_that_won_its_own_search(swept):
    winners = {(t["variant"], t["seed"]): t for t in report(swept[1])["trials"] if t["state"] == "complete"}
    runs = [run for run in mlflow_runs(swept[1], "run") if run.data.tags["kneesearch.variant"] != "both"]
    assert len(runs) == len(winners) == 9
    for run in runs:
        winner = winners[run.data.tags["kneesearch.variant"], int(run.data.params["seed"])]
        assert float(run.data.params["train.lr"]) == winner["params"]["train.lr"]
        assert run.info.end_time - run.info.start_time == pytest.approx(
            1000 * run.data.metrics["train_total_seconds"], abs=1
        )


def test_the_reports_numbers_follow_from_the_saved_predictions(swept):
    table, results = read_own_csv(swept[1] / "predictions.csv"), report(swept[1])
    assert list(table) == [
        "variant",
        "seed",
        "image",
        "patient",
        "label",
        "prediction",
        "p_healthy",
        "p_moderate",
        "p_severe",
    ]
    split = pd.read_csv(swept[1] / "split.csv")
    assert set(table.image) == set(split.image[split.split == "test"])
    table["truth"], table["called"] = (
        table.label.map(results["classes"].index),
        table.prediction.map(results["classes"].index),
    )
    for variant in results["variants"]:
        runs = [run for _, run in table[table.variant == variant["name"]].groupby("seed")]
        f1 = [f1_score(run.truth, run.called, average="macro") for run in runs]
        kappa = [cohen_kappa_score(run.truth, run.called, weights="quadratic") for run in runs]
        assert (variant["metrics"]["macro_f1"]["mean"], variant["metrics"]["qwk"]["mean"]) == pytest.approx(
            (np.mean(f1), np.mean(kappa))
        )
    again = compare(swept[1] / "predictions.csv", reference="full").set_index("variant")
    for contrast in results["contrasts"][:2]:
        assert contrast["ci_low"] == pytest.approx(again.ci_low[contrast["variant"]], nan_ok=True)
    one, two, both = (kneesearch.load_model(swept[1], name, 1) for name in ("full", ODD_NAMES[0], "both"))
    assert [member.weights for member in both.members] == [one.members[0].weights, two.members[0].weights]
    rows = table[(table.variant == "both") & (table.seed == "1")]
    answers = both.predict([local_path(TINY["data"]["path"]) / name for name in rows.image])
    np.testing.assert_allclose(answers.filter(like="p_"), rows.filter(like="p_"), atol=1e-4)
    assert list(answers.prediction) == list(rows.prediction)


def test_no_file_name_or_patient_reaches_mlflow_or_the_report(swept):
    out = swept[1]
    key = (out / "pseudonym.key").read_bytes()
    shared = [out / "mlflow.db", *(out / "artifacts").rglob("*.*"), *(out / "report").rglob("*.*")]
    assert len(shared) > 100
    assert [p for p in shared if b"synthetic-0" in (content := p.read_bytes() + bytes(p)) or key in content] == []
    assert b"synthetic-0" in (out / "predictions.csv").read_bytes()
    assert len(list((out / "artifacts").rglob("weights.safetensors"))) == 9


def test_a_finished_sweep_returns_without_ray_or_mlflow(swept, tmp_path):
    spec, out = swept[0], copy_of(swept, tmp_path)
    before = records(out)
    again = run_cli("sweep", spec, "--out", out, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (again.stdout, records(out)) == (swept[2].stdout.replace(str(swept[1]), str(out)), before)
    assert not re.search(r"\| +(ray|torch|mlflow)$", again.stderr, re.MULTILINE)


def test_a_moved_folder_gives_the_same_report(swept, tmp_path):
    moved = copy_of(swept, tmp_path)
    shutil.rmtree(moved / "report")
    call_cli("report", moved)
    assert report(moved) == report(swept[1])
    assert all(run.info.artifact_uri.startswith(moved.as_uri()) for run in mlflow_runs(moved))


def test_mlflow_is_rebuilt_from_the_records_and_a_switch_leaves_out_all_pictures(swept, tmp_path):
    out = copy_of(swept, tmp_path)
    (out / "mlflow.db").unlink()
    shutil.rmtree(out / "artifacts")
    before = records(out)
    call_cli("sweep", swept[0], "--out", out, "--set", "report.pictures=false")
    assert (records(out), len(mlflow_runs(out))) == (before, 44)
    assert report(out)["contrasts"] == report(swept[1])["contrasts"]
    assert not list((out / "artifacts").rglob("*.jpg"))
    assert "image/jpeg" not in (out / "report" / "report.html").read_text()
    assert "image/jpeg" in (swept[1] / "report" / "report.html").read_text()


def test_another_seed_trains_only_what_is_new_and_counts_as_a_second_look(swept, tmp_path):
    out = copy_of(swept, tmp_path)
    before = records(out)
    sweep_in_process(swept[0], out, seeds=[2, 3, 4])
    assert before.items() <= records(out).items()
    assert len(records(out)) == len(before) + 3 * 5
    assert Counter(run.data.params["seed"] for run in mlflow_runs(out, "run")) == dict.fromkeys("234", 4)
    assert (report(out)["look"], report(swept[1])["look"]) == (2, 1)
    assert all(contrast["exploratory"] for contrast in report(out)["contrasts"])
    assert all("flops" in variant["costs"] for variant in report(out)["variants"])
    assert "<strong>" not in (out / "report" / "report.html").read_text()


def test_untuned_runs_in_this_process_give_the_predictions_of_the_warm_workers_winners(swept, tmp_path):
    winners = [t for t in report(swept[1])["trials"] if (t["state"], t["seed"]) == ("complete", 2)]
    variants = {t["variant"]: TINY["ablation"]["variants"][t["variant"]] | t["params"] for t in reversed(winners)}
    sweep_in_process(changed(TINY, tune=None, ablation={"variants": variants}, seeds=[2]), tmp_path)
    one, two = (set((out / "predictions.csv").read_text().splitlines()) for out in (tmp_path, swept[1]))
    assert len(one) == 1 + 3 * 36
    assert one <= two


def test_a_pilot_scores_no_test_image_and_the_sweep_after_it_is_the_first_look(tmp_path):
    spec = changed(TINY, ablation={"components": []}, seeds=[42])
    pilot = sweep_in_process(spec, tmp_path, seeds=[])
    assert "only validation scores" in pilot.report.read_text()
    assert not [name for run in mlflow_runs(tmp_path) for name in run.data.metrics if name.startswith("test_")]
    assert not (tmp_path / "predictions.csv").exists()
    with pytest.raises(kneesearch.InputError, match="no final run"):
        assert pilot.best_variant
    before = records(tmp_path)
    assert sweep_in_process(spec, tmp_path).results["look"] == 1
    assert before.items() <= records(tmp_path).items()
    assert len(records(tmp_path)) == len(before) + 1


def test_a_dry_run_shows_the_plan_and_writes_nothing(swept, tmp_path):
    printed = call_cli("sweep", swept[0], "--dry-run", "--out", tmp_path / "out").stdout
    assert "27 trials and 9 runs (0 done)" in printed
    assert re.search(r"Estimated time: 0:0\d:\d\d\nEstimated disk", printed)
    assert re.search(r"full +se_transformer +se, transformer +[\d,]{5} ", printed)
    assert "The margin of 0.02 is out of reach" in printed
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--data", "nowhere"], "there is no folder or file nowhere"),
        (["quick"], "pass --data"),
        (["dmeo"], "Did you mean 'demo'?"),
        (["demo", "--set", "train.epoch=2"], "Did you mean 'epochs'?"),
        (["demo", "--set", "seeds=[]", "--set", "tune=null"], "Give seeds, or tune.space"),
        (["demo", "--set", "resources.gpus=64"], "resources.gpus"),
        (["demo", "--set", "resources={gpus: 1, slots: 64}"], "resources.gpus"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_trace(tmp_path, arguments, message):
    done = run_cli("sweep", *arguments, "--out", tmp_path / "out", status=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n"), (tmp_path / "out").exists()) == ("", 1, False)

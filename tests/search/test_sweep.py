"""One real sweep through the command line, and what it leaves behind."""

import json
import os
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from helpers import ODD_NAMES, TINY, call_cli, changed, mlflow_runs, run_cli, write_spec
from sklearn.metrics import cohen_kappa_score, f1_score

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
    assert roles == {"sweep": 1, "variant": 4, "trial": 12, "run": 12}
    finals = {(r.data.tags["kneesearch.variant"], r.data.params["seed"]) for r in mlflow_runs(swept[1], "run")}
    assert finals == {(name, seed) for name in VARIANTS for seed in "123"}
    for run in runs.values():
        tags = run.data.tags
        assert run.info.status != "RUNNING"
        assert all(re.match("(train|val|test)_", name) for name in run.data.metrics)
        if tags["kneesearch.role"] in ("trial", "run"):
            parent = runs[tags["mlflow.parentRunId"]].data.tags
            assert (parent["kneesearch.role"], parent["kneesearch.variant"]) == (
                "variant",
                tags["kneesearch.variant"],
            )


def test_trials_start_from_the_spec_are_pruned_and_never_see_test_data_or_final_seeds(swept):
    trials = report(swept[1])["trials"]
    assert [trial["params"] for trial in trials if trial["number"] == 0] == [{"train.lr": 5e-3}] * 3
    assert {(trial["state"], trial["epochs"]) for trial in trials} == {("complete", 6), ("pruned", 2)}
    for run in mlflow_runs(swept[1], "trial"):
        assert not any(name.startswith("test_") for name in run.data.metrics)
        assert not set(json.loads(run.data.params["seed"])) & {1, 2, 3}
        assert (run.info.status == "KILLED") == (run.data.tags["kneesearch.state"] == "pruned")
    assert not list((swept[1] / "records" / "studies").rglob("*.safetensors"))


def test_final_runs_use_the_best_complete_trials_settings(swept):
    trials = report(swept[1])["trials"]
    for run in mlflow_runs(swept[1], "run"):
        own = [t for t in trials if (t["variant"], t["state"]) == (run.data.tags["kneesearch.variant"], "complete")]
        if own:
            assert float(run.data.params["train.lr"]) == max(own, key=lambda t: t["score"])["params"]["train.lr"]


def test_the_reports_numbers_follow_from_the_saved_predictions(swept):
    table, results = read_own_csv(swept[1] / "predictions.csv"), report(swept[1])
    assert list(table) == [
        "variant",
        "seed",
        "image",
        "patient",
        "label",
        "p_healthy",
        "p_moderate",
        "p_severe",
    ]
    split = pd.read_csv(swept[1] / "split.csv")
    assert set(table.image) == set(split.image[split.split == "test"])
    table["truth"], table["called"] = (
        table.label.map(results["classes"].index),
        table.filter(like="p_").to_numpy().argmax(1),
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
    chances = {name: rows.filter(like="p_").to_numpy() for name, rows in table.groupby("variant")}
    np.testing.assert_allclose(chances["both"], (chances["full"] + chances[ODD_NAMES[0]]) / 2, atol=1e-6)


def test_the_model_learns_and_shuffled_labels_are_called_worse(swept):
    results = report(swept[1])
    assert results["variants"][0]["metrics"]["accuracy"]["mean"] > 0.7
    assert {c["variant"]: c["verdict"] for c in results["contrasts"]}[ODD_NAMES[1]] == "hurts"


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
    assert (records(out), len(mlflow_runs(out))) == (before, 29)
    assert report(out)["contrasts"] == report(swept[1])["contrasts"]
    assert not list((out / "artifacts").rglob("*.jpg"))
    assert "image/jpeg" not in (out / "report" / "report.html").read_text()
    assert "image/jpeg" in (swept[1] / "report" / "report.html").read_text()


def test_another_seed_trains_only_what_is_new_and_counts_as_a_second_look(swept, tmp_path):
    out = copy_of(swept, tmp_path)
    before = records(out)
    run_cli("sweep", swept[0], "--out", out, "--set", "seeds=[2, 3, 4]")
    assert before.items() <= records(out).items()
    assert len(records(out)) == len(before) + 3
    assert Counter(run.data.params["seed"] for run in mlflow_runs(out, "run")) == dict.fromkeys("234", 4)
    assert (report(out)["look"], report(swept[1])["look"]) == (2, 1)
    assert all(contrast["exploratory"] for contrast in report(out)["contrasts"])
    assert all("flops" in variant["costs"] for variant in report(out)["variants"])
    assert "<strong>" not in (out / "report" / "report.html").read_text()


def test_one_fresh_slot_gives_the_predictions_of_two_warm_ones(swept, tmp_path):
    chosen = {variant["name"]: variant["chosen"][0] for variant in report(swept[1])["variants"][:2]}
    variants = {name: TINY["ablation"]["variants"][name] | chosen[name] for name in reversed(chosen)}
    spec = changed(TINY, tune=None, ablation={"variants": variants}, seeds=[3, 2], resources={"slots": 1, "gpus": 0})
    run_cli("sweep", write_spec(tmp_path / "one.yaml", spec), "--out", tmp_path / "out")
    one, two = (set((out / "predictions.csv").read_text().splitlines()) for out in (tmp_path / "out", swept[1]))
    assert len(one) == 1 + 4 * 36
    assert one <= two


def test_a_pilot_scores_no_test_image_and_the_sweep_after_it_is_the_first_look(swept, tmp_path):
    out = tmp_path / "out"
    printed = run_cli("sweep", swept[0], "--out", out, "--set", "seeds=[]").stdout
    assert "validation scores only" in printed
    assert report(out)["trials"] == report(swept[1])["trials"]
    assert not [name for run in mlflow_runs(out) for name in run.data.metrics if name.startswith("test_")]
    assert not (out / "predictions.csv").exists()
    before = records(out)
    run_cli("sweep", swept[0], "--out", out)
    assert before.items() <= records(out).items()
    assert report(out)["look"] == 1
    assert (out / "predictions.csv").read_text() == (swept[1] / "predictions.csv").read_text()


def test_an_unfinished_sweeps_report_says_what_is_missing(swept, tmp_path):
    out = copy_of(swept, tmp_path)
    with closing(sqlite3.connect(out / "mlflow.db")) as database, database:
        database.execute("UPDATE runs SET lifecycle_stage = 'deleted' WHERE name = 'full seed 2'")
    printed = call_cli("report", out).stdout
    assert "1 run(s) are missing: full seed 2" in printed
    assert "the sweep is unfinished" in printed
    assert {contrast["seeds"] for contrast in report(out)["contrasts"]} == {2}


def test_a_dry_run_shows_the_plan_and_writes_nothing(swept, tmp_path):
    printed = call_cli("sweep", swept[0], "--dry-run", "--out", tmp_path / "out").stdout
    assert "12 trials and 9 runs (0 done)" in printed
    assert re.search(r"Estimated time: 0:0\d:\d\d\nEstimated disk", printed)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--data", "nowhere"], "there is no folder or file nowhere"),
        (["quick"], "pass --data"),
        (["dmeo"], "Did you mean 'demo'?"),
        (["demo", "--set", "train.epoch=2"], "Did you mean 'epochs'?"),
        (["demo", "--set", "seeds=[]", "--set", "tune=null"], "give either seeds or tune.space"),
        (["demo", "--set", "resources.gpus=64"], "resources.gpus"),
        (["demo", "--set", "resources={gpus: 1, slots: 64}"], "resources.gpus"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_trace(tmp_path, arguments, message):
    done = run_cli("sweep", *arguments, "--out", tmp_path / "out", status=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n"), (tmp_path / "out").exists()) == ("", 1, False)

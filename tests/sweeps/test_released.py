"""A tuned sweep folder and an export, made by the code of kneesearch 0.1.0, in today's commands."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import TINY, call_cli, changed, knee, mlflow_runs, run_cli, sweep_in_process, write_images, write_spec
from phantom_films import film

import kneesearch
from kneesearch.spec.settings import STEPS_ACROSS_SITES

pytestmark = pytest.mark.usefixtures("no_figures")
RELEASE = "9a651c0"
SPEC = changed(
    TINY,
    ablation={"variants": {"full": {}, "base": {"se": False}, "corrected": {"train.prior_correction": 0.5}}},
    train=TINY["train"] | {"epochs": 3},
    tune=TINY["tune"] | {"min_epochs": 1},
    resources={"slots": 1, "gpus": 0},
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, code = tmp_path_factory.mktemp("made"), tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the project lacks its history")
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    classes = ["healthy", "moderate", "severe"]
    write_images(folder / "new", {f"{classes[n % 3]}/{n}.png": knee(n, n % 3) for n in range(30)})
    both_knees, no_knee = film((200, 0), (201, 0)), knee(202).crop((0, 0, 128, 30))
    write_images(folder / "new", {"healthy/film.png": both_knees, "severe/shaft.png": no_knee})
    released = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(code)}}
    run_cli("sweep", write_spec(folder / "spec.yaml", SPEC), "--out", "sweep", **released)
    run_cli("predict", "sweep", "new", **released)
    run_cli("export", "sweep", **released)
    assert json.loads((folder / "sweep/sweep.json").read_text())["format"] == 1
    return folder


@pytest.fixture
def copy(made, tmp_path):
    return Path(shutil.copytree(made, tmp_path / "copy"))


def numbers(folder):
    report = json.loads((folder / "sweep/report/report.json").read_text())
    keys = "difference", "ci_low", "ci_high", "p_value", "verdict", "exploratory"
    contrasts = [[contrast[key] for key in keys] for contrast in report["contrasts"]]
    variants = [[variant["metrics"], variant["chosen"]] for variant in report["variants"]]
    return contrasts, variants, report["look"], [(trial["params"], trial["score"]) for trial in report["trials"]]


def test_report_and_sweep_keep_its_numbers_and_train_nothing(made, copy):
    assert "finished" in call_cli("status", copy / "sweep").stdout
    assert "finished" in call_cli("stop", copy / "sweep").stdout
    call_cli("report", copy / "sweep")
    assert numbers(copy) == numbers(made)
    records = {path: path.read_bytes() for path in copy.glob("sweep/records/**/*.*")}
    call_cli("sweep", "spec.yaml", "--out", "sweep", cwd=copy)
    assert numbers(copy) == numbers(made)
    assert {path: path.read_bytes() for path in copy.glob("sweep/records/**/*.*")} == records
    assert (copy / "sweep/predictions.csv").read_text() == (made / "sweep/predictions.csv").read_text()
    assert len(mlflow_runs(copy / "sweep", "run")) == 9


def test_it_takes_another_seed_with_the_settings_that_it_chose(made, copy):
    result = sweep_in_process(copy / "spec.yaml", copy / "sweep", seeds=[1, 2, 3, 4])
    assert (len(result.runs), len(result.trials), result.results["look"]) == (12, 6, 2)
    assert set((made / "sweep/predictions.csv").open()) < set((copy / "sweep/predictions.csv").open())


def test_its_models_and_exports_predict_as_they_did(made, copy):
    import mlflow.pyfunc

    before = pd.read_csv(made / "predicted.csv")
    paths, chances = [made / "new" / Path(*Path(name).parts[-2:]) for name in before.image], before.filter(like="p_")
    assert "cannot tell whether the images are like" in call_cli("predict", "sweep", "new", cwd=copy).stdout
    pd.testing.assert_frame_equal(pd.read_csv(copy / "predicted.csv")[list(before)], before, atol=1e-6)
    model_file = copy / "exported/model.onnx"
    pixels = kneesearch.onnx_input(model_file, paths)
    session = onnxruntime.InferenceSession(model_file)
    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: pixels})[0], chances, atol=1e-4)
    served = mlflow.pyfunc.load_model(str(copy / "exported/mlflow"))
    answers = served.predict(pd.DataFrame({"image": [path.read_bytes() for path in paths]}))
    np.testing.assert_allclose(answers.filter(like="p_"), chances, atol=1e-4)


def test_the_other_commands_open_it(copy):
    call_cli("explain", "sweep", "new/severe/2.png", cwd=copy)
    call_cli("evaluate", "sweep", "new", cwd=copy)
    call_cli("export", "sweep", "--no-onnx", "--out", "again", cwd=copy)
    call_cli("retrain", "sweep", "--variant", "full", "--seed", 1, cwd=copy)
    call_cli("compare", "sweep/predictions.csv", cwd=copy)
    assert json.loads((copy / "evaluation/report/report.json").read_text())["test_images"] == 32


def test_untuned_runs_give_its_predictions(made, tmp_path):
    chosen = {each["name"]: each["chosen"][0] for each in kneesearch.SweepResult(made / "sweep").results["variants"]}
    variants = {"base": {"se": False} | chosen["base"], "full": chosen["full"]}
    report = {"decision_rule": "largest_probability"}
    steps = {section: dict.fromkeys(names, False) for section, names in STEPS_ACROSS_SITES.items()}
    sweep_in_process(changed(SPEC, tune=None, ablation={"variants": variants}, report=report, **steps), tmp_path)
    old, new = (set((out / "predictions.csv").read_text().splitlines()) for out in (made / "sweep", tmp_path))
    assert len(new) == 1 + 2 * 3 * 36
    assert new < old


def test_a_tuner_of_your_own_is_not_recorded_under_its_settings(copy):
    callback = kneesearch.tune.MLflowCallback(copy / "spec.yaml", copy / "sweep")
    with pytest.raises(kneesearch.InputError, match="Name a new folder"):
        callback.setup()
    assert (copy / "sweep/runs.json").exists()

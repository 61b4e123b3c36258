"""A finished sweep of both families, used as docs/using.md shows."""

import base64
import json
import os
import shlex
import shutil
import subprocess
import urllib.request

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import (
    QUIET,
    SMALL_SE,
    SMALL_SWIN,
    call_cli,
    documented_commands,
    knee,
    run_cli,
    sweep_in_process,
    write_images,
    write_spec,
)
from PIL import Image, ImageOps
from sklearn.metrics import accuracy_score
from testbed import BIN, SILENT, free_port, kill_tree, wait_for

import kneesearch
from kneesearch import InputError
from kneesearch.tracking.server import listening
from kneesearch.trained.catalogue import Finished
from kneesearch.trained.exporting import export
from kneesearch.trained.sweep_data import load_sweep_data
from kneesearch.training.jobs import PREDICTIONS

pytestmark = pytest.mark.usefixtures("no_figures")
CLASSES = ["healthy", "moderate", "severe"]
COLUMNS = [f"p_{name}" for name in CLASSES]
SPEC = {
    "data": {"path": "knees", "image_size": 40, "patient_pattern": "(\\w+)-"},
    "model": SMALL_SE,
    "preprocess": {"clahe": True, "joint_crop": True},
    "train": {"epochs": 3, "batch_size": 8, "lr": 5e-3, "flip_averaging": True},
    "ablation": {"variants": {"full": {}, "swin": {"model": SMALL_SWIN}}},
    "seeds": [42, 123],
    "resources": {"slots": 1, "gpus": 0},
}


def knees(split, numbers, site="person"):
    return {f"{split}{CLASSES[n % 5 % 3]}/{site}{n}-L.png": knee(n, n % 5 % 3) for n in numbers}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's folder after the sweep. One test image is a negative, and the other site has two known patients."""
    folder = tmp_path_factory.mktemp("project")
    images = knees("train/", range(60)) | knees("val/", range(60, 75)) | knees("test/", range(75, 95))
    images["test/healthy/person75-L.png"] = ImageOps.invert(knee(75))
    write_images(folder / "knees", images)
    shutil.copytree(folder / "knees/test", folder / "new-images")
    other = {name: image for name, image in knees("", range(100, 140), "other").items() if "severe" not in name}
    other |= {"healthy/copied-L.jpg": ImageOps.mirror(knee(0)), "moderate/copied-R.png": knee(150, 1)}
    write_images(folder / "other-hospital", other | {"healthy/person5-R.png": knee(151)})
    sweep_in_process(write_spec(folder / "mine.yaml", SPEC), folder / "sweeps/mine")
    return folder


@pytest.fixture(scope="module")
def printed(project):
    """What each of the page's commands printed."""
    commands = [line for line in documented_commands("using.md") if "sweeps/mine" in line]
    return {line.split()[1]: call_cli(*shlex.split(line)[1:], cwd=project).stdout for line in commands}


def own_probabilities(project, variant, seeds=(42, 123)):
    """The mean of the runs' probabilities without their own temperatures, and then with that of their mean."""
    table, chances = pd.read_csv(project / "sweeps/mine/predictions.csv"), []
    for seed in seeds:
        rows = table[(table.variant == variant) & (table.seed == seed)]
        raw = rows[COLUMNS].to_numpy() ** kneesearch.load_model(project / "sweeps/mine", variant, seed).rule.temperature
        chances.append(raw / raw.sum(1, keepdims=True))
    rule = kneesearch.load_model(project / "sweeps/mine", variant, None if seeds[1:] else seeds[0]).rule
    return [project / "knees" / name for name in rows.image], rule.calibrate(np.mean(chances, 0))


def test_predict_gives_the_sweeps_own_probabilities(project, printed):
    best = kneesearch.SweepResult(project / "sweeps/mine").best_variant
    assert f"Model: {best}, the mean of 2 runs" in printed["predict"]
    table = pd.read_csv(project / "predicted.csv")
    np.testing.assert_allclose(table[COLUMNS], own_probabilities(project, best)[1], atol=1e-4)
    assert table.image[0] == "healthy/person75-L.png"


def test_a_negative_that_the_sweep_never_saw_is_inverted(project):
    model, image = kneesearch.load_model(project / "sweeps/mine"), np.array(knee(500, 2))
    np.testing.assert_array_equal(*model.probabilities([image, 255 - image]).round(5))


def assert_onnx_gives(path, model, paths, expected):
    session = onnxruntime.InferenceSession(path)
    found, called = session.run(None, {"images": kneesearch.onnx_input(path, paths)})
    np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_array_equal(called, model.decide(found))
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES
    assert b"kneesearch/models" not in path.read_bytes()


def test_the_se_transformers_onnx_file_gives_them_too(project, printed):
    assert_onnx_gives(
        project / "exported/model.onnx",
        kneesearch.load_model(project / "sweeps/mine", "full", 42),
        *own_probabilities(project, "full", [42]),
    )


@pytest.mark.parametrize(("variant", "seed"), [("full", None), ("swin", 123)])
def test_python_mlflow_and_swins_onnx_file_give_them_too(project, tmp_path, variant, seed):
    import mlflow.pyfunc

    paths, expected = own_probabilities(project, variant, [seed] if seed else [42, 123])
    model = kneesearch.load_model(project / "sweeps/mine", variant, seed)
    np.testing.assert_allclose(model.predict(paths)[COLUMNS], expected, atol=1e-4)
    export(model, tmp_path, with_onnx=variant == "swin")
    if variant == "swin":
        assert_onnx_gives(tmp_path / "model.onnx", model, paths, expected)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mlflow.utils.model_utils._add_code_to_system_path", lambda path: None)  # It is imported here.
        loaded = mlflow.pyfunc.load_model(str(tmp_path / "mlflow"))
        answers = loaded.predict(pd.DataFrame({"image": [path.read_bytes() for path in paths]}))
    np.testing.assert_allclose(answers[COLUMNS], expected, atol=1e-4)
    assert list(answers.prediction) == list(model.predict(paths).prediction)
    assert not [path for path in tmp_path.rglob("*.*") if b"person7" in path.read_bytes()]


def test_the_registered_model_is_served(project, printed):
    assert "Registered: models:/knees/1" in printed["export"]
    paths, expected = own_probabilities(project, "full", [42])
    serve = [BIN / "mlflow", "models", "serve", "-m", "models:/knees/1", "--env-manager", "local"]
    settings = {"MLFLOW_TRACKING_URI": f"sqlite:///{project}/sweeps/mine/mlflow.db", "PATH": f"{BIN}:/usr/bin:/bin"}
    server = subprocess.Popen([*serve, "--port", str(port := free_port())], env=os.environ | SILENT | settings)
    try:
        wait_for(lambda: listening(port) or server.poll() is not None, "the model server")
        records = [{"image": base64.b64encode(path.read_bytes()).decode()} for path in paths]
        body, kind = json.dumps({"dataframe_records": records}).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, kind)
        ) as reply:
            np.testing.assert_allclose(pd.DataFrame(json.load(reply)["predictions"])[COLUMNS], expected, atol=1e-4)
    finally:
        kill_tree(server)


def test_explain_writes_an_overlay_for_each_image(project, printed):
    pictures = sorted((project / "explained").rglob("*.jpg"))
    assert (len(pictures), pictures[0].parent.name) == (20, "healthy")
    plain, overlaid = np.hsplit(np.asarray(Image.open(pictures[0])).astype(float), 2)
    assert overlaid.std(2).mean() > 3 > plain.std(2).mean()


def test_evaluate_leaves_out_what_overlaps_and_scores_the_rest(project, printed):
    left_out = pd.read_csv(project / "evaluation/exclusions.csv")
    assert set(left_out.image) == {"healthy/copied-L.jpg", "moderate/copied-R.png", "healthy/person5-R.png"}
    assert "leave out 3 images of training or validation patients" in printed["evaluate"]
    results = json.loads((project / "evaluation/report/report.json").read_text())
    table = pd.read_csv(project / "evaluation/predictions.csv").query("variant == 'swin' and seed == 42")
    model = kneesearch.load_model(project / "sweeps/mine", "swin", 42)
    called = model.predict([project / "other-hospital" / name for name in table.image]).prediction
    assert results["variants"][1]["metrics"]["accuracy"]["by_seed"][0] == accuracy_score(table.label, called)
    assert (results["test_images"], results["test_class_counts"][2], len(results["contrasts"])) == (32, 0, 1)
    assert "sensitivity" in results["variants"][0]["endpoints"][">= moderate"]
    refused = call_cli("evaluate", "sweeps/mine", "knees/train", "--out", "again", cwd=project, status=2)
    assert "every image, or its patient, is in the sweep's training" in refused.stderr


def test_retrain_repeats_a_run_without_ray_and_restores_lost_weights(project, printed, tmp_path):
    assert "differ by at most 0." in printed["retrain"]
    out = shutil.copytree(project / "sweeps/mine", tmp_path / "moved")
    lost = kneesearch.load_model(out, "swin", 123).members[0]
    lost.weights.write_bytes(b"torn")
    with pytest.raises(InputError, match="missing or damaged"):
        kneesearch.load_model(out, "swin", 123).predict(np.array(knee(0)))
    done = run_cli(
        "retrain", out, "--variant", "swin", "--seed", 123, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "differ by at most 0.\nThe sweep had lost" in done.stdout
    assert not [line for line in done.stderr.splitlines() if line.endswith("| ray")]
    paths, expected = own_probabilities(project, "swin", [123])
    np.testing.assert_allclose(kneesearch.load_model(out, "swin", 123).probabilities(paths), expected, atol=1e-4)


@pytest.mark.parametrize(("seed_scores", "restored"), [([0.2, 0.6], True), ([0.4], True), ([0.4, 0.4], False)])
def test_retrain_expects_no_more_agreement_than_two_seeds_have(project, tmp_path, seed_scores, restored):
    """The recorded predictions are changed, as if another device had trained this run."""
    out = shutil.copytree(project / "sweeps/mine", tmp_path / "moved")
    catalogue = json.loads((out / "runs.json").read_text())
    cells = [cell for cell in catalogue["cells"] if cell["variant"] == "full"]
    catalogue["cells"] = [cell | {"validation": score} for cell, score in zip(cells, seed_scores, strict=False)]
    (out / "runs.json").write_text(json.dumps(catalogue))
    (member,) = kneesearch.load_model(out, "full", 42).members
    labels = load_sweep_data(Finished.at(out), None, "--data", QUIET).task(member.settings.preprocess, 0, QUIET)
    perfect = {split: np.eye(3)[labels.labels[getattr(labels, split)]] for split in ("val", "test")}
    np.savez(member.heads / PREDICTIONS, **perfect)
    member.weights.unlink()
    printed = call_cli("retrain", out, "--variant", "full", "--seed", 42).stdout
    assert (member.weights.exists(), "That is normal on a GPU" in printed) == (restored, restored)
    assert ("more than two seeds usually differ" in printed) != restored


def test_a_second_evaluation_of_the_same_images_is_exploratory_only_if_something_changed(project, printed, tmp_path):
    def reasons(data):
        options = "--set", "data.patient_pattern=(\\w+)-", "--out", tmp_path / "evaluation"
        call_cli("evaluate", out, data, *options)
        return json.loads((tmp_path / "evaluation/report/report.json").read_text())["exploratory"]

    out = shutil.copytree(project / "sweeps/mine", tmp_path / "sweep")
    data = shutil.copytree(project / "other-hospital", tmp_path / "data")
    assert reasons(data) == []
    (data / "healthy/other100-L.png").rename(data / "moderate/other100-L.png")
    assert ["scored before" in reason for reason in reasons(data)] == [True]


def test_unusable_images_keep_their_rows_and_no_other_table_is_overwritten(project, tmp_path):
    write_images(tmp_path, {"=a.png": knee(0), "blank.png": Image.new("L", (50, 50))})
    (tmp_path / "cut.png").write_bytes((tmp_path / "=a.png").read_bytes()[:99])
    call_cli("predict", project / "sweeps/mine", tmp_path, "--seed", 42, cwd=tmp_path)
    table = pd.read_csv(tmp_path / "predicted.csv")
    assert (list(table.image), list(table.error.notna())) == (["'=a.png", "blank.png", "cut.png"], [False, True, True])
    refused = call_cli("predict", "sweeps/mine", "knees", "--out", "sweeps/mine/predictions.csv", cwd=project, status=2)
    assert "this command did not write it" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"variant": "swim"}, "Did you mean 'swin'"), ({"seed": 1}, "only with 42, 123"), ({"out": "."}, "no runs.json")],
)
def test_a_model_that_is_not_there_is_named(project, arguments, message):
    with pytest.raises(InputError, match=message):
        kneesearch.load_model(**{"out": project / "sweeps/mine"} | arguments)

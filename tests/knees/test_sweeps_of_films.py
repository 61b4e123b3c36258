"""A sweep on whole films whose height gives the class away, and the use of its models."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import QUIET, call_cli, knee, sweep_in_process, write_images
from phantom_films import LEFTS, SIDE, film, write_sheet
from PIL import Image

import kneesearch
from kneesearch import InputError
from kneesearch.planning.preparing import prepare
from kneesearch.report.kinds import SweepReport
from kneesearch.trained.catalogue import Finished

CLASSES = ["healthy", "severe"]
COLUMNS = [f"p_{name}" for name in CLASSES]
SPEC = {
    "data": {"image_size": 32, "warped_copies": False, "split": [0.3, 0.1, 0.6]},
    "model": {"family": "cnn", "widths": [8, 16]},
    "preprocess": {"mirror_left": True},
    "train": {"epochs": 10, "batch_size": 8, "lr": 1e-2},
    "ablation": {"variants": {"full": {}, "shuffled": {"train.shuffle_labels": True, "train.epochs": 1}}},
    "seeds": [1, 2, 3],
    "resources": {"slots": 1, "gpus": 0},
}


def patient_film(number):
    """Both knees are ill in every second patient, and three in four of those had a taller film."""
    ill = number % 2
    tall = bool(ill) != (number % 8 < 2)
    return film((2 * number, 2 * ill), (2 * number + 1, 2 * ill), height=400 if tall else 270)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    write_images(folder / "films", {f"{CLASSES[n % 2]}/{n}.png": patient_film(n) for n in range(100)})
    ramp = Image.fromarray(np.tile(np.arange(250, dtype=np.uint8), (270, 1)))
    new = {"both.png": film((900, 2), (901, 0)), "none.png": ramp, "one.png": film((902, 0)), "one_L.png": knee(903)}
    write_images(folder / "new", new)
    sweep_in_process(SPEC, folder / "sweep", figures=True, **{"data.path": str(folder / "films")})
    return folder


@pytest.fixture(scope="module")
def report(project):
    return SweepReport.model_validate_json((project / "sweep/report/report.json").read_text())


@pytest.fixture(scope="module")
def model(project):
    return kneesearch.load_model(project / "sweep", "full", 1)


def test_the_shortcut_is_scored_on_the_same_patients_and_compared_with_each_variant(project, report):
    tested = pd.read_csv(project / "sweep/split.csv").query("split == 'test'")
    tall = tested.image.map(lambda name: Image.open(project / "films" / name).height > 300)
    shortcuts = {each.name: each for each in report.controls.shortcuts}
    by_height = shortcuts["image size alone"]
    assert by_height.metrics["accuracy"].mean == pytest.approx((tall == (tested.label == "severe")).mean())
    rows = {each.variant: each for each in report.controls.contrasts if each.reference == by_height.name}
    assert (list(rows), rows["full"].verdict) == (["full", "shuffled"], "helps")
    assert rows["shuffled"].verdict != "helps"
    assert rows["full"].difference == pytest.approx(
        report.variants[0].metrics["macro_f1"].mean - by_height.metrics["macro_f1"].mean
    )
    assert [(each.variant, each.reference) for each in report.contrasts] == [("shuffled", "full")]
    table = pd.read_csv(project / "sweep/report/tables/ablation.csv")
    assert list(table.variant) == ["full", "shuffled", "knee hidden", *shortcuts]


def test_the_report_says_how_much_of_the_score_needs_no_knee(project, report):
    full, _, hidden = (variant.metrics["macro_f1"].mean for variant in report.variants)
    assert 0.6 < hidden < 0.9 < full
    chance = report.controls.by_chance
    share = (hidden - chance["knee hidden"]) / (full - chance["full"])
    text = (project / "sweep/report/report.md").read_text().replace("\\", "")
    assert f"about {share:.0%} of the gain over guessing can be reached without the knee" in text
    for described in ("100 radiographs", "200 knees", "mean of its two knees", "random forest", "black square"):
        assert described in text.partition("## Methods")[2]


def test_the_control_is_never_the_model_to_use_and_can_be_left_out(project, tmp_path):
    catalogue = json.loads((project / "sweep/runs.json").read_text())
    for cell in catalogue["cells"]:
        cell["validation"] += 5 * (cell["variant"] == "knee hidden")
    (tmp_path / "runs.json").write_text(json.dumps(catalogue))
    assert Finished.at(tmp_path).catalogue.best_variant == "full"
    spec = kneesearch.load_spec(SPEC, project / "films", {"ablation.hidden_knee_control": False})
    assert prepare(spec, tmp_path, QUIET).design.names == ["full", "shuffled"]


def test_a_folder_of_the_first_release_keeps_its_whole_films(project, tmp_path):
    spec = kneesearch.load_spec(SPEC | {"preprocess": {}}, project / "films")
    plan = prepare(spec, tmp_path, QUIET, method=1)
    assert (plan.design.names, plan.dataset.audit.films.framing) == (["full", "shuffled"], None)
    assert not plan.dataset.has_films


def test_a_model_repeats_the_sweeps_answer_for_each_film(project, model):
    own = pd.read_csv(project / "sweep/predictions.csv").query("variant == 'full' and seed == 1")
    assert own.image.is_unique
    chances = model.probabilities(project / "films" / name for name in own.image)
    np.testing.assert_allclose(chances, own[COLUMNS], atol=1e-4)
    with pytest.raises(InputError, match=r"image 1 .* no knee was found"):
        model.probabilities([project / "new/both.png", project / "new/none.png"])


def test_predict_answers_for_each_knee_and_never_for_a_picture_without_one(project, tmp_path):
    call_cli("predict", project / "sweep", project / "new", cwd=tmp_path)
    table = pd.read_csv(tmp_path / "predicted.csv", keep_default_na=False)
    assert table[["image", "side", "prediction"]].to_numpy().tolist() == [
        ["both.png", "right", "severe"],
        ["both.png", "left", "healthy"],
        ["none.png", "", ""],
        ["one.png", "", ""],
        ["one_L.png", "left", "healthy"],
    ]
    assert list(table.x[:2].astype(int)) == pytest.approx([left + SIDE / 2 for left in LEFTS.values()], abs=12)
    assert (table.error[2], table.p_severe[2]) == ("no knee was found", "")
    assert "side of this knee is not known" in table.error[3]

    given = write_sheet(tmp_path / "knees.csv", [{"image": "one.png", "side": "right", "x": 94, "y": 134, "size": 80}])
    call_cli("predict", project / "sweep", project / "new", "--knees", given, cwd=tmp_path)
    assert pd.read_csv(tmp_path / "predicted.csv").loc[3, ["x", "prediction"]].tolist() == [94, "healthy"]


def test_both_exports_crop_and_answer_in_the_same_way(project, model, tmp_path):
    import mlflow.pyfunc

    call_cli("export", project / "sweep", "--variant", "full", "--seed", 1, "--out", tmp_path)
    paths, sides = sorted((project / "new").iterdir()), ["", "", "right", "left"]
    expected = model.predict(paths, sides)
    assert list(expected.image_number) == [0, 0, 1, 2, 3]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mlflow.utils.model_utils._add_code_to_system_path", lambda path: None)  # It is imported here.
        served = mlflow.pyfunc.load_model(str(tmp_path / "mlflow"))
    contents = pd.DataFrame({"image": [path.read_bytes() for path in paths], "side": sides})
    pd.testing.assert_frame_equal(served.predict(contents), expected)
    assert (tmp_path / "mlflow/code/kneesearch/data/knees/detector.onnx").is_file()
    images = kneesearch.onnx_input(tmp_path / "model.onnx", [paths[0], *paths[2:]], ["", *sides[2:]])
    chances, called = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"images": images})
    np.testing.assert_allclose(chances, expected[COLUMNS].dropna(), atol=1e-4)
    assert [CLASSES[index] for index in called] == list(expected.prediction[expected.error == ""])


def test_grad_cam_is_drawn_on_each_crop_or_on_the_whole_film(project, tmp_path):
    for options in ([], ["--whole-film"]):
        call_cli("explain", project / "sweep", "both.png", "none.png", "--out", tmp_path, *options, cwd=project / "new")
    whole = "both.png.right.severe.left.healthy.film.jpg"
    assert {path.name for path in tmp_path.iterdir()} == {
        "both.png.right.severe.jpg",
        "both.png.left.healthy.jpg",
        whole,
    }
    overlay = np.hsplit(np.asarray(Image.open(tmp_path / whole)).astype(float), 2)[1]
    colour = overlay.std(2)
    assert colour.shape == (270, 380)
    assert min(colour[70:200, left : left + SIDE].max() for left in LEFTS.values()) > 30 > colour[:50].max()


def test_evaluate_scores_each_knee_of_another_sites_films(project, model, tmp_path):
    images = {f"{n}.png": film((2 * n, 2), (2 * n + 1, 0)) for n in range(300, 312)}
    other = write_images(tmp_path / "other", images)
    rows = [
        {"file": name, "side": side, "label": label}
        for name in images
        for side, label in (("R", "severe"), ("L", "healthy"))
    ]
    write_sheet(other / "sheet.csv", rows)
    printed = call_cli("evaluate", project / "sweep", other, "--set", "data.warped_copies=false", cwd=tmp_path).stdout
    table = pd.read_csv(tmp_path / "evaluation/predictions.csv").query("variant == 'full' and seed == 1")
    assert list(table.image[:2]) == ["300.png#left", "300.png#right"]
    expected = model.predict([other / name for name in images]).sort_values(["image_number", "side"])
    np.testing.assert_allclose(table[COLUMNS], expected[COLUMNS], atol=1e-4)
    assert "With the knee hidden" in printed


def test_retrain_finds_the_same_crops(project):
    assert "differ by at most 0." in call_cli("retrain", project / "sweep", "--variant", "full", "--seed", 1).stdout

"""The warning for images that are unlike a model's training images."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL_SE, call_cli, knee, sweep_in_process, write_images
from PIL import Image

import kneesearch
from kneesearch.stats.unlike_sets import is_unlike_set
from kneesearch.trained.model import Model

pytestmark = pytest.mark.usefixtures("no_figures")
CLASSES = ["healthy", "moderate", "severe"]
SPEC = {
    "data": {"path": "phantoms:150", "image_size": 48, "find_knees": False},
    "model": SMALL_SE,
    "train": {"epochs": 1},
    "ablation": {"components": []},
    "seeds": [1, 2],
    "resources": {"slots": 1, "gpus": 0},
}


def usual(numbers):
    return {f"{CLASSES[n % 3]}/{n}.png": knee(n, n % 3) for n in numbers}


def turned(numbers):
    return {name: image.rotate(90) for name, image in usual(numbers).items()}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    sweep_in_process(SPEC, out := tmp_path_factory.mktemp("unlike") / "sweep")
    return out


def predict(sweep, folder, images):
    write_images(folder / "new", images)
    printed = " ".join(call_cli("predict", sweep, "new", cwd=folder).stdout.split())
    return printed, pd.read_csv(folder / "predicted.csv", keep_default_na=False).set_index("image")


def test_few_images_of_the_training_source_get_the_warning(sweep):
    table = kneesearch.load_model(sweep).predict([np.array(image) for image in usual(range(400)).values()])
    assert (table.warning != "").mean() <= 0.02


def test_an_odd_image_gets_no_bare_grade_and_is_shown(sweep, tmp_path):
    printed, table = predict(sweep, tmp_path, usual(range(10)) | turned([12]))
    assert list(table.index[table.prediction == ""]) == list(table.index[table.warning != ""]) == ["healthy/12.png"]
    assert table.doubtful_prediction.isin(CLASSES).equals(table.prediction == "")
    assert "1 of 11 knees is unlike the training images. Such a knee" in printed
    assert Image.open(tmp_path / "predicted.side-by-side.png").width > 1000

    printed, table = predict(sweep, tmp_path, usual([12]))
    assert ("unlike" in printed, set(table.warning)) == (False, {""})
    assert not (tmp_path / "predicted.side-by-side.png").exists()


def test_in_an_odd_set_no_row_has_a_bare_grade(sweep, tmp_path):
    printed, table = predict(sweep, tmp_path, usual(range(3)) | turned(range(3, 12)))
    assert (set(table.prediction), sorted(table.warning.value_counts())) == ({""}, [3, 9])
    assert "no knee of this set gets a prediction" in printed


def test_explain_marks_an_odd_image_and_every_image_of_an_odd_set(sweep, tmp_path):
    write_images(tmp_path / "new", usual(range(3)) | turned(range(3, 12)))
    call_cli("explain", sweep, "new/healthy/0.png", "new/healthy/3.png", cwd=tmp_path)
    assert [path.name[0] for path in tmp_path.glob("explained/**/*.unlike-training.jpg")] == ["3"]
    printed = call_cli("explain", sweep, "new", "--out", "all", cwd=tmp_path).stdout
    assert "is in the name of 12 pictures" in " ".join(printed.split())
    assert [path.suffixes[-2] for path in tmp_path.glob("all/**/*.jpg")] == [".unlike-training"] * 12


def test_a_picture_of_the_users_is_not_replaced(sweep, tmp_path):
    write_images(tmp_path, {"predicted.side-by-side.png": knee(1), "new/a.png": knee(2)})
    assert "did not write it" in " ".join(call_cli("predict", sweep, "new", cwd=tmp_path, status=2).stderr.split())


def test_evaluate_warns_of_the_set_and_still_scores_it(sweep, tmp_path):
    write_images(tmp_path / "other", turned(range(18)) | usual(range(18, 24)))
    printed = call_cli("evaluate", sweep, "other", cwd=tmp_path).stdout
    assert "As a set, these images are unlike the training images" in " ".join(printed.split())
    report = json.loads((tmp_path / "evaluation/report/report.json").read_text())
    assert (report["unlike_training"], report["test_images"]) == ({"full": 18}, 24)
    assert "New images that are unlike" in (tmp_path / "evaluation/report/report.html").read_text()
    call_cli("compare", tmp_path / "evaluation/predictions.csv")


def test_an_exported_model_warns_but_holds_no_image(sweep, tmp_path):
    kneesearch.load_model(sweep).save(tmp_path)
    exported = Model.saved_in(tmp_path)
    assert [len(member.likeness.examples) for member in exported.members] == [0, 0]
    assert list(exported.predict([np.array(knee(1)), np.array(knee(1).rotate(90))]).warning != "") == [False, True]


@pytest.mark.parametrize(
    ("unlike", "images", "expected"), [(0, 0, False), (1, 1, False), (2, 2, True), (20, 1000, False), (80, 1000, True)]
)
def test_a_set_is_unlike_only_beyond_chance(unlike, images, expected):
    assert is_unlike_set(unlike, images) == expected

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, browser_page, knee, run_cli, write_dicom, write_images
from PIL import Image, ImageOps
from planted_copies import PLAIN, WARPED

from kneesearch import InputError
from kneesearch.data.audit import audit
from kneesearch.data.dataset import load_dataset
from kneesearch.spec.data import Data
from kneesearch.spec.settings import Preprocess


def findings(root, **data):
    return audit(Data(path=str(root), **data), QUIET).findings


def plant(root, originals):
    """One copy of each kind. Returns the groups that the audit should find."""
    rng, groups = np.random.default_rng(0), []
    write_images(root, {f"{i % 2}/{i}.png": image for i, image in enumerate(originals)})
    for i, (name, edit) in enumerate([*PLAIN.items(), *WARPED.items()]):
        write_images(root, {f"{i % 2}/{name}.png": edit(originals[i], rng)})
        groups.append([f"{i % 2}/{i}.png", f"{i % 2}/{name}.png"])
    return sorted(groups)


def test_copies_of_phantoms_are_found_and_nothing_else(tmp_path):
    expected = plant(tmp_path, [knee(number).resize((224, 224)) for number in range(40)])
    found = findings(tmp_path)
    assert found["duplicate_groups"] == expected
    assert (found["negatives"], found["patients"], found["images"]) == (["1/inverted.png"], 40, 48)


def test_copies_of_real_knees_are_found_and_nothing_else(tmp_path, real_data):
    expected = plant(tmp_path, [Image.open(path) for path in sorted((real_data / "kl/val/0").iterdir())[:150]])
    assert findings(tmp_path)["duplicate_groups"] == expected


def test_one_radiograph_that_the_kl_set_files_under_two_patients(real_data, tmp_path):
    twins = {"train/1/9272247L.jpg", "val/1/9434114L.jpg", "train/2/9272247R.jpg", "val/1/9434114R.jpg"}
    others = [path.relative_to(real_data / "kl").as_posix() for path in sorted((real_data / "kl/val/1").iterdir())[:20]]
    write_images(tmp_path, {name: Image.open(real_data / "kl" / name) for name in [*twins, *others]})
    assert {image for group in findings(tmp_path)["leaks"] for image in group} == twins


def test_the_kl_set(real_data):
    found = findings(real_data / "kl", warped_copies=False)
    assert (found["images"], found["patients"], found["duplicate_groups"], found["leaks"]) == (
        8260,
        4130,
        [],
        [],
    )
    negatives = set(pd.read_csv(real_data / "kl_negatives.csv").path)
    assert len(negatives & set(found["negatives"])) >= 100
    assert len(set(found["negatives"]) - negatives) <= 10


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    splits = ["train"] * 100 + ["val"] * 10 + ["test"] * 10
    images = {f"{split}/{i % 2}/{9000000 + i}L.png": knee(i) for i, split in enumerate(splits)}
    images |= {
        "train/0/twin.png": knee(0),
        "train/0/other label.png": knee(1),
        "train/0/from test.png": ImageOps.mirror(knee(110)),
        "train/0/<b>disputed.png": knee(111),
        "train/0/9000112R.png": knee(200),
        "train/0/9000100R.png": knee(201),
        "train/0/blank.png": Image.new("L", (128, 128), 7),
        "train/0/negative.png": ImageOps.invert(knee(202)),
        "test/0/twin.png": knee(114),
    }
    root = write_images(tmp_path_factory.mktemp("leaky"), images)
    (root / "train/1/broken.png").write_bytes(b"nothing")
    return root


def test_a_given_test_set_stays_whole_and_its_leaks_leave_training(leaky):
    before = {path: path.read_bytes() for path in leaky.rglob("*.png")}
    dataset = load_dataset(Data(path=str(leaky)), QUIET)
    found = dataset.audit.findings
    assert {item["image"]: item["reason"] for item in found["exclusions"]} == {
        "train/0/twin.png": "exact copy",
        "train/0/other label.png": "copies have different labels",
        "train/1/9000001L.png": "copies have different labels",
        "train/0/from test.png": "copy of a test image",
        "train/0/<b>disputed.png": "copies have different labels",
        "train/0/9000112R.png": "patient is in the test set",
        "train/0/9000100R.png": "patient or copy is in val",
        "train/0/blank.png": "blank",
        "train/1/broken.png": "unreadable",
    }
    assert found["disputed_test_labels"] == ["test/1/9000111L.png"]
    assert len(found["leaks"]) == 4
    assert (dataset.table.split == "test").sum() == 11
    assert dataset.table.groupby("group").split.nunique().max() == 1
    assert {path: path.read_bytes() for path in leaky.rglob("*.png")} == before


def test_negatives_are_inverted_unless_switched_off(leaky):
    dataset = load_dataset(Data(path=str(leaky), image_size=128), QUIET)
    row = list(dataset.table.image).index("train/0/negative.png")
    as_decoded = {"standard_tone": False, "standard_sharpness": False}
    on, off = (
        np.load(dataset.decoded(Preprocess(invert_negatives=invert, **as_decoded), QUIET))[row]
        for invert in (True, False)
    )
    np.testing.assert_array_equal(on, knee(202))
    np.testing.assert_array_equal(off, 255 - on)


def test_the_command_its_json_and_its_page(leaky, tmp_path):
    found = json.loads(run_cli("audit", leaky, "--json").stdout)
    assert (found["images"], found["classes"], found["unreadable"]) == (
        130,
        ["0", "1"],
        ["train/1/broken.png"],
    )
    assert len(found["label_conflicts"]) == 2
    assert all(group in found["duplicate_groups"] for group in found["label_conflicts"])
    assert "left out: exact copy" in run_cli("audit", leaky, "--html", tmp_path / "a.html").stdout
    run_cli("audit", leaky, "--html", tmp_path / "plain.html", "--no-pictures")
    assert "data:image" not in (tmp_path / "plain.html").read_text()
    with browser_page() as page:
        page.goto((tmp_path / "a.html").as_uri())
        assert "<b>disputed.png" in page.inner_text("body")
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") > 10


def test_too_many_unreadable_files_stop_a_sweep(leaky, tmp_path):
    shutil.copytree(leaky, tmp_path / "data")
    (tmp_path / "data/train/1/empty.jpg").touch()
    with pytest.raises(InputError, match="2 of 131 images are unreadable"):
        load_dataset(Data(path=str(tmp_path / "data")), QUIET)


def test_patients_from_dicom_headers_or_a_pattern(tmp_path):
    for i in range(6):
        write_dicom(tmp_path / f"{i % 2}/visit{i // 3}_{i}", np.array(knee(i)), PatientID=f"P{i // 2}")
    assert findings(tmp_path)["patients"] == 3
    assert findings(tmp_path, patient_pattern=r"visit(\d)")["patients"] == 2
    with pytest.raises(InputError, match="finds no patient in 0/visit0_0"):
        findings(tmp_path, patient_pattern="visit(1)")


def test_a_class_that_its_size_gives_away_is_a_shortcut(tmp_path):
    write_images(tmp_path, {f"{i % 2}/{i}.png": knee(i).resize((128 + 30 * (i % 2), 128)) for i in range(40)})
    assert "image size" in {shortcut["feature"] for shortcut in findings(tmp_path)["shortcuts"]}
    assert findings("phantoms:90")["shortcuts"] == []

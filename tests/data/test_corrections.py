"""Overruling the audit, and what the audit's page and the first lines of a sweep say."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, call_cli, knee, write_images
from PIL import Image, ImageOps

from kneesearch import InputError, load_spec
from kneesearch.data.audit import audit
from kneesearch.planning.preparing import prepare
from kneesearch.progress import Progress
from kneesearch.report.audit_summary import announce_dataset, audit_table, audit_warnings
from kneesearch.spec.data import Data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    images = {f"{n % 2}/{n}.png": knee(n) for n in range(24)}
    images |= {"1/turned.png": knee(0).rotate(8, Image.Resampling.BICUBIC), "0/mirrored.png": ImageOps.mirror(knee(2))}
    images |= {"0/dark.png": ImageOps.invert(knee(40)), "0/blank.png": Image.new("L", (64, 64))}
    return write_images(tmp_path_factory.mktemp("knees"), images)


def corrected(folder, path, text):
    path.write_text(text)
    return audit(Data(path=str(folder), corrections=str(path)), QUIET)


def test_the_findings_file_changes_nothing_until_it_is_edited(folder, tmp_path):
    before = audit(Data(path=str(folder)), QUIET).findings
    path = tmp_path / "findings.csv"
    assert "Leave out --quick" in call_cli("audit", folder, "--quick", "--findings", path, status=2).stderr
    call_cli("audit", folder, "--findings", path)
    assert audit(Data(path=str(folder), corrections=str(path)), QUIET).findings == before
    assert list(pd.read_csv(path).image[:4]) == ["0/0.png", "1/turned.png", "0/2.png", "0/mirrored.png"]
    assert "may hold your corrections" in call_cli("audit", folder, "--findings", path, status=2).stderr


def test_every_kind_of_finding_can_be_overruled(folder, tmp_path):
    rows = ["Image;Copies;Inverted;Use;Patient", "1\\turned.png;No", "0/dark.png;;no", "1/3.png;;YES"]
    rows += ["0/4.png;a", "0/6.png;A", "0/blank.png;;;yes", "1/5.png;;;no", "1/7.png;;;;Ann", "1/9.png;;;;Ann"]
    found = corrected(folder, tmp_path / "c.csv", "\n".join(rows))
    assert found.findings["duplicate_groups"] == [["0/2.png", "0/mirrored.png"], ["0/4.png", "0/6.png"]]
    assert found.findings["exclusions"] == [{"image": "1/5.png", "reason": "by the corrections file"}]
    assert found.findings["negatives"] == ["1/3.png"]
    assert found.table.set_index("image").group[["1/7.png", "1/9.png"]].nunique() == 1
    assert [found.polarity.is_negative(image) for image in (np.array(knee(3)), 255 - np.array(knee(40)))] == [
        True,
        False,
    ]


@pytest.mark.parametrize("text", ["image,label\n1/turned.png,0", "image,use\n1/turned.png,no"])
def test_settling_a_conflict_brings_the_other_copy_back(folder, tmp_path, text):
    assert "0/0.png" in set(corrected(folder, tmp_path / "c.csv", text).kept.image)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,use\n0/0.png,perhaps", "line 2: use must be yes, no or empty"),
        ("image,use\n0/gone.png,no", "line 2: '0/gone.png' is not in the data"),
        ("image,use\n0/0.png,no\n0/0.png,yes", "line 3: 0/0.png is listed twice"),
        ("image,copies\n0/0.png,yes", "a name that all copies"),
    ],
)
def test_unclear_corrections_name_their_line(folder, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        corrected(folder, tmp_path / "c.csv", text)


def test_init_and_the_sweep_begin_with_the_same_large_loss(folder, tmp_path):
    first = call_cli("init", folder, "--out", tmp_path / "spec.yaml").stdout.splitlines()
    assert first[0].startswith("The audit leaves out 3 of the 28 images, which is 11%")
    assert first[1].startswith("Data: 25 images of 24 patients")
    progress = Progress()
    with progress.console.capture() as captured:
        announce_dataset(prepare(load_spec(tmp_path / "spec.yaml"), tmp_path / "out", progress).dataset, progress)
    assert re.sub(r" \(\d+ (train|fold).*?\)", "", captured.get()).splitlines()[:2] == first[:2]
    assert "moved into it from the training set" in captured.get()


def test_init_keeps_the_corrections_for_a_spec_in_another_folder(folder, tmp_path):
    (tmp_path / "c.csv").write_text("image,use\n0/4.png,no")
    call_cli("init", folder, "--out", "study/spec.yaml", "--set", "data.corrections=c.csv", cwd=tmp_path)
    assert load_spec(tmp_path / "study/spec.yaml").data.corrections == str(tmp_path / "c.csv")


def test_a_summary_of_the_first_release_is_still_worded(folder):
    summary = audit(Data(path=str(folder)), QUIET).summary()
    old = {key: value for key, value in summary.items() if key != "kept_patients"}
    assert (audit_warnings(old), audit_table(old)) == (audit_warnings(summary), audit_table(summary))


def test_the_page_says_what_was_done_and_what_was_skipped(folder, tmp_path):
    call_cli("audit", folder, "--quick", "--html", page := tmp_path / "a.html")
    for text in ("Both are kept in one split", "kept, and inverted back", "left out: blank", "copies was skipped"):
        assert text in page.read_text()


def test_the_page_names_a_leaks_patient_and_shows_its_cause_in_a_large_group(tmp_path):
    images = {f"train/{n % 2}/patient7_{n:02}.png": knee(n) for n in range(14)}
    images |= {
        "train/0/patient7_99.png": knee(20),
        "test/0/patient8_1.png": knee(20),
        "test/1/patient9_1.png": knee(21),
    }
    call_cli("audit", write_images(tmp_path / "data", images), "--html", page := tmp_path / "a.html")
    leaks = page.read_text().split("<h2>")[1]
    assert "Patients patient7, patient8, who share a radiograph" in leaks
    pictured = re.findall(r"<img[^>]*>\s*<figcaption>([^<]*)", leaks)
    assert {"train/0/patient7_99.png", "test/0/patient8_1.png"} <= set(pictured)

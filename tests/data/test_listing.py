import shutil
import zipfile

import boto3
import openpyxl
import pandas as pd
import pytest
from helpers import knee, write_images
from hypothesis import given
from hypothesis import strategies as st
from moto.server import ThreadedMotoServer
from testbed import free_port

from kneesearch import InputError
from kneesearch.data import sources
from kneesearch.data.listing import list_images
from kneesearch.spec.data import Data
from kneesearch.stats.severity import by_severity
from kneesearch.storage.tables import read_table, write_csv


def listing(path, subgroups=(), **data):
    return list_images(Data(path=str(path), **data), list(subgroups))


def rows(found, *columns):
    return found.table[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize(
    "order",
    [
        ["0", "1", "2", "10"],
        ["0Normal", "1Doubtful", "2Mild", "3Moderate", "4Severe"],
        ["Healthy", "Doubtful", "Minimal", "Moderate", "Severe"],
        ["Normal", "osteopenia", "OSTEOPOROSIS"],
    ],
)
def test_classes_come_in_order_of_severity(order):
    assert by_severity(sorted(order, reverse=True)) == order
    assert by_severity(["cat", "dog"]) is None


def test_a_download_with_wrappers_junk_and_auto_test(tmp_path):
    folders = ["Train/0", "Train/1", "VALID/0", "test/1", "auto_test/0"]
    write_images(tmp_path, [f"archive/Knee data v2/{folder}/{i}.png" for i, folder in enumerate(folders)])
    write_images(tmp_path, ["__MACOSX/archive/Train/0/0.png", "archive/preview.png"])
    for junk in (".DS_Store", "Thumbs.db", "._0.png", "notes.docx", "README"):
        (tmp_path / "archive/Knee data v2/Train/0" / junk).write_text("x")
    found = listing(tmp_path)
    assert rows(found, "label", "split") == [["0", "train"], ["1", "train"], ["0", "val"], ["1", "test"]]
    assert sorted(found.skipped.values()) == ["in auto_test", "outside the given splits"]


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{i}.png",
        "test/all/{label}/{i}.png",
        "{label}/p{i}/x.png",
        "site{site}/{label}/{i}.png",
        "{label}/{split}/{i}.png",
        "{label}/view{site}/{i}.png",
    ],
)
def test_the_class_is_found_at_any_depth(tmp_path, pattern):
    labels = ["Normal", "Osteopenia"] * 4
    names = [
        pattern.format(label=label, i=i, site=i // 4, split=["train", "val"][i // 4]) for i, label in enumerate(labels)
    ]
    found = listing(write_images(tmp_path, names))
    assert dict(rows(found, "image", "label")) == dict(zip(names, labels, strict=True))


def test_two_levels_that_could_be_classes_are_not_guessed(tmp_path):
    write_images(tmp_path, [f"{a}/{b}/x.png" for a in ("cat", "dog") for b in ("front", "side")])
    with pytest.raises(InputError, match=r"data\.classes"):
        listing(tmp_path)
    assert listing(tmp_path, classes=["side", "front"]).classes == ["side", "front"]


def test_the_spec_merges_classes_and_accounts_for_every_label(tmp_path):
    write_images(tmp_path, [f"{grade}/x.png" for grade in range(4)])
    assert list(listing(tmp_path, classes={"no": [0, 1], "yes": [2, 3]}).table.label) == [
        "no",
        "no",
        "yes",
        "yes",
    ]
    with pytest.raises(InputError, match="the labels 3 are in no class"):
        listing(tmp_path, classes=[0, 1, 2])


def test_the_osteoporosis_sets_own_names(tmp_path, real_data):
    names = pd.read_csv(real_data / "osteoporosis_filenames.csv")
    for name in names.path:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = listing(tmp_path)
    assert found.classes == ["Normal", "Osteopenia", "Osteoporosis"]
    assert dict(rows(found, "image", "label")) == dict(names.to_numpy())


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path, ["scans/007.png", "scans/b.JPG", "scans/é.png"])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("image,patient,label\nscans/007.png,007,0\nscans/b.JPG,007,2\nscans/é.png,12,2\n", "utf-8"),
        (
            "Knee study, 2024\n\nFile Name;Patient Id;Diagnosis;BMI: \n"
            "007.png;007;0,0;22,5\n;;;\nb.jpg;007;2,0;\né.png;12; 2\n",
            "utf-8-sig",
        ),
        (
            "path\tPATIENT_ID\tKL\r\n"
            "C:\\My data\\scans\\007.png\t007\t0.0\r\nscans\\b.JPG\t007\t2.0\r\n.\\scans\\é.png\t12\t2\r\n",
            "utf-16",
        ),
        ("ID,Subject,Grade,\n7,007,0,\nb,007,2,\né,12,2,\nlost,13,0,\nb,007,2,\n", "cp1252"),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_manifests_as_people_save_them(images, text, encoding, suffix):
    path = images / f"labels{suffix}"
    if suffix == ".csv":
        path.write_bytes(text.encode(encoding))
    else:
        separator = max(";\t,", key=text.count)
        book = openpyxl.Workbook()
        for line in text.splitlines():
            book.active.append([int(cell) if cell in ("7", "12") else cell for cell in line.split(separator)])
        book.save(path)
    expected = [["scans/007.png", "007", "0"], ["scans/b.JPG", "007", "2"], ["scans/é.png", "12", "2"]]
    for source in (path, images):
        found = listing(source)
        assert rows(found, "image", "patient", "label") == expected
        assert found.skipped == ({"lost": "file is missing"} if "lost" in text else {})


def test_patient_ids_may_be_the_stems_and_labels_of_mixed_case(images):
    (images / "m.csv").write_text(
        "Patient Id,Diagnosis,BMI: \n007,Normal,20\nB,osteopenia,31\ne\u0301,normal.,25\n", "utf-8"
    )
    found = listing(images / "m.csv", ["bmi"])
    assert rows(found, "label", "subgroup:bmi") == [["Normal", "20"], ["osteopenia", "31"], ["Normal", "25"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,grade,diagnosis\nb,0,x\n007,1,y", "grade and diagnosis could each be the label"),
        ("picture,outcome\nb,0", "data.columns"),
        ("image,label\nb,0\n007,1\nb,1", "lines 2, 4"),
        ("image,label\nb,0\nx,1\ny,1", "most images"),
        ("image,label,split\nb,0,train\n007,1,later", "line 3: the split 'later'"),
        ("image,label\nb,0\n007,1,5", "line 3: more cells"),
        ("image,label\nb,0\n007,1,5,6,7", "more cells|not readable"),
        ("image,label\nb,0,5,6,7\n007,1", "more cells|not readable"),
    ],
)
def test_ambiguous_sheets_name_the_cause(images, text, message):
    (images / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        listing(images / "m.csv")


def test_the_spec_names_columns_and_a_stem_must_be_unique(images):
    (images / "m.csv").write_text("picture,grade,diagnosis\nb,0,x\n007,1,y")
    columns = {"image": "Picture", "label": "diagnosis"}
    assert listing(images / "m.csv", columns=columns).classes == ["x", "y"]
    write_images(images, ["more/b.png"])
    with pytest.raises(InputError, match=r"line 2: 'b' could be more/b\.png, scans/b\.JPG"):
        listing(images / "m.csv", columns=columns)


@given(st.lists(st.text("ab=+-@'\",;é1.", min_size=1, max_size=6), min_size=1, max_size=5))
def test_written_tables_read_back_and_hold_no_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_csv(pd.DataFrame({"name": cells, "other": "x"}), path)
    assert list(read_table(path, lambda row: "name" in row, "name").name) == cells
    for cell in pd.read_csv(path, dtype=str, na_filter=False).name:
        assert cell[0] not in "=+-@" or float(cell) is not None


def test_a_zip_reads_like_its_folder(tmp_path):
    folder = write_images(tmp_path / "data", ["set/0/a.png", "set/1/b.png"])
    zipped = listing(shutil.make_archive(tmp_path / "data", "zip", folder))
    pd.testing.assert_frame_equal(zipped.table, listing(folder).table)


@pytest.mark.parametrize("name", ["../out.png", "/out.png", "a\\..\\..\\out.png", "C:\\out.png"])
def test_a_zip_cannot_write_outside_its_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(name, b"x")
    with pytest.raises(InputError, match="points outside"):
        listing(tmp_path / "bad.zip")


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_FILES", "limit of 2 files"), ("MAX_UNPACKED_BYTES", "unpacks to")]
)
def test_limits_refuse_before_unpacking(tmp_path, monkeypatch, limit, message):
    folder = write_images(tmp_path / "data", ["0/a.png", "0/b.png", "1/c.png"])
    monkeypatch.setattr(sources, limit, 2)
    with pytest.raises(InputError, match=message):
        listing(shutil.make_archive(tmp_path / "data", "zip", folder))


def test_an_s3_prefix_reads_like_a_folder(tmp_path, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    try:
        for name, value in {
            "ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "ACCESS_KEY_ID": "x",
            "SECRET_ACCESS_KEY": "x",
            "DEFAULT_REGION": "us-east-1",
        }.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        client = boto3.client("s3")
        client.create_bucket(Bucket="knees")
        knee(0).save(tmp_path / "a.png")
        for key in ("study/0/a.png", "study/1/b.png", "study-old/2/c.png"):
            client.upload_file(str(tmp_path / "a.png"), "knees", key)
        client.put_object(Bucket="knees", Key="study/m.csv", Body=b"image,label\na,mild\nb,severe")
        assert rows(listing("s3://knees/study"), "image", "label") == [["0/a.png", "0"], ["1/b.png", "1"]]
        assert listing("s3://knees/study/m.csv").classes == ["mild", "severe"]
        with pytest.raises(InputError, match="NoSuchBucket"):
            listing("s3://absent/study")
    finally:
        server.stop()

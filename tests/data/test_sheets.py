"""Sheets as studies keep them. Listing decodes nothing, so most images are empty files."""

import pytest
from helpers import QUIET, write_images

from kneesearch import InputError
from kneesearch.data.audit import audit
from kneesearch.data.listing import list_images
from kneesearch.spec.data import Data
from kneesearch.spec.loading import load_data, parse_overrides
from kneesearch.stats.severity import match_scale

KNEES = [(n, side, (n + (side == "L") * (n % 2)) % 3) for n in range(1, 13) for side in "LR"]
FILES = [f"{grade}/x{(n * 7919 + ord(side) * 104729) % 99991}.png" for n, side, grade in KNEES]
ROWS = [(file, grade, f"K{n:03}") for file, (n, _, grade) in zip(FILES, KNEES, strict=True)]
TRUTH = {file: (str(grade), patient) for file, grade, patient in ROWS}


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def write(path, header, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(separator.join(map(str, row)) for row in [header.split(","), *rows]))


def read(root, *columns, **data):
    table = list_images(Data(path=str(root), **data), []).table.set_index("image")
    return {image: tuple(row) for image, row in table[list(columns or ("label", "patient"))].iterrows()}


@pytest.fixture
def folder(tmp_path):
    return touch(tmp_path, FILES)


@pytest.mark.parametrize(
    "header", ["patient_id", "ID", "Study ID", "Subject No.", "Pat-Nr", "Hospital number", "Kennung"]
)
def test_a_patient_column_under_any_header_beside_other_sheets(folder, header):
    write(folder / "labels.csv", f"file,grade,{header}", ROWS)
    write(folder / "codebook.csv", "column,meaning", [("grade", "KL"), ("ID", "the patient")])
    write(folder / "ages.csv", "patient,age", [(patient, 60) for *_, patient in ROWS[::2]])
    (folder / "README.txt").write_text('Knees, graded\nby two readers, in 2020, and "checked.\n')
    assert read(folder) == TRUTH


@pytest.mark.parametrize(("name", "header"), [("who.csv", "file,patient"), ("docs/wer.txt", "Datei,Proband")])
def test_a_sheet_without_labels_still_gives_its_patients(folder, name, header):
    write(folder / name, header, [(file, patient) for file, _, patient in ROWS], "\t")
    assert read(folder) == TRUTH


def test_sheets_add_to_each_other_but_must_not_disagree(tmp_path):
    touch(tmp_path, [file[2:] for file in FILES])
    write(tmp_path / "a.csv", "file,grade", [(file[2:], grade) for file, grade, _ in ROWS])
    write(tmp_path / "b.csv", "file,patient", [(file[2:], patient) for file, _, patient in ROWS])
    expected = {file[2:]: row for file, row in TRUTH.items()}
    assert read(tmp_path) == expected
    write(tmp_path / "c.csv", "file,grade", [(file[2:], 2 - grade) for file, grade, _ in ROWS])
    with pytest.raises(InputError, match=r"a\.csv, line \d+, and .*c\.csv, line \d+.*data\.sheets"):
        read(tmp_path)
    assert read(tmp_path, sheets=["a.csv", "b.csv"]) == expected


def test_row_numbers_and_readers_are_no_patients(folder):
    write(folder / "m.csv", "ID,file,grade,reader_id,age", [(i, *r[:2], i % 4, 50 + i % 9) for i, r in enumerate(ROWS)])
    assert {patient for _, patient in read(folder).values()} == {""}


@pytest.mark.parametrize(
    ("header", "row"),
    [("Bild,Kennung", "{stem},{n}"), ("file,knee_id", "{stem}.png,{n}{side}"), ("stem,patient", "{stem},{n}")],
)
def test_ids_are_known_by_their_cells(folder, header, row):
    rows = [[row.format(stem=file[2:-4], n=n, side=side)] for file, (n, side, _) in zip(FILES, KNEES, strict=True)]
    write(folder / "m.csv", header, rows)
    assert read(folder, "patient") == {file: (str(n),) for file, (n, *_) in zip(FILES, KNEES, strict=True)}


def test_class_folders_are_not_the_patients_1_and_2(folder):
    write(folder / "ages.csv", "patient,age", [(n, 60) for n in range(1, 13)])
    found = list_images(Data(path=str(folder)), [])
    assert set(found.table.patient) == {""}
    assert "ages.csv" in found.passed_over


def test_two_id_columns_that_cross_are_not_guessed(folder):
    write(folder / "m.csv", "file,grade,ID,Study ID", [(*row, (i + 1) // 2) for i, row in enumerate(ROWS)])
    with pytest.raises(InputError, match=r"data\.columns\.patient"):
        read(folder)
    assert read(folder, columns={"patient": "id"}) == TRUTH


def test_one_wrong_row_stops_with_both_lines(folder):
    write(folder / "m.csv", "file,grade,patient", [*ROWS, (ROWS[0][0], 4, ROWS[0][2])])
    with pytest.raises(InputError, match="lines 2, 26"):
        read(folder)


@pytest.mark.parametrize(("name", "cause"), [("who.csv", "most images in column"), ("who.xls", "Save it as xlsx")])
def test_a_sheet_of_patients_that_cannot_be_used_stops(tmp_path, name, cause):
    write_images(tmp_path, FILES)
    write(tmp_path / name, "file,patient", [(f"old{i}.png", i // 2) for i in range(24)])
    with pytest.raises(InputError, match=f"{cause}.*data.sheets"):
        audit(Data(path=str(tmp_path)), QUIET)
    assert audit(Data(path=str(tmp_path), sheets=[]), QUIET).findings["kept"] == 24


@pytest.mark.parametrize(
    ("file", "patient", "sides"),
    [
        ("H{n:04}_{S}.png", "H{n:04}", ("left", "right")),
        ("films/h-{n}{side}.png", "H{n:04}", ("L", "R")),
        ("patient{n:05}/{side}.png", "{n}", ("Left knee", "Right knee")),
        ("{side}/{n}.png", "{n}.0", ("links", "rechts")),
        ("{S}_{n:03}_2.png", "{n}", ("2: Left", "1: Right")),
    ],
)
def test_rows_of_patient_and_side_find_their_files(tmp_path, file, patient, sides):
    names = [file.format(n=n, S=S, side={"L": "left", "R": "right"}[S]) for n, S, _ in KNEES]
    rows = [(patient.format(n=n), sides[side == "R"], grade) for n, side, grade in KNEES]
    write(touch(tmp_path, names) / "study.csv", "patient,side,grade", rows)
    assert read(tmp_path) == {name: (str(row[2]), row[0]) for name, row in zip(names, rows, strict=True)}


@pytest.mark.parametrize(
    ("files", "side", "message"),
    [(["H01_L.png"], "1", "the side '1' is unclear"), (["H01_L_v1.png", "H01_L_v2.png"], "L", "different visits")],
)
def test_rows_that_could_mean_other_files_stop(tmp_path, files, side, message):
    write(touch(tmp_path, files) / "study.csv", "patient,side,grade", [("H01", side, 0)])
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("codes", [{"R": "1: Right", "L": "2: Left"}, {"R": "1", "L": "2"}])
def test_the_osteoarthritis_initiatives_readings(tmp_path, codes):
    expected = {f"{9100000 + n}{side}.png": (str(grade), str(9100000 + n)) for n, side, grade in KNEES}
    rows = [(9100000 + n, codes[side], 15, f"{grade}: {grade}") for n, side, grade in KNEES]
    rows += [(9200000 + n, codes["R"], 15, "0: 0") for n in range(200)]
    rows += [(9100001, codes["L"], 42, ".: Missing Form/Incomplete Workbook"), (9100002, codes["L"], 42, "")]
    write(touch(tmp_path, expected) / "kxr_sq_bu00.txt", "ID,SIDE,READPRJ,V00XRKL", rows, "|")
    assert read(tmp_path) == expected
    write(tmp_path / "kxr_sq_bu00.txt", "ID,SIDE,READPRJ,V00XRKL", [*rows, (9100003, codes["R"], 37, "4: 4")], "|")
    with pytest.raises(InputError, match=r"READPRJ \(15, 37\).*data\.where\.READPRJ=15"):
        read(tmp_path)
    assert read(tmp_path, where=load_data("x", parse_overrides(["data.where.READPRJ=15"])).where) == expected
    with pytest.raises(InputError, match="no row of"):
        read(tmp_path, where={"readprj": 16})
    with pytest.raises(InputError, match="no column 'project'"):
        read(tmp_path, where={"project": 15})


def test_roboflows_one_hot_sheets_and_its_copies(tmp_path):
    sources = {"train": "aabcdd", "valid": "ef", "test": "gb"}
    labels = dict(zip("abcdefg", "0101011", strict=True))
    names = {split: [f"{s}_jpg.rf.{split}{i}.jpg" for i, s in enumerate(own)] for split, own in sources.items()}
    write_images(tmp_path, [f"{split}/{name}" for split, own in names.items() for name in own])
    for split, own in names.items():
        rows = [(name, 1 - int(labels[name[0]]), labels[name[0]]) for name in own]
        write(tmp_path / split / "_classes.csv", "filename,normal,osteoarthritis", rows, ", ")
    found = audit(Data(path=str(tmp_path)), QUIET)
    for row in found.table.itertuples():
        folder, name = row.image.split("/")
        assert (row.label, row.split) == (found.listing.classes[int(labels[name[0]])], folder.removesuffix("id"))
    assert [len(group) for group in found.findings["duplicate_groups"]] == [2, 2, 2]
    assert found.findings["exclusions"] == [{"image": "train/b_jpg.rf.train2.jpg", "reason": "copy of a test image"}]
    write(tmp_path / "train/_classes.csv", "filename,a,b", zip(names["train"], "00000x", "111110", strict=True))
    with pytest.raises(InputError, match="line 7: a must be 0 or 1, not 'x'"):
        read(tmp_path)
    write(tmp_path / "test/_classes.csv", "filename,normal,oa", [(names["test"][0], 1, 1), (names["test"][1], 0, 1)])
    with pytest.raises(InputError, match="line 2: the image is marked as normal and oa"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("labels", "classes", "matched"),
    [
        ("0Normal 2Mild 4Severe", "0 1 2 3 4", "0 2 4"),
        ("0 1", "0Normal 1Doubtful 2Mild", "0Normal 1Doubtful"),
        ("KL0 KL3", "grade_0 grade_3", "grade_0 grade_3"),
        ("Healthy Doubtful Minimal Moderate Severe", "0 1 2 3 4", "0 1 2 3 4"),
        ("0Normal 2Severe", "healthy moderate severe", "healthy severe"),
        ("1 2 3 4 5", "0 1 2 3 4", ""),
        ("0Normal 1Mild", "0Normal 1Doubtful 2Mild", ""),
        ("normal severe", "0 1 2 3 4", ""),
    ],
)
def test_scales_are_matched_only_where_they_are_one(labels, classes, matched):
    assert list(match_scale(labels.split(), classes.split()).values()) == matched.split()


def test_external_labels_are_matched_to_merged_classes_and_the_match_is_noted(tmp_path):
    touch(tmp_path, ["0Normal/a.png", "1Doubtful/b.png", "2Mild/c.png"])
    found = list_images(Data(path=str(tmp_path), classes={"no": [0, 1], "yes": [2, 3, 4]}), [], external=True)
    assert list(found.table.label) == ["no", "no", "yes"]
    assert found.notes == ["The labels were matched to the sweep's: 0Normal is 0, 1Doubtful is 1, 2Mild is 2."]
    with pytest.raises(InputError, match=r'--set "data\.classes='):
        list_images(Data(path=str(tmp_path), classes=["cat", "dog"]), [], external=True)

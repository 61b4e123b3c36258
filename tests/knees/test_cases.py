"""Which knees the rows of a data set mean, and what a model is shown of them."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, browser_page, call_cli, knee, write_dicom, write_images
from hypothesis import given, settings
from hypothesis import strategies as st
from phantom_films import LEFTS, SIDE, TOP, box, dataset, film, pictures, place_of, write_sheet
from PIL import Image, ImageOps

from kneesearch import InputError, load_spec
from kneesearch.data import crop_knee, framing, read_image
from kneesearch.data.audit import audit
from kneesearch.data.knees import find_stretch
from kneesearch.data.preprocess import onto_image, prepare
from kneesearch.planning.preparing import prepare as prepare_plan
from kneesearch.spec.data import Data
from kneesearch.spec.settings import Preprocess

FILMS = 24
SIDES = list(LEFTS)


def grade(number, side):
    return (number + (side == "left")) % 3


def both(number):
    return film(*((2 * number + index, grade(number, side)) for index, side in enumerate(SIDES)))


def knee_rows(more=lambda side: {"side": side}):
    return [
        {"file": f"H{n}.png", "patient": f"H{n}", "grade": grade(n, side), **more(side)}
        for n in range(FILMS)
        for side in SIDES
    ]


@pytest.fixture
def study(tmp_path):
    """Films of both knees, with a row for each knee."""
    root = write_images(tmp_path / "study", {f"H{n}.png": both(n) for n in range(FILMS)})
    write_sheet(root / "study.csv", knee_rows())
    return root


def audited(path, **data):
    return audit(Data(path=str(path), warped_copies=False, **data), QUIET)


def places(table):
    return {row.image: [place_of(region) for region in row.regions] for row in table.itertuples()}


def test_each_knee_of_a_film_has_its_own_grade_and_picture(study):
    data = dataset(study)
    assert (len(data.table), data.table.patient.nunique(), data.audit.findings["duplicate_groups"]) == (48, 24, [])
    shown = pictures(data, Preprocess())
    for row in data.table.itertuples():
        name, side = row.image.split("#")
        (region,) = row.regions
        assert (row.label, place_of(region)) == (str(grade(int(name[1:-4]), side)), side)
        image = read_image(study / name)
        crop = crop_knee(image, region.knee, stretch=find_stretch(image, region.knee))
        np.testing.assert_array_equal(shown[row.image][0], prepare(crop, 32, Preprocess()))


def test_the_spec_or_the_dicom_header_says_where_the_right_knee_is(study):
    assert places(audited(study, right_knee_on="right").table)["H0.png#left"] == ["right"]
    write_dicom(study / "turned.dcm", both(50), PatientOrientation=["R", "F"])
    write_sheet(study / "study.csv", [*knee_rows(), {"file": "turned.dcm", "patient": "T", "grade": 1, "side": "L"}])
    found = places(audited(study).table)
    assert (found["turned.dcm"], found["H0.png#left"]) == (["right"], ["left"])
    assert places(audited(study, right_knee_on="left").table)["turned.dcm"] == ["left"]


@pytest.mark.parametrize(
    "columns",
    [
        box,
        lambda side: {"bbox_x": LEFTS[side], "bbox_y": f"{TOP:e}", "bbox_w": SIDE, "bbox_h": SIDE},
        lambda side: {"x1": LEFTS[side] / 380, "y1": 0.2, "x2": (LEFTS[side] + SIDE) / 380, "y2": "1.000"},
    ],
)
def test_boxes_mean_the_same_knees_as_sides(study, columns):
    by_side = audited(study).table
    write_sheet(study / "study.csv", knee_rows(columns))
    by_box = audited(study).table
    assert set(zip(by_box.regions, by_box.label, strict=True)) == set(zip(by_side.regions, by_side.label, strict=True))


def test_a_box_is_the_crop_where_no_knee_is_found_and_cannot_hold_two(study):
    rows = knee_rows(box)
    rows[0] |= {"xmin": 100, "xmax": 160, "ymin": 205, "ymax": 265}
    rows[2] |= {"xmin": 0, "xmax": 380}
    write_sheet(study / "study.csv", rows)
    table = audited(study).table.set_index("image")
    assert table.regions["H0.png#1"][0].window((270, 380), Preprocess()) == pytest.approx((100, 205, 60, 60), abs=1)
    assert table.excluded[table.excluded != ""].to_dict() == {"H1.png#1": "its box does not hold one knee"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xmin": "1,200"}, "line 2: xmin must be a plain number"),
        ({"xmax": 3}, "line 2: the box .* has no width"),
        ({"xmin": ""}, "line 2: xmin must be a plain number"),
    ],
)
def test_an_unclear_box_names_its_line(study, change, message):
    first, *others = knee_rows(box)
    write_sheet(study / "study.csv", [first | change, *others])
    with pytest.raises(InputError, match=message):
        audited(study)


def test_a_knee_that_is_not_found_is_listed_and_never_guessed(study):
    ramp = Image.fromarray(np.tile(np.arange(250, dtype=np.uint8), (270, 1)))
    write_images(study, {"H0.png": ramp, "H1.png": film(right=(2, 1)), "H2.png": film(right=(4, 2))})
    write_sheet(study / "study.csv", [row for row in knee_rows() if (row["file"], row["side"]) != ("H2.png", "right")])
    unclear = "only one knee was found, and its side is unclear"
    assert {each["image"]: each["reason"] for each in audited(study).findings["exclusions"]} == {
        **dict.fromkeys(["H0.png#left", "H0.png#right"], "no knee was found"),
        **dict.fromkeys(["H1.png#left", "H1.png#right", "H2.png"], unclear),
    }


def test_two_rows_for_one_knee_and_two_grades_without_a_search_are_refused(study):
    with pytest.raises(InputError, match=r"data\.find_knees"):
        audited(study, find_knees=False)
    write_sheet(study / "study.csv", knee_rows(lambda side: {"side": {"left": "vasen", "right": "oikea"}[side]}))
    with pytest.raises(InputError, match=r"lines 2, 3: .* \(oikea, vasen\) are unclear"):
        audited(study)
    write_sheet(study / "study.csv", [*knee_rows(), knee_rows()[0] | {"grade": 2}])
    with pytest.raises(InputError, match=r"lines 2, 50: .* H0.png"):
        audited(study)


def test_with_one_label_the_knees_of_a_film_are_one_case(tmp_path):
    data = dataset(write_images(tmp_path, {f"{n % 2}/{n}.png": both(n) for n in range(FILMS)}))
    assert set(map(tuple, places(data.table).values())) == {("right", "left")}
    task, cases = data.task(Preprocess(), 0, QUIET), data.folds[0]["test"]
    assert (len(data.table), len(task.labels), len(task.test)) == (FILMS, 2 * FILMS, 2 * len(cases))
    np.testing.assert_array_equal(task.labels[task.test], data.labels[cases].repeat(2))
    np.testing.assert_allclose(data.by_case(task.test[:, None].astype(float), cases)[:, 0], 2 * cases + 0.5)


def test_crops_stay_as_they_are_and_a_film_among_them_is_cropped(tmp_path):
    write_images(tmp_path, [f"{n % 2}/{n}.png" for n in range(30)])
    searched, plain = dataset(tmp_path), dataset(tmp_path, find_knees=False)
    assert (searched.fingerprint, searched.audit.summary()) == (plain.fingerprint, plain.audit.summary())
    assert searched.decoded(Preprocess(), QUIET) == plain.decoded(Preprocess(), QUIET)
    assert all(region.knee for region in dataset(tmp_path, find_knees=True).regions)
    mixed = dataset(write_images(tmp_path, {"0/whole.png": film(right=(99, 0))})).table
    assert [row.image for row in mixed.itertuples() if row.regions[0].knee] == ["0/whole.png"]


def test_pictures_without_knees_are_used_whole_and_the_audit_says_so(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(12, 64, 48), dtype=np.uint8)
    found = audited(write_images(tmp_path, {f"{n % 2}/{n}.png": Image.fromarray(each) for n, each in enumerate(noise)}))
    assert (len(found.kept), found.films.framing) == (12, None)
    assert found.findings["notes"][0].startswith("No knee was found in most")


def test_a_film_is_searched_once_whatever_its_name(study, monkeypatch):
    first = audited(study)
    monkeypatch.delattr(framing, "find_knees")
    assert audited(shutil.move(study, study.with_name("moved"))).films == first.films


def test_the_steps_mirror_widen_and_hide(study):
    data, image = dataset(study), read_image(study / "H0.png")
    usual, mirrored = pictures(data, Preprocess()), pictures(data, Preprocess(mirror_left=True))
    np.testing.assert_array_equal(mirrored["H0.png#right"], usual["H0.png#right"])
    np.testing.assert_allclose(mirrored["H0.png#left"], usual["H0.png#left"][..., ::-1], atol=1)
    (region,) = data.table.set_index("image").regions["H0.png#left"]
    np.testing.assert_array_equal(region.cut(image, Preprocess(field_of_view=2)), crop_knee(image, region.knee, 2))
    half, hidden = (region.cut(image, Preprocess(crop_knee=False, hide_knee=hide)) for hide in (False, True))
    assert half.shape == hidden.shape == pytest.approx((270, 190), abs=6)
    joint = slice(TOP + SIDE // 4, TOP + 3 * SIDE // 4)
    assert hidden[joint].max() < 90 < half[joint].max()
    np.testing.assert_array_equal(hidden[:TOP], half[:TOP])


@given(st.booleans(), st.booleans(), st.booleans(), st.booleans(), st.sampled_from([1, 1.5]))
def test_a_heat_map_goes_back_to_the_place_that_it_came_from(crop, mirror, joint, letterbox, field_of_view):
    steps = Preprocess(
        crop_knee=crop, mirror_left=mirror, joint_crop=joint, letterbox=letterbox, field_of_view=field_of_view
    )
    seen = framing.Sighting((framing.Knee(94, 134, 80), framing.Knee(286, 134, 80)))
    image = np.zeros((270, 380), np.uint8)
    image[120:130, 300:310] = 255
    region = framing.Framing("films").regions(seen, image.shape, "", "")[1]
    back = onto_image(
        prepare(image, 96, steps, region=region), image.shape, steps, region, region.stretch(image, steps)
    )
    assert np.argwhere(back > 128).mean(0) == pytest.approx((124.5, 304.5), abs=2)


def test_the_file_of_knees_changes_nothing_until_it_is_edited(study, tmp_path):
    write_images(study, {"H1.png": film(right=(2, 1))})
    call_cli("audit", study, "--quick", "--knees", path := tmp_path / "knees.csv")
    assert "may hold your corrections" in call_cli("audit", study, "--knees", path, status=2).stderr
    before = dataset(study)
    assert dataset(study, knees=str(path)).fingerprint == before.fingerprint
    table = pd.read_csv(path)
    assert table.groupby("image", sort=False).confidence.min().is_monotonic_increasing

    table.loc[table.image == "H1.png", "side"] = "R"
    table.loc[table.image == "H2.png", "side"] = ["left", "right"]
    table.loc[(table.image == "H3.png") & (table.side == "left"), ["x", "y", "size"]] = 290, 140, 60
    table.loc[table.image == "H4.png", ["x", "y", "size"]] = None
    table.to_csv(path, index=False, sep=";", decimal=",")
    after = dataset(study, knees=str(path))
    assert set(before.table.image) ^ set(after.table.image) == {"H1.png#right", "H4.png#left", "H4.png#right"}
    assert places(after.table)["H2.png#left"] == ["right"]
    assert after.table.set_index("image").regions["H3.png#left"][0].knee == framing.Knee(290, 140, 60)
    path.write_text(path.read_text().replace(";290,0;", ";291;"))
    assert dataset(study, knees=str(path)).fingerprint != after.fingerprint


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("H99.png,,1,1,50", "line 2: 'H99.png' is not in the data"),
        ("H0.png,up,90,130,80", "line 2: the side 'up' is unclear"),
        ("H0.png,,1.090,130,80", "line 2: x must be a plain number"),
        ("H0.png,,90,,80", "line 2: y must be a plain number"),
        ("H0.png,,0.3,0.5,0.2", "line 2: size is the joint's width in pixels"),
        ("H0.png,,900,130,80", "line 2: this knee does not fit"),
        ("H0.png,left,90,130,80\nH0.png,L,290,130,80", "line 3: H0.png has a left knee already"),
    ],
)
def test_an_unclear_file_of_knees_names_its_line(study, tmp_path, row, message):
    (tmp_path / "knees.csv").write_text(f"image,side,x,y,size\n{row}\n")
    with pytest.raises(InputError, match=message):
        audited(study, knees=str(tmp_path / "knees.csv"))


def test_the_audit_page_shows_what_has_no_knee_and_then_the_least_sure(study, tmp_path):
    write_images(study, {"H1.png": film(right=(2, 1))})
    call_cli("audit", study, "--quick", "--html", path := tmp_path / "audit.html")
    with browser_page() as page:
        page.goto(path.as_uri())
        captions = page.locator(".cards figcaption").all_inner_texts()
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == len(captions) == 48
    assert ["left out" in caption for caption in captions[:3]] == [True, True, False]
    confidences = [float(caption.rpartition("confidence ")[2]) for caption in captions[2:]]
    assert confidences == sorted(confidences)


@pytest.mark.parametrize(
    ("data", "steps", "message"),
    [
        ("phantoms:30", {"hide_knee": True, "crop_knee": False}, "needs whole films"),
        ("phantoms:30", {"field_of_view": 2}, "needs whole films"),
        ("films", {"hide_knee": True}, "would see nothing"),
        ("films", {"mirror_left": True}, "needs the side of every knee"),
    ],
)
def test_steps_that_the_images_do_not_allow_are_refused(tmp_path, data, steps, message):
    if data == "films":
        data = write_images(tmp_path, {f"{n % 2}/{n}.png": film(right=(n, 0)) for n in range(FILMS)})
    spec = load_spec({"model": {"family": "cnn"}, "preprocess": steps}, data, {"data.warped_copies": False})
    with pytest.raises(InputError, match=message):
        prepare_plan(spec, tmp_path / "out", QUIET)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Each file's name begins with the number of its radiograph: a film, its copies, or a knee cut from it."""
    images = {f"{n}-film.png": both(n) for n in range(36)}
    images |= {f"{n}-again.png": both(n) for n in range(3)}
    images |= {f"{n}-mirrored.jpg": ImageOps.mirror(both(n)).resize((456, 324)) for n in range(3, 6)}
    images |= {f"{n}-cut.png": knee(2 * n, grade(n, "right")) for n in range(6, 10)}
    return write_images(tmp_path_factory.mktemp("archive"), images), sorted(images)


@settings(max_examples=20)
@given(st.randoms(use_true_random=True), st.sampled_from(["shares", "folds", "given"]), st.floats(0, 1))
def test_no_radiograph_and_no_knee_is_in_two_splits(archive, random, how, share_with_patient):
    """Rows may name knees by side or by box, give two knees two patients or two splits, or name no patient."""
    (root, names), rows = archive, []
    for name in names:
        number = int(name.partition("-")[0])
        kinds = [[{}], [{"side": "L"}], [{"side": side} for side in SIDES], [box(side) for side in SIDES]]
        for part in [{}] if "cut" in name else random.choice(kinds):
            patient = f"P{random.randrange(400)}" if random.random() < share_with_patient else ""
            split = {"split": random.choice(["train", "train", "train", "val", "test"])} if how == "given" else {}
            rows.append({"file": name, "grade": number % 2, "patient": patient, **part, **split})
    options = {"folds": 3} if how == "folds" else {}
    options |= {"seed": random.randrange(100), "warped_copies": True, "patients_in_names": False}
    data = dataset(write_sheet(root / "sheet.csv", rows), **options)
    radiographs = data.table.file.str.partition("-")[0].to_numpy()[data.case_of]
    assert len(set(radiographs)) >= (24 if how == "given" else 36)  # What leaks into a given set is left out.
    for fold in data.folds:
        sets = [set(radiographs[data.regions_of(cases)]) for cases in fold.values()]
        assert sum(map(len, sets)) == len(set(radiographs))


def test_the_kl_set_is_not_cropped(real_data):
    """Its validation folder stands for it here. `test_the_kl_set` audits all of it."""
    searched, plain = dataset(real_data / "kl/val"), dataset(real_data / "kl/val", find_knees=False)
    assert (searched.has_films, searched.fingerprint) == (False, plain.fingerprint)

"""Patients in names and DICOM headers. The layouts are tables of names, so no image is written."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, knee, write_dicom, write_images
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError
from kneesearch.data.audit import audit
from kneesearch.data.dataset import load_dataset
from kneesearch.data.folders import split_in
from kneesearch.data.patients import find_patients
from kneesearch.spec.data import Data

GRADES = ["Normal", "Doubtful", "Mild"]


def layout(pattern, patients=30):
    """Both knees of each patient. Half of the patients have two different grades."""
    rows, counted = [], [0, 0, 0]
    for n in range(1, patients + 1):
        for k, side in enumerate(("left", "right")):
            grade = (n + k * (n % 2)) % 3
            counted[grade] += 1
            words = {"n": n, "k": k + 1, "side": side, "S": side[0].upper(), "g": grade, "grade": GRADES[grade]}
            words |= {"i": len(rows), "count": counted[grade], "name": "bcdfghjkmn"[n % 10] + "aeiou"[n // 10] + "mez"}
            words |= {"hash": hashlib.md5(bytes([n])).hexdigest(), "own": hashlib.md5(bytes([n, k])).hexdigest()}
            words |= {"day": n % 9 + 1, "site": n % 3, "seite": ["links", "rechts"][k], "mrn": 4_000_000 + n * 7919}
            rows.append({"image": pattern.format(**words), "given_label": str(grade), "truth": n})
    table = pd.DataFrame(rows).assign(patient="", dicom_patient="", error="")
    return table.assign(split=table.image.map(split_in))


def patients(table, **data):
    return find_patients(table.assign(file=table.image), Data(path="x", **data))[0].patient


def same_groups(found, truth):
    return (found != "").all() and list(pd.factorize(found)[0]) == list(pd.factorize(truth)[0])


@pytest.mark.parametrize(
    "pattern",
    [
        "{g}/P{n:03}_{side}.jpg",
        "{g}/patient{n:05}/{side}.jpg",
        "{g}/Patient {n}/study1/IM{k:04}",
        "{g}/{n}{S}.png",
        "{g}/{S}{n:03}.png",
        "{g}/{side}_{n:03}.png",
        "{g}/{side}/{n:03}.png",
        "{g}/H{n:04}-{seite}.png",
        "{g}/H{n:04}_{k}.png",
        "{g}/H{n:04}Knee{S}.png",
        "{g}/{n:04}/{own}.png",
        "{g}/{name} Maria/{k}.png",
        "{g}/{name}_maria_{side}.png",
        "{g}/{hash}_{S}.png",
        "{g}/{i:04}_K{n:03}.png",
        "{g}/2024-03-0{day}/K{n:03} {side} AP.png",
        "{g}/2024030{k}_K{n:03}_{S}.png",
        "{g}/site{site}_{n:03}_{S}.png",
        "{g}/{mrn}.png",
        "{grade}_{n:03}_{S}.png",
        "{g}_{n:03}_{S}.png",
        "sub-{n:02}/ses-{k}/xray.png",
        "{g}/K{n:03}_{S}_jpg.rf.{own}.jpg",
    ],
)
def test_patients_are_found_in_names(pattern):
    table = layout(pattern).drop_duplicates("image")
    assert same_groups(patients(table), table.truth)
    assert set(patients(table, patients_in_names=False)) == {""}


@pytest.mark.parametrize(
    "pattern",
    [
        "{g}/{i}.png",
        "{g}/{count}.png",
        "{g}/IMG_{count:04}.png",
        "{g}/{grade} {count}.png",
        "{g}/{grade}G{g} ({count}).png",
        "{g}/{own}.png",
        "{g}/IMG_2024030{day}_1200{i:02}.png",
        "{g}/batch{day}/{i}.png",
        "{g}/site{site}_{count}.png",
        "{g}/{side}_{i}.png",
        "{g}/x{i}_jpg.rf.{hash}.jpg",
    ],
)
def test_names_that_count_files_are_no_patients(pattern):
    assert set(patients(layout(pattern))) == {""}


def test_the_names_of_the_public_sets_hold_no_patients(real_data):
    sets = [
        [path.relative_to(real_data).as_posix() for path in (real_data / name).glob("*/*")]
        for name in ("osteoporosis", "digital_knee")
    ]
    converted = [f"{image}.png" for image in sets[0]]
    for images in [*sets, converted, pd.read_csv(real_data / "osteoporosis_filenames.csv").path]:
        table = pd.DataFrame({"image": images}).assign(patient="", dicom_patient="", error="", split="")
        assert set(patients(table.assign(given_label=table.image.str.split("/").str[1]))) == {""}


@given(
    st.sampled_from(["", "P", "pt", "AB", "knee_", "Subject "]),
    st.integers(1, 6),
    st.sampled_from(["_", "-", " ", "", "/"]),
    st.sampled_from(["{S}", "{side}", "{seite}"]),
    st.integers(0, 99),
)
def test_no_spelling_or_order_parts_two_knees(prefix, width, separator, side, seed):
    table = layout(f"{{g}}/{prefix}{{n:0{width}}}{separator}{side}.png").sample(frac=1, random_state=seed)
    assert same_groups(patients(table), table.truth)


def test_two_plausible_readings_stop_and_name_the_key():
    table = layout("{g}/A{n:03}_{i}.png")
    table["image"] = [f"0/A{i // 2:03}_B{(i + 1) // 2:03}.png" for i in range(len(table))]
    with pytest.raises(InputError, match=r"could be '\w+' or '\w+'\. Set data\.patient_pattern"):
        patients(table)


def test_numbers_that_start_again_in_each_split_stop():
    table = pd.concat([layout(f"{split}/{{g}}/{{n}}_{{S}}.png") for split in ("train", "test")], ignore_index=True)
    with pytest.raises(InputError, match="each split could have its own numbering"):
        patients(table)


def test_an_image_that_the_sheet_forgot_joins_its_namesake():
    table = layout("{g}/P{n}_{S}.png")
    table["patient"] = ("mrn" + table.truth.astype(str)).where(table.index != 3, "")
    assert patients(table)[3] == "mrn2"


def test_names_outrank_dicom_ids_that_never_repeat():
    table = layout("{g}/P{n}_{S}.dcm")
    assert same_groups(patients(table.assign(dicom_patient=[f"a{i}" for i in table.index])), table.truth)


def test_an_unreadable_file_does_not_hide_a_placeholder(tmp_path):
    for i in range(6):
        write_dicom(tmp_path / f"{i % 2}/{i}.dcm", np.array(knee(i)), PatientID="12345")
    (tmp_path / "0/broken.dcm").write_bytes(b"torn")
    found = audit(Data(path=str(tmp_path)), QUIET).findings
    assert (found["patients"], found["images_without_patient"]) == (6, 6)


def test_the_conclusion_has_an_example_that_the_summary_lacks(tmp_path):
    write_images(tmp_path, layout("{g}/P{n:03}_{side}.png", 15).image)
    dataset = load_dataset(Data(path=str(tmp_path)), QUIET)
    assert dataset.table.groupby(dataset.table.image.str[2:6]).split.nunique().max() == 1
    assert "30 images of 15 patients. For example, patient P0" in dataset.audit.conclusions[0]
    assert "P0" not in str(dataset.audit.summary())

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, write_images
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError
from kneesearch.data.dataset import load_dataset
from kneesearch.data.split import assign
from kneesearch.spec.data import Data
from kneesearch.storage.tables import write_csv

SHARES = {"train": 0.7, "val": 0.1, "test": 0.2}


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    groups = np.repeat(np.arange(count := draw(st.integers(60, 300))), rng.integers(1, 4, count))
    labels = rng.choice(["a", "b", "c"], len(groups), p=[0.6, 0.25, 0.15])
    return pd.DataFrame(
        {
            "group": groups,
            "label": labels,
            "pixels": [f"{v:x}" for v in rng.integers(2**60, size=len(groups))],
        }
    )


@given(tables(), st.integers(0, 100))
def test_splits_are_grouped_stratified_seeded_and_free_of_order(table, seed):
    split = assign(table, SHARES, seed)
    assert split.groupby(table.group).nunique().max() == 1
    counts = pd.crosstab(split, table.label).loc[list(SHARES)]
    assert (counts > 0).all(axis=None)
    assert np.abs(counts - np.outer(list(SHARES.values()), counts.sum())).max(axis=None) <= 4
    shuffled = table.sample(frac=1, random_state=seed)
    assert assign(shuffled.assign(group=-shuffled.group), SHARES, seed).sort_index().equals(split)
    assert not assign(table, SHARES, seed + 1).equals(split)


def test_a_class_too_small_to_split_is_named():
    table = pd.DataFrame({"group": [0, 1, 2, 3, 3, 4], "label": list("aaabbb"), "pixels": list("uvwxyz")})
    with pytest.raises(InputError, match="the class 'b' needs a patient for each of train, val, test, but has only 2"):
        assign(table, SHARES, 0)


def dataset(path="phantoms:90", **data):
    return load_dataset(Data(path=str(path), **data), QUIET)


def test_folds_test_each_patient_once_and_validate_apart():
    made = dataset(folds=3)
    assert made.test_rows.tolist() == list(range(180))
    for fold in made.folds:
        patients = [set(made.table.patient.iloc[rows]) for rows in fold.values()]
        assert sum(map(len, patients)) == len(set.union(*patients)) == 90


@pytest.mark.parametrize("data", [{}, {"folds": 3}])
def test_split_csv_passed_back_in_gives_the_same_data(tmp_path, data):
    write_csv(dataset(**data).split_table(), tmp_path / "split.csv")
    assert dataset(split=str(tmp_path / "split.csv")).fingerprint == dataset(**data).fingerprint


def test_an_edited_split_csv_is_obeyed_and_still_cannot_leak(tmp_path):
    table = dataset().split_table()
    moved = table[table.split == "train"].iloc[0]
    table.loc[moved.name, "split"] = "Test"
    table.to_csv(tmp_path / "split.csv", sep=";", index=False)
    edited = dataset(split=str(tmp_path / "split.csv")).table
    assert list(edited.split[edited.patient == moved.patient]) == ["test"]


def test_a_missing_validation_set_is_carved_from_training_and_the_spec_overrides_folders(tmp_path):
    write_images(tmp_path, [f"{'train' if i < 32 else 'test'}/{i % 2}/{i}.png" for i in range(40)])
    table = dataset(tmp_path).table
    assert table.split.value_counts().to_dict() == {"train": 28, "test": 8, "val": 4}
    assert table.image[table.split == "test"].str.startswith("test/").all()
    assert (dataset(tmp_path, split=[0.25, 0.25, 0.5]).table.split == "test").sum() == 20


def test_renaming_files_changes_nothing(tmp_path):
    first = write_images(tmp_path / "a", [f"{i % 2}/{i}.png" for i in range(30)])
    second = write_images(tmp_path / "b", [f"{i % 2}/z{99 - i}.bmp" for i in range(30)])
    assert dataset(first).fingerprint == dataset(second).fingerprint != dataset(first, seed=1).fingerprint

"""Mending a validation set that is too small to choose epochs, trials and decision rules."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kneesearch.data.dataset import Dataset
from kneesearch.errors import InputError
from kneesearch.storage.files import digest

FEWEST_PATIENTS = 5


def can_choose(images: pd.DataFrame) -> bool:
    """With one class, kappa and AUC are not defined."""
    return images.label.nunique() > 1 and images.patient.nunique() >= FEWEST_PATIENTS


def mended_fold(table: pd.DataFrame, fold: dict[str, np.ndarray], seed: int) -> dict[str, np.ndarray]:
    """Training patients move over one by one: first those of a class that is missing, and never a class's last."""
    train, val = table.iloc[fold["train"]], table.iloc[fold["val"]]
    luck = train.groupby("patient").pixels.first().map(lambda pixels: digest(seed, pixels))
    while not can_choose(val):
        patients_of_class = train.groupby("label").patient.transform("nunique")
        free = patients_of_class.groupby(train.patient).min() > 1
        if not free.any() or train.patient.nunique() <= val.patient.nunique() + 1:
            raise InputError(
                f"data: the validation set needs two classes and {FEWEST_PATIENTS} patients to choose between "
                "models, and the training set is too small to give them up. Add images."
            )
        known = train.label.isin(val.label).groupby(train.patient).all()
        moves = (
            train.patient == pd.DataFrame({"known": known, "luck": luck})[free].sort_values(["known", "luck"]).index[0]
        )
        train, val = train[~moves], pd.concat([val, train[moves]]).sort_index()
        luck = luck[train.patient.unique()]
    return fold | {"train": train.index.to_numpy(), "val": val.index.to_numpy()}


def with_usable_validation(dataset: Dataset, seed: int) -> Dataset:
    """The same object if no fold needs mending. No test set is ever changed."""
    table = dataset.table
    if all(can_choose(table.iloc[fold["val"]]) for fold in dataset.folds):
        return dataset
    folds = [mended_fold(table, fold, seed) for fold in dataset.folds]
    if len(folds) == 1:
        table = table.assign(split=table.split.mask(table.index.isin(folds[0]["val"]), "val"))
    return replace(dataset, table=table, folds=folds)

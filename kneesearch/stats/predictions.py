"""A table of predictions, checked and arranged so that runs can be paired image by image."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.columns import NOT_GIVEN, column_key, encode, read_folds, read_labels, read_probabilities
from kneesearch.stats.result_types import PatientSource
from kneesearch.stats.severity import by_severity
from kneesearch.storage.tables import read_table

KEYS = ("variant", "seed", "image", "patient", "label")
PROBABILITY = r"(?i)p_(.+)"
EXPECTED = "the columns variant, seed, image, patient, label and p_<class> for each class"


@dataclass(frozen=True)
class Runs:
    seeds: list[str]
    probabilities: np.ndarray
    """(seeds, images, classes). Where only classes were given, the predicted class has 1 and the others 0."""
    predicted: np.ndarray
    """(seeds, images): the class index in the `prediction` column or, without it, of the largest probability."""


@dataclass(frozen=True)
class Predictions:
    classes: list[str]
    ordered: bool
    images: pd.DataFrame
    """A row for each image: `image`, `patient`, `label` as an index, `fold`, and any subgroup columns."""
    variants: dict[str, Runs]
    validation: "Predictions | None" = None
    has_probabilities: bool = True
    patient_source: PatientSource = "column"
    imported: bool = False
    """They were given to `compare`, so they may have a single seed, or other seeds for each variant."""
    notes: tuple[str, ...] = ()
    """What the reader of a report must know about how they were read."""

    @property
    def labels(self) -> np.ndarray:
        return self.images.label.to_numpy()

    @property
    def patients(self) -> np.ndarray:
        return pd.factorize(self.images.patient)[0]

    @property
    def folds(self) -> int:
        return int(self.images.fold.nunique())

    def subset(self, rows: np.ndarray) -> "Predictions":
        variants = {
            name: Runs(runs.seeds, runs.probabilities[:, rows], runs.predicted[:, rows])
            for name, runs in self.variants.items()
        }
        return replace(self, images=self.images[rows], variants=variants)


def arrange(
    table: pd.DataFrame, values: np.ndarray, extra: list[str], within_fold: bool
) -> tuple[pd.DataFrame, dict[str, Runs]]:
    """Sort rows into (run, image) cells, and refuse a table that does not fill each cell exactly once."""
    coded = {name: encode(table[name], name == "seed") for name in ("variant", "seed", "image", "patient")}
    for name, (codes, texts) in coded.items():
        if "" in texts:
            raise InputError(f"row {table.index[codes == texts.index('')][0]}: the {name} is empty")
    coded |= {name: encode(table[name]) for name in ("fold", *extra)}
    if "" in coded["fold"][1] and len(coded["fold"][1]) > 1 and not within_fold:
        raise InputError(f"row {table.index[table.fold == ''][0]}: the fold is empty, but other rows have one")
    (variant, variants), (seed, seeds), (image, names) = (coded[name] for name in KEYS[:3])
    # Sorted by name, the same table gives the same sums in any row order.
    cell = np.argsort(np.argsort(names))[image]
    if within_fold:  # One image validates several folds.
        cell = cell * len(coded["fold"][1]) + coded["fold"][0]
    _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
    runs, run = np.unique(variant * len(seeds) + seed, return_inverse=True)

    def describe(run_index: int, cell_index: int) -> str:
        variant_index, seed_index = divmod(runs[run_index], len(seeds))
        return (
            f"variant '{variants[variant_index]}', seed {seeds[seed_index]}, image '{names[image[first[cell_index]]]}'"
        )

    if (doubled := pd.Series(run * len(first) + cell).duplicated().to_numpy()).any():
        row = doubled.argmax()
        raise InputError(f"row {table.index[row]}: {describe(run[row], cell[row])} is there twice")
    if (short := np.bincount(run) < len(first)).any():
        lacking = np.setdiff1d(np.arange(len(first)), cell[run == short.argmax()])
        raise InputError(
            f"{describe(int(short.argmax()), lacking[0])} has no row ({len(runs) * len(first) - len(run)} "
            "missing in all). Every run must predict the same images."
        )
    labels = table.label.to_numpy()
    for name, codes in {"label": labels, **{n: coded[n][0] for n in ("patient", "fold", *extra)}}.items():
        if (other := codes != codes[first][cell]).any():
            row = other.argmax()
            raise InputError(f"row {table.index[row]}: image '{names[image[row]]}' has another {name} elsewhere")

    given = table.prediction.to_numpy()
    if (gap := (given == NOT_GIVEN) & (np.bincount(run, given != NOT_GIVEN) > 0)[run]).any():
        raise InputError(
            f"row {table.index[gap.argmax()]}: the prediction is empty, but other rows of its run have one"
        )
    cube, predicted = np.empty((len(runs), len(first), values.shape[1])), np.empty((len(runs), len(first)), int)
    cube[run, cell], predicted[run, cell] = values, np.where(given == NOT_GIVEN, values.argmax(1), given)
    by_variant = {}
    for index, name in enumerate(variants):
        own = {seeds[code % len(seeds)]: at for at, code in enumerate(runs) if code // len(seeds) == index}
        in_order = sorted(own, key=lambda text: (len(text), text))
        rows = [own[text] for text in in_order]
        by_variant[name] = Runs(in_order, cube[rows], predicted[rows])
    columns = {name: np.array(texts, dtype=object)[codes[first]] for name, (codes, texts) in coded.items()}
    return pd.DataFrame(columns | {"label": labels[first]}).drop(columns=["variant", "seed"]), by_variant


def from_table(
    table: pd.DataFrame, ordered: bool | None, subgroups: list[str], validation_only: bool = False
) -> Predictions:
    columns = {found[1]: name for name in table if (found := re.fullmatch(PROBABILITY, str(name).strip()))}
    known = {key: key for key in (*KEYS, "prediction", "fold", "split")} | {
        column_key(name): name for name in subgroups
    }
    table = table.rename(columns=lambda name: known.get(column_key(name), name))
    if missing := [name for name in (*KEYS, *subgroups) if name not in table]:
        raise InputError(f"lacks {some(missing)}; it needs {EXPECTED}")
    if table.columns.has_duplicates:
        raise InputError(f"the column '{table.columns[table.columns.duplicated()][0]}' is there twice")
    if len(columns) < 2 or table.empty:
        raise InputError(f"needs some rows, and {EXPECTED}")
    evident = None if ordered is not None else by_severity(columns)
    classes = evident or list(columns)
    values = read_probabilities(table, [columns[name] for name in classes])
    table = table.assign(
        label=read_labels(table.label, classes, list(columns)),
        prediction=read_labels(table.prediction, classes, list(columns)) if "prediction" in table else NOT_GIVEN,
        fold=read_folds(table.fold) if "fold" in table else "0",
    )
    if validation_only:
        return Predictions(classes, bool(ordered or evident), *arrange(table, values, [], True))
    held_out = np.zeros(len(table), bool)
    if "split" in table:
        codes, texts = encode(table.split)
        if other := [text for text in texts if not text.lower().startswith(("val", "test"))]:
            raise InputError(f"the split '{other[0]}' is neither test nor val. Remove those rows.")
        held_out = np.array([text.lower().startswith("val") for text in texts])[codes]
    if held_out.all():
        raise InputError("holds validation rows only, and no test rows")
    test = Predictions(
        classes, bool(ordered or evident), *arrange(table[~held_out], values[~held_out], subgroups, False)
    )
    if not held_out.any():
        return test
    images, variants = arrange(table[held_out], values[held_out], [], True)
    return replace(test, validation=replace(test, images=images, variants=variants))


def load_predictions(
    source: pd.DataFrame | str | os.PathLike[str],
    ordered: bool | None = None,
    subgroups: list[str] | None = None,
) -> Predictions:
    """Read and check a predictions table.

    Args:
        ordered: whether the p_ columns stand in order of severity. None: only if their names show an order,
            which then holds wherever the columns stand.
    """
    if isinstance(source, pd.DataFrame):
        table, where = source, "predictions"
    else:
        where = os.fspath(source)
        table = read_table(
            Path(source), lambda row: len(set(KEYS) & set(map(column_key, row))) > 2, EXPECTED, PROBABILITY
        )
    try:
        return from_table(table, ordered, subgroups or [])
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def load_validation(table: pd.DataFrame, ordered: bool) -> Predictions:
    """A sweep's validation predictions by themselves, before there is any test row."""
    return from_table(table, ordered, [], validation_only=True)

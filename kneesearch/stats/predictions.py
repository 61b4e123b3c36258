"""A table of predictions, checked and arranged so that runs can be paired image by image."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.severity import by_severity, label_key, tidy
from kneesearch.storage.tables import header_key, read_table

KEYS = ("variant", "seed", "image", "patient", "label")
SPELLINGS = {"patientid": "patient", "imageid": "image"}
PROBABILITY = r"(?i)p_(.+)"
EXPECTED = "the columns variant, seed, image, patient, label and p_<class> for each class"
SUM_TOLERANCE = 0.03


@dataclass(frozen=True)
class Runs:
    seeds: list[str]
    probabilities: np.ndarray
    """(seeds, images, classes)."""


@dataclass(frozen=True)
class Predictions:
    classes: list[str]
    ordered: bool
    images: pd.DataFrame
    """A row for each image: `image`, `patient`, `label` as an index, `fold`, and any subgroup columns."""
    variants: dict[str, Runs]
    validation: "Predictions | None" = None

    @property
    def labels(self) -> np.ndarray:
        return self.images.label.to_numpy()

    @property
    def patients(self) -> np.ndarray:
        return pd.factorize(self.images.patient)[0]

    def subset(self, rows: np.ndarray) -> "Predictions":
        variants = {name: Runs(r.seeds, r.probabilities[:, rows]) for name, r in self.variants.items()}
        return replace(self, images=self.images[rows], variants=variants)


def column_key(header: object) -> str:
    key = header_key(str(header))
    return SPELLINGS.get(key, key)


def encode(column: pd.Series, numbers_vary: bool = False) -> tuple[np.ndarray, list[str]]:
    """Codes and their texts, in order of appearance. With `numbers_vary`, 2 and 2.0 are one value."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = ["" if pd.isna(value) else str(value).strip() for value in values]
    merged, names = pd.factorize(np.array([tidy(t) for t in texts] if numbers_vary else texts, dtype=object))
    return merged[codes], list(names)


def read_probabilities(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    def numbers(column: pd.Series) -> np.ndarray:
        if column.dtype.kind not in "if":
            column = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
        return column.to_numpy(float)

    values = np.column_stack([numbers(table[name]) for name in columns])
    valid = (values >= 0).all(1) & (np.abs(values.sum(1) - 1) <= SUM_TOLERANCE)
    if not valid.all():
        row = table[~valid].iloc[0]
        raise InputError(
            f"row {row.name}: {some(row[columns], 10)} are not probabilities that add up to 1. "
            "Give one for every class; apply softmax to logits."
        )
    return values


def read_labels(column: pd.Series, classes: list[str], as_written: list[str]) -> np.ndarray:
    codes, texts = encode(column)
    index = {label_key(name): position for position, name in enumerate(classes)}
    if not any(key.isdecimal() for key in index):  # Labels may then count the columns from 0.
        index |= {str(position): classes.index(name) for position, name in enumerate(as_written)}
    if unknown := [text for text in texts if label_key(text) not in index]:
        raise InputError(f"the label '{unknown[0]}' has no p_ column; the classes are {some(classes, 10)}")
    return np.array([index[label_key(text)] for text in texts])[codes]


def arrange(
    table: pd.DataFrame, values: np.ndarray, extra: list[str], within_fold: bool
) -> tuple[pd.DataFrame, dict[str, Runs]]:
    """Sort rows into (run, image) cells, and refuse a table that does not fill each cell exactly once."""
    coded = {name: encode(table[name], name == "seed") for name in ("variant", "seed", "image", "patient")}
    for name, (codes, texts) in coded.items():
        if "" in texts:
            raise InputError(f"row {table.index[codes == texts.index('')][0]}: the {name} is empty")
    coded |= {name: encode(table[name], name == "fold") for name in ("fold", *extra)}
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

    cube = np.empty((len(runs), len(first), values.shape[1]))
    cube[run, cell] = values
    by_variant = {}
    for index, name in enumerate(variants):
        own = {seeds[code % len(seeds)]: at for at, code in enumerate(runs) if code // len(seeds) == index}
        in_order = sorted(own, key=lambda text: (len(text), text))
        by_variant[name] = Runs(in_order, cube[[own[text] for text in in_order]])
    columns = {name: np.array(texts, dtype=object)[codes[first]] for name, (codes, texts) in coded.items()}
    return pd.DataFrame(columns | {"label": labels[first]}).drop(columns=["variant", "seed"]), by_variant


def from_table(table: pd.DataFrame, ordered: bool | None, subgroups: list[str]) -> Predictions:
    columns = {found[1]: name for name in table if (found := re.fullmatch(PROBABILITY, str(name).strip()))}
    known = {key: key for key in (*KEYS, "fold", "split")} | {column_key(name): name for name in subgroups}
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
    table = table.assign(label=read_labels(table.label, classes, list(columns)), fold=table.get("fold", "0"))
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

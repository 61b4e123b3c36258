"""Reading the columns of a predictions table, however they were typed."""

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.severity import label_key, tidy
from kneesearch.storage.tables import header_key

SPELLINGS = {"patientid": "patient", "imageid": "image", "predicted": "prediction", "predictions": "prediction"}
SUM_TOLERANCE = 0.03
NOT_GIVEN = -1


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
    """The class indices of the `label` or `prediction` column. Only the latter may have empty cells."""
    codes, texts = encode(column)
    index = {label_key(name): position for position, name in enumerate(classes)}
    if not any(key.isdecimal() for key in index):  # Labels may then count the columns from 0.
        index |= {str(position): classes.index(name) for position, name in enumerate(as_written)}
    if column.name == "prediction":
        index[""] = NOT_GIVEN
    if unknown := [text for text in texts if label_key(text) not in index]:
        raise InputError(f"the {column.name} '{unknown[0]}' has no p_ column; the classes are {some(classes, 10)}")
    return np.array([index[label_key(text)] for text in texts])[codes]


def read_folds(column: pd.Series) -> pd.Categorical:
    """The folds in one spelling, so that `Site A` and `site a`, or 2 and 2.0, count as one."""
    codes, texts = encode(column)
    merged, names = pd.factorize(np.array([label_key(text) for text in texts], dtype=object))
    return pd.Categorical.from_codes(merged[codes], names)

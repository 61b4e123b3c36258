"""Reading the cells of a predictions table, however they were typed."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some
from kneesearch.stats.severity import label_key, tidy

SUM_TOLERANCE = 0.03
NOT_GIVEN = -1


def encode(column: pd.Series, numbers_vary: bool = False) -> tuple[np.ndarray, list[str]]:
    """Codes and their texts, in order of appearance. With `numbers_vary`, 2 and 2.0 are one value."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = ["" if pd.isna(value) else str(value).strip() for value in values]
    merged, names = pd.factorize(np.array([tidy(t) for t in texts] if numbers_vary else texts, dtype=object))
    return merged[codes], list(names)


def respelled(column: pd.Series, spelling: Callable[[str], str]) -> pd.Series:
    """Each text in another spelling. Texts that become equal are one category."""
    codes, texts = encode(column)
    merged, names = pd.factorize(np.array([spelling(text) for text in texts], dtype=object))
    return pd.Series(pd.Categorical.from_codes(merged[codes], names), column.index, name=column.name)


def read_numbers(column: pd.Series) -> np.ndarray:
    """With a decimal point or comma, or in percent. Other text is NaN."""
    if column.dtype.kind in "if":
        return column.to_numpy(float)
    texts = column.astype(str).str.normalize("NFKC").str.replace(",", ".")
    numbers = pd.to_numeric(texts.str.removesuffix("%"), errors="coerce").to_numpy(float)
    return np.where(texts.str.endswith("%"), numbers / 100, numbers)


def read_probabilities(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    values = np.column_stack([read_numbers(table[name]) for name in columns])
    valid = (values >= 0).all(1) & (np.abs(values.sum(1) - 1) <= SUM_TOLERANCE)
    if not valid.all():
        row = table[~valid].iloc[0]
        raise InputError(
            f"row {row.name}: the columns {some(columns, 10)} hold {some(row[columns], 10)}, which are not "
            "probabilities that add up to 1. Give one column for every class. If these are logits, apply softmax first."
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
    for code, text in enumerate(texts):
        if label_key(text) not in index:
            fault = f"'{text}' has no column of probabilities. The classes that have one are {some(classes, 10)}"
            raise InputError(f"row {column.index[codes == code][0]}: the {column.name} {fault if text else 'is empty'}")
    return np.array([index[label_key(text)] for text in texts])[codes]


def read_folds(column: pd.Series) -> pd.Categorical:
    """The folds in one spelling, so that `Site A` and `site a`, or 2 and 2.0, count as one."""
    return respelled(column, label_key).array

"""Splitting by patient, with the classes in proportion."""

import numpy as np
import pandas as pd

from kneesearch.data.sheet import NO_LABEL
from kneesearch.errors import InputError, some
from kneesearch.spec.data import MOST_FOLDS, Data, Shares
from kneesearch.stats.severity import label_key
from kneesearch.storage.files import digest

VALIDATION_SHARE_OF_A_FOLD = 0.15


def assign(table: pd.DataFrame, shares: dict[str, float], seed: int) -> pd.Series:
    """A split for each row of `group`, `label` and `pixels`. It depends on no file's name or position.

    Groups are dealt out in a seeded order, large ones and those of rare classes first. Each goes to a split
    that still lacks its rarest class, or else to the one that is furthest behind its share of its classes.
    """
    groups, _ = pd.factorize(table.group)
    labels, classes = pd.factorize(table.label, sort=True)
    counts = np.zeros((groups.max() + 1, len(classes)))
    np.add.at(counts, (groups, labels), 1)
    for name, patients in zip(classes, (counts > 0).sum(0), strict=True):
        if patients < len(shares):
            raise InputError(
                f"data: the class '{name}' needs a patient for each of {', '.join(shares)}, but has only {patients}. "
                "Add images, or merge it with another class in data.classes."
            )
    totals = counts.sum(0)
    rarest = np.where(counts > 0, totals, np.inf).argmin(1)
    names = table.pixels.set_axis(groups).sort_values().groupby(level=0).first()
    luck = [digest(seed, name) for name in names]
    # Sorting groups of one or two knees by size would not help, and would make the deal less random.
    order = np.lexsort((luck, -np.maximum(counts.sum(1), 2), totals[rarest]))
    wanted = np.outer(list(shares.values()), totals) / sum(shares.values())
    dealt = np.zeros_like(wanted)
    split_of = np.empty(len(counts), int)
    for group in order:
        fullness = ((dealt + counts[group] / 2) / wanted) @ (counts[group] / totals)
        split_of[group] = np.lexsort((fullness, dealt[:, rarest[group]] > 0))[0]
        dealt[split_of[group]] += counts[group]
    return pd.Series(np.array(list(shares), dtype=object)[split_of[groups]], table.index)


def folds_by_site(table: pd.DataFrame, column: str) -> pd.Series:
    """A fold for each site, in alphabetical order. A patient seen at several counts for the one with most images."""
    sites = table[f"subgroup:{column}"].fillna("").map(label_key)
    if (lacking := sites.isin(NO_LABEL)).any():
        raise InputError(f"data.folds: the column '{column}' gives no site for {some(table.image[lacking], 3)}")
    sites = sites.groupby(table.group).transform(lambda own: own.mode()[0])
    if not 2 <= sites.nunique() <= MOST_FOLDS:
        raise InputError(f"data.folds: the column '{column}' needs 2 to {MOST_FOLDS} sites, not {sites.nunique()}")
    return sites.map({site: f"fold{index}" for index, site in enumerate(sorted(set(sites)))}).astype(object)


def complete_split(table: pd.DataFrame, data: Data) -> pd.Series:
    """The given splits, with any that are missing carved from the training set."""
    split = table.split.astype(object)
    given = set(split) - {""}
    if any(name.startswith("fold") for name in given):
        if len(given) < 2 or (isinstance(data.folds, int) and data.folds != len(given)):
            raise InputError(f"data.split: the file must have {data.folds or 'several'} folds, but it has {len(given)}")
        return split
    if data.folds:
        if data.split:
            raise InputError("data: set either split or folds, not both")
        if isinstance(data.folds, str):
            return folds_by_site(table, data.folds)
        return assign(table, {f"fold{index}": 1 for index in range(data.folds)}, data.seed)
    shares = (data.split if isinstance(data.split, Shares) else Shares()).model_dump()
    missing = {name: share for name, share in shares.items() if name not in given - {"train"}}
    pool = split.isin(["", "train"])
    if len(missing) > 1 and pool.any():
        split[pool] = assign(table[pool], missing, data.seed)
    return split


def fold_rows(table: pd.DataFrame, seed: int) -> list[dict[str, np.ndarray]]:
    """The `train`, `val` and `test` rows of each fold. Without cross-validation there is one fold."""
    folds = []
    for name in sorted(set(table.split) - {"train", "val", "test"}, key=lambda name: int(name[4:])):
        shares = {"train": 1 - VALIDATION_SHARE_OF_A_FOLD, "val": VALIDATION_SHARE_OF_A_FOLD}
        folds.append(assign(table[table.split != name], shares, seed).reindex(table.index, fill_value="test"))
    return [{name: np.flatnonzero(s == name) for name in Shares.model_fields} for s in folds or [table.split]]

"""The images and patients of tables that were written by different programs."""

import re

import pandas as pd

from kneesearch.stats.columns import respelled
from kneesearch.storage.tables import header_key

FOLDERS_AND_SUFFIX = r"(?i)^.*[/\\]|\.(?:png|jpe?g|dcm|dicom|tiff?|bmp|webp|npy|pt)$"
SIDE = r"(?i)(?:(?<=\d)[ _-]?|[ _/-])(?:l|r|left|right)(?![^\W\d_])"


def bare_name(image: str) -> str:
    return re.sub(FOLDERS_AND_SUFFIX, "", image)


def matching_names(columns: list[pd.Series]) -> list[pd.Series]:
    """Each table's images under one name, where one wrote `test/2/a.png` and another `a`."""
    names = [set(column.unique()) for column in columns]
    if all(own == names[0] for own in names):
        return columns
    short = [respelled(column, bare_name) for column in columns]
    stay_apart = all(column.nunique() == len(own) for column, own in zip(short, names, strict=True))
    merged = len(set().union(*(column.unique() for column in short))) < len(set().union(*names))
    return short if stay_apart and merged else columns


def repeated_id(table: pd.DataFrame, image: str) -> str | None:
    """A column such as `ID` holds patients if one of its values has several images. Otherwise it may count rows."""
    for header in table:
        if header_key(header) in ("id", "case", "caseid") and 1 < table[header].nunique() < table[image].nunique():
            return header
    return None


def knees_of(rows: pd.DataFrame) -> pd.Series:
    """Where one film shows both knees and has a row for each, the side becomes a part of the name."""
    if "side" not in rows or len(rows[["image", "side"]].drop_duplicates()) == rows.image.nunique():
        return rows.image
    return rows.image.astype(str) + " (" + rows.side.astype(str).str.strip().str[:1].str.upper() + ")"


def patients_from_names(images: pd.Series) -> pd.Series:
    """Names that differ only in the side, as `9001695L.png` and `9001695R.png` do, belong to one patient.

    The two knees may lie in the folders of different grades. Where that joins two people, intervals only get wider.
    """

    def patient(image: str) -> str:
        return re.sub(SIDE, "", bare_name(image) if re.search(SIDE, bare_name(image)) else image)

    return respelled(images, patient)

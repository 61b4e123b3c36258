"""Judging a way to group images: a series with an id for each image, which is empty where there is none."""

import pandas as pd

MOST_IMAGES_OF_A_PATIENT = 20
"""On average. A few larger groups are sites, readers or classes."""
MANY_GROUPS = 30


def has_repeats(ids: pd.Series) -> bool:
    return bool(ids[ids != ""].duplicated().any())


def mean_size(ids: pd.Series) -> float:
    given = ids[ids != ""]
    return len(given) / max(1, given.nunique())


def could_be_patients(ids: pd.Series, fewest: int = 4) -> bool:
    count = ids[ids != ""].nunique()
    return count >= MANY_GROUPS or (count >= fewest and mean_size(ids) <= MOST_IMAGES_OF_A_PATIENT)


def nested(inner: pd.Series, outer: pd.Series) -> bool:
    """Whether each group of `inner` lies within one group of `outer`, where both give an id."""
    both = (inner != "") & (outer != "")
    return bool((outer[both].groupby(inner[both]).nunique() <= 1).all())

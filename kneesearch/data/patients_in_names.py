"""Finding patients in the names of files and folders.

Each part of a name that could be an id is one reading. A reading counts if its ids repeat in the way that a patient's
do: on images that differ in side, view or number. The same number in two class folders only counts files.
"""

import re
from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from kneesearch.data.groupings import could_be_patients, has_repeats, mean_size, nested
from kneesearch.data.names import DATE, GENERIC, NOT_A_PERSON, Name
from kneesearch.errors import InputError

CALLED_PATIENT = re.compile(
    r"(?<![^\W_])(patient|pa[cz]iente|pat|pt|p|subject|subj|sub|participant|person|case|pid|mrn)"
    r"[ _#-]?(id|no)?[ _#-]?[a-z]{0,2}\d+(?![0-9a-f]{6})",
    re.IGNORECASE,
)
MOST_NUMBERS = 4
ENOUGH_REPEATS = 0.1
"""The share of the images that must repeat an id, unless the name calls it a patient or gives sides."""
FIX = (
    "Set data.patient_pattern to a regular expression whose group finds the patient, such as '^([^_]+)_', "
    "or set data.patients_in_names to false if the names hold no patients."
)


def unpadded(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


def readings_of_stems(names: list[Name]) -> Iterator[list[str]]:
    """The words before the first number, the words up to each number, and each later number alone."""
    numbered = [[at for at, word in enumerate(name.words) if any(map(str.isdigit, word))] for name in names]
    pairs = list(zip((name.words for name in names), numbered, strict=True))
    yield ["_".join(words[: at[0]] if at else words) for words, at in pairs]
    for k in range(min(MOST_NUMBERS, max(map(len, numbered)))):
        last = [words[at[k]] if k < len(at) and not NOT_A_PERSON.fullmatch(words[at[k]]) else "" for words, at in pairs]
        yield ["_".join(words[: at[k] + 1]) if word else "" for word, (words, at) in zip(last, pairs, strict=True)]
        before = {tuple(words[: at[k]]) for words, at in pairs if k < len(at)}
        if k and len(before) >= len(set(last)) / 2:  # After a few sites or batches, a number only counts files.
            yield [word if len(word) >= 3 else "" for word in last]


def repeats_like_patients(ids: pd.Series, table: pd.DataFrame) -> bool:
    rows = table.assign(id=ids)[ids != ""]
    if rows[rows.marks != ()].groupby("id").marks.nunique().gt(1).sum() >= 2:
        return True

    def share_with_siblings(stems: pd.Series) -> float:
        return (stems.groupby([rows.id, rows.label]).transform("nunique") > 1).mean()

    # A few names such as 21 and 21n come from two counted lots that were poured into one folder.
    unlettered = rows.stem.str.replace(r"(?<=\d)[a-z]+$", "", regex=True)
    if share_with_siblings(unlettered) >= ENOUGH_REPEATS or share_with_siblings(rows.stem) >= 0.5:
        return True
    # One name under two grades: files are counted from 1 in every folder, while a patient's id is met here and there.
    numbers = pd.to_numeric(rows.id.str.extract(r"(\d{1,15})\D*$")[0])
    counts_files = len(rows) >= 0.4 * numbers.groupby(rows.label).max().sum()
    is_code = rows.id.str.fullmatch(r"\D+\d+|\d{5,}") & ~rows.id.str.match(GENERIC)
    return not counts_files and (is_code & rows.id.duplicated(keep=False)).mean() >= 2 * ENOUGH_REPEATS


def plausible_readings(names: list[Name], table: pd.DataFrame) -> list[pd.Series]:
    def series(ids: list[str]) -> pd.Series:
        return pd.Series(ids, table.index, dtype=object).map(unpadded)

    def could_be(ids: pd.Series) -> bool:
        classes = ids.nunique() <= 10 and nested(ids, table.label) and mean_size(ids) > 2
        return has_repeats(ids) and could_be_patients(ids) and not classes

    called = [CALLED_PATIENT.search(name.text) for name in names]
    sure = series([re.sub(r"[\W_]", "", match[0]).casefold() if match else "" for match in called])
    distinct = sure[~table.duplicated(["source", "label"])]
    match = [sure] if has_repeats(distinct) and could_be_patients(sure, fewest=2) else []
    others = []
    for depth in range(max(len(name.folders) for name in names)):
        ids = series([name.folders[depth] if depth < len(name.folders) else "" for name in names])
        if could_be(ids):
            others.append(ids)
    whole = [re.sub("|".join(name.marks), "", name.stem) if name.marks and name.words else "" for name in names]
    for ids in map(series, [*readings_of_stems(names), whole]):
        if could_be(ids) and repeats_like_patients(ids, table):
            others.append(ids)
    if match:  # What a name calls a patient outranks the rest.
        others = [ids.where(sure == "", "") for ids in others]
    return match + sorted(filter(has_repeats, others), key=mean_size, reverse=True)


def as_spelled(id_: str, name: Name) -> str:
    """The id as it stands in a name: `P012` for `p12`."""
    pattern = r"[\W_]*".join(f"0*{part}" if part.isdigit() else part for part in re.findall(r"\d+|[^\W\d_]+", id_))
    match = re.search(rf"(?<!\d){pattern}(?!\d)", name.text, re.IGNORECASE)
    return match[0].replace("/", "_") if match else id_


def patients_in_names(images: pd.Series, labels: pd.Series, splits: pd.Series) -> pd.Series:
    """Each image's patient, or nothing. Where one reading holds another, the one with larger groups is taken.

    Raises:
        InputError: if two readings are plausible and neither holds the other.
    """
    eight_digits = images.str.contains(r"(?<!\d)\d{8}(?!\d)")
    has_dates = not eight_digits.any() or images[eight_digits].map(DATE.search).notna().mean() > 0.8
    names = [Name.of(image, label, has_dates) for image, label in zip(images, labels, strict=True)]
    parts = {"source": [n.text for n in names], "stem": [n.stem for n in names], "marks": [n.marks for n in names]}
    table = pd.DataFrame(parts, images.index).assign(label=labels)
    readings = plausible_readings(names, table)
    for one, other in combinations(readings, 2):
        if not (nested(one, other) or nested(other, one)):
            row = ((one != "") & (other != "")).to_numpy().argmax()
            first, second = (as_spelled(ids.iloc[row], names[row]) for ids in (one, other))
            raise InputError(f"data: the patient of {images.iloc[row]} could be '{first}' or '{second}'. {FIX}")
    ids = pd.Series("", images.index, dtype=object)
    for reading in readings:
        ids = ids.where(ids != "", reading)
    again = (splits.groupby([ids, table.stem]).transform("nunique") > 1) & (ids != "")
    if again.mean() > 2 * ENOUGH_REPEATS and (again.sum() > 10):
        raise InputError(
            f"data: many names, such as {images[again].iloc[0]}, are in several of the given splits. They could be "
            f"the same patients, or each split could have its own numbering. {FIX}"
        )
    first_names = dict(zip(ids[::-1], names[::-1], strict=True))
    return ids.map({id_: as_spelled(id_, name) for id_, name in first_names.items() if id_} | {"": ""})

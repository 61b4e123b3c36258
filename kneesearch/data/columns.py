"""Telling what the columns of a sheet hold, by their headers and their cells."""

import re
from pathlib import Path

import pandas as pd

from kneesearch.data.folders import MOST_GRADES
from kneesearch.data.groupings import could_be_patients, has_repeats, nested
from kneesearch.errors import InputError
from kneesearch.spec.data import Columns
from kneesearch.stats.severity import label_key
from kneesearch.storage.tables import header_key

NUMBER = r"(id|no|nr|num|number|nummer|numero|code|identifier)"
PATIENT = rf"{NUMBER}?(patient|subject|subj|participant|pat|pt|person|case|pa[cz]iente|proband)(en)?{NUMBER}?|pid|mrn"
FILE_HEADERS = (
    r"(image|img|file|relative|rel|dicom)?(file)?path",
    r"(image|img|xray|radiograph)?(file|filename)|(image|img)(name)?|xray|radiograph",
)
ANY_ID = rf"\w*(?<!val){NUMBER}|study|record|chart|(patient|full)?name"
OTHERS_ID = r"image|img|file|site|cent|reader|rater|class|label|grade|project|device|scanner|visit|series|fold|zip|post"
OAI_GRADE = r"v\d\dxrkl"
# For each column, patterns for its header's key, from the most telling to the least.
HEADERS = {
    "image": (*FILE_HEADERS, r"(image|img|file)id|stem", r"name|id", PATIENT),
    "label": (
        r"(class)?label|class(name)?|diagnosis|(kl|oa)?(grade|score)|kl|kellgrenlawrence\w*|severity|target",
        OAI_GRADE,
        r"category|group",
    ),
    "patient": (PATIENT,),
    "split": (r"split|subset|partition|set",),
    "side": (r"(knee|image)?(side|laterality)", r"knee|leg|lr|rl|leftright|seite|lado"),
}
ID_CELL = r"[^\W\d_]+[-_ ]?\d{2,}[\w-]*|\d{5,7}|\d{9,}"


def tiers(role: str, headers: list[str], columns: Columns) -> list[list[str]]:
    """The headers that could have this role, with the most telling first."""
    named = getattr(columns, role)
    patterns = (re.escape(header_key(named)),) if named else HEADERS[role]
    matching = ([header for header in headers if re.fullmatch(p, header_key(header))] for p in patterns)
    return list(filter(None, matching))


def id_headers(headers: list[str]) -> list[str]:
    """Headers such as `ID` and `Study No`, which number something that may be the patient."""
    keys = {header: header_key(header) for header in headers}
    return [header for header, key in keys.items() if re.fullmatch(ANY_ID, key) and not re.search(OTHERS_ID, key)]


def only(candidates: list[str], role: str, path: Path) -> str | None:
    if len(candidates) > 1:
        raise InputError(f"{path}: {' and '.join(candidates)} could each be the {role}. Set data.columns.{role}.")
    return candidates[0] if candidates else None


def find_column(role: str, cells: pd.DataFrame, columns: Columns, path: Path) -> str | None:
    return only(next(iter(tiers(role, list(cells), columns)), []), role, path)


def looks_like_ids(cells: pd.Series) -> bool:
    """Codes, or plain numbers that nearly all occur equally often, which ages and weights do not."""
    sizes = cells.value_counts().value_counts(normalize=True)
    regular = (
        sizes.index[0] > 1 and sizes.iloc[0] > 0.85 and cells.nunique() > MOST_GRADES and cells.str.isdigit().all()
    )
    return could_be_patients(cells) and (regular or cells.str.fullmatch(ID_CELL).mean() > 0.9)


def patient_column(cells: pd.DataFrame, taken: set[str | None], columns: Columns, path: Path) -> str | None:
    """The column that is headed as the patient's, or else one of ids that repeat as a patient's would."""
    candidates = next(iter(tiers("patient", list(cells), columns)), [])
    if not candidates:
        free = [header for header in cells if header not in taken and not re.search(OTHERS_ID, header_key(header))]
        repeating = [h for h in free if has_repeats(cells[h]) and could_be_patients(cells[h], fewest=2)]
        candidates = id_headers(repeating) or [h for h in repeating if looks_like_ids(cells[h])]
    # A patient's id holds all the ids of their studies and knees.
    widest = [one for one in candidates if all(nested(cells[other], cells[one]) for other in candidates)]
    return only(sorted(widest, key=lambda h: (cells[h] == "").sum())[:1] or candidates, "patient", path)


def one_hot_labels(cells: pd.DataFrame, path: Path) -> pd.Series | None:
    """The labels of a sheet that has a column of 0 and 1 for each class, or None if this is no such sheet."""
    digits = cells.map(label_key).replace("", "0")
    digits = digits.loc[:, digits.isin(["0", "1"]).mean() > 0.8]
    marks = digits == "1"
    if marks.shape[1] < 2 or (marks.sum(axis=1) == 1).mean() < 0.5:
        return None
    for header, column in digits.items():
        for line in column.index[~column.isin(["0", "1"])]:
            raise InputError(f"{path}, line {line}: {header} must be 0 or 1, not '{cells[header][line]}'")
    if (several := marks.sum(axis=1) > 1).any():
        names = " and ".join(marks.columns[marks.loc[line := several.idxmax()]])
        raise InputError(f"{path}, line {line}: the image is marked as {names}. Give each image one class.")
    labels = marks.idxmax(axis=1).where(marks.any(axis=1), "")
    return labels.where(~labels.str.fullmatch("unlabell?ed", case=False), "")

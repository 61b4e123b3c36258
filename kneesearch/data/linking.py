"""Which images belong together, as copies or as one patient's, and which must therefore be left out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kneesearch.data.corrections import corrected_copies
from kneesearch.data.listing import UNKNOWN_PATIENT
from kneesearch.data.names import ROBOFLOW
from kneesearch.data.patients import named, person_key


def differ(table: pd.DataFrame, within: str, column: str) -> pd.Series:
    """The rows whose group holds more than one value of `column`."""
    return table.groupby(within)[column].transform("nunique") > 1


def connect(one: Any, other: Any, ask: Any) -> np.ndarray:
    """The connected component of each name in `ask`, given links between the names `one` and `other`."""
    codes, names = pd.factorize(np.array([*one, *other, *ask], dtype=object))
    starts, ends, asked = np.split(codes, [len(one), 2 * len(one)])
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(names), len(names)))
    return connected_components(graph, directed=False)[1][asked]


def copies_by_name(table: pd.DataFrame, shown: pd.Series) -> list[list[str]]:
    """Roboflow's copies of one source differ only after `.rf.`. They keep its label, so another label is a namesake."""
    names = table.file.str.rpartition("/")[2]
    exported = names.map(ROBOFLOW.search).notna()
    sources = names[exported].map(lambda name: name.rpartition(".rf.")[0])
    first = shown[exported].groupby([sources, table.given_label[exported]]).transform("first")
    return [[one, other] for one, other in zip(shown[exported], first, strict=True) if one != other]


def link(table: pd.DataFrame, copies: list[list[str]], parts: list[list[str]]) -> pd.DataFrame:
    """Add `view`, `case`, `copy`, `known` and `group`. Copies of an unknown patient count as one patient."""
    shown = table.pixels.where((table.error == "") & ~table.blank, "file:" + table.file)
    cut_out = set(map(tuple, parts))
    wholes = [pair for pair in copies if tuple(pair) not in cut_out] + copies_by_name(table, shown)
    wholes = corrected_copies(wholes, shown, table.said_copies)
    denied = set(shown[table.said_copies == "no"])
    pairs = wholes + [pair for pair in parts if denied.isdisjoint(pair)]
    table = table.assign(patient=table.patient.mask(table.said_patient != "", named(table.said_patient)))
    table["view"] = connect([pair[0] for pair in wholes], [pair[1] for pair in wholes], shown)
    table["case"] = table.groupby(["view", "part"]).ngroup()
    table["copy"] = connect([pair[0] for pair in pairs], [pair[1] for pair in pairs], shown)
    table["known"] = table.patient != ""
    stand_in = UNKNOWN_PATIENT + shown.sort_values().groupby(table["copy"]).transform("first")
    table["patient"] = table.patient.where(table.known, stand_in)
    person = person_key(table.patient)
    table["group"] = connect(person, table["copy"], person)
    return table


def exclusions(table: pd.DataFrame) -> pd.Series:
    """Why each image is left out. A given test set stays whole; what leaks into it is dropped elsewhere."""
    reasons = pd.Series("", table.index, dtype=object)
    protected = table.split == "test"
    tested = protected & (table.said_use != "no")
    doubted = table.said_use != "yes"  # The user can overrule every reason but a leak.

    def exclude(rows: pd.Series, reason: str) -> None:
        reasons[rows & ~protected & (reasons == "")] = reason

    reasons[table.error != ""] = "unreadable"
    reasons[table.said_use == "no"] = "by the corrections file"
    exclude(table.blank & doubted, "blank")
    without_knee = (reasons == "") & (table.problem != "")  # Even in a test set, it has nothing to crop.
    reasons[without_knee] = table.problem[without_knee]
    exclude(
        differ(table[table.said_use != "no"], "case", "label").reindex(table.index, fill_value=False) & doubted,
        "copies have different labels",
    )
    exclude(table["copy"].isin(table["copy"][tested]), "copy of a test image")
    exclude(table.group.isin(table.group[tested]), "patient is in the test set")
    for held_out in sorted(set(table.split) - {"", "train", "test"}):
        inside = (table.split == held_out) & (reasons == "")
        leaking = table.group.isin(table.group[inside]) & (table.split != held_out)
        exclude(leaking, f"patient or copy is in {held_out}")
    exclude((table.pixels + table.part).where(reasons == "").duplicated() & doubted, "exact copy")
    reasons[(reasons == "") & (table.file + "#" + table.part).where(reasons == "").duplicated()] = "exact copy"
    return reasons

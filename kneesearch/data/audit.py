"""The audit: what is wrong with a data set, and which images must therefore be left out."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kneesearch.data.listing import NO_LABEL, UNKNOWN_PATIENT, Listing, list_images
from kneesearch.data.polarity import Polarity
from kneesearch.data.scan import scan
from kneesearch.data.shortcuts import find_shortcuts
from kneesearch.progress import Progress
from kneesearch.spec.data import Data

OAI_NAME = re.compile(r"(?<![0-9a-z])(9\d{6})(?:[ _-]?(?:l|r|left|right)|_\d)(?![a-z])", re.IGNORECASE)
ANONYMOUS = NO_LABEL | {"anonymous", "anonymized", "anonymised", "anon", "unknown", "none"}
LISTS_OF_FILES = (
    "duplicate_groups",
    "label_conflicts",
    "disputed_test_labels",
    "leaks",
    "negatives",
    "blank",
    "unreadable",
    "errors",
)


@dataclass(frozen=True)
class Audit:
    listing: Listing
    table: pd.DataFrame
    """The listing's columns and the scan's, and:

    - `copy`: the same number for all copies of one radiograph;
    - `group`: the same number for images linked by copies or by their patient;
    - `excluded`: why the image is left out, or empty.
    """
    warped_copies: bool
    polarity: Polarity

    @property
    def kept(self) -> pd.DataFrame:
        return self.table[self.table.excluded == ""]

    @cached_property
    def findings(self) -> dict[str, Any]:
        """What `audit --json` prints. It names files, so it stays on the user's machine."""
        table, listing = self.table, self.listing
        unreadable, readable = table[table.error != ""], table[table.error == ""]
        copies = readable[readable["copy"].duplicated(keep=False)]
        conflicts = copies[differ(copies, "copy", "label")]
        excluded = listing.skipped | dict(zip(table.image, table.excluded, strict=True))
        return {
            "images": len(table),
            "patients": int(table.patient[table.known | (table.error == "")].str.casefold().nunique()),
            "images_without_patient": int((~readable.known).sum()),
            "classes": listing.classes,
            "ordered": listing.ordered,
            "synthetic": listing.synthetic,
            "class_counts": {name: int((table.label == name).sum()) for name in listing.classes},
            "searched_warped_copies": self.warped_copies,
            "duplicate_groups": images_by(copies, "copy"),
            "label_conflicts": images_by(conflicts, "copy"),
            "disputed_test_labels": list(conflicts.image[conflicts.split == "test"]),
            "leaks": images_by(readable[differ(readable, "group", "split")], "group"),
            "negatives": list(table.image[table.negative]),
            "blank": list(table.image[table.blank]),
            "unreadable": list(unreadable.image),
            "errors": dict(zip(unreadable.image, unreadable.error, strict=True)),
            "shortcuts": find_shortcuts(readable),
            "exclusions": [{"image": image, "reason": why} for image, why in sorted(excluded.items()) if why],
            "kept": len(self.kept),
            "notes": listing.notes,
        }

    def summary(self) -> dict[str, Any]:
        """The findings as counts, with no file name and no patient."""
        findings = dict(self.findings)
        findings["exclusions"] = dict(Counter(item["reason"] for item in findings["exclusions"]))
        return findings | {key: len(findings[key]) for key in LISTS_OF_FILES}


def differ(table: pd.DataFrame, within: str, column: str) -> pd.Series:
    """The rows whose group holds more than one value of `column`."""
    return table.groupby(within)[column].transform("nunique") > 1


def images_by(table: pd.DataFrame, column: str) -> list[list[str]]:
    return sorted(list(images) for _, images in table.groupby(column).image)


def connect(one: Any, other: Any, ask: Any) -> np.ndarray:
    """The connected component of each name in `ask`, given links between the names `one` and `other`."""
    codes, names = pd.factorize(np.array([*one, *other, *ask], dtype=object))
    starts, ends, asked = np.split(codes, [len(one), 2 * len(one)])
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(names), len(names)))
    return connected_components(graph, directed=False)[1][asked]


def find_patients(table: pd.DataFrame) -> list[str]:
    """From the spec or manifest, else the DICOM header, else an OAI-style name. Empty if unknown."""
    placeholder = table.dicom_patient.nunique() == 1  # What some anonymisers leave.
    patients = []
    for image, given, dicom in zip(table.image, table.patient, table.dicom_patient, strict=True):
        oai = OAI_NAME.search(Path(image).name)
        sources = (re.sub(r"^(\d+)\.0$", r"\1", given), "" if placeholder else dicom, oai[1] if oai else "")
        patients.append(next((name for name in sources if name.casefold() not in ANONYMOUS), ""))
    return patients


def person_key(patients: pd.Series) -> pd.Series:
    """7, 007 and a difference of letter case may be one patient; keeping them together costs nothing."""
    return patients.str.normalize("NFKC").str.casefold().str.lstrip("0")


def link(table: pd.DataFrame, copies: list[list[str]]) -> pd.DataFrame:
    """Add `copy`, `known` and `group`. Where the patient is unknown, each group of copies counts as one."""
    shown = table.pixels.where((table.error == "") & ~table.blank, "file:" + table.image)
    table = table.assign(patient=find_patients(table))
    table["copy"] = connect([pair[0] for pair in copies], [pair[1] for pair in copies], shown)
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

    def exclude(rows: pd.Series, reason: str) -> None:
        reasons[rows.reindex(table.index, fill_value=False) & ~protected & (reasons == "")] = reason

    reasons[table.error != ""] = "unreadable"
    exclude(table.blank, "blank")
    exclude(differ(table, "copy", "label"), "copies have different labels")
    exclude(table["copy"].isin(table["copy"][protected]), "copy of a test image")
    exclude(table.group.isin(table.group[protected]), "patient is in the test set")
    for held_out in sorted(set(table.split) - {"", "train", "test"}):
        inside = (table.split == held_out) & (reasons == "")
        leaking = table.group.isin(table.group[inside]) & (table.split != held_out)
        exclude(leaking, f"patient or copy is in {held_out}")
    exclude(table.pixels[reasons == ""].duplicated(), "exact copy")
    return reasons


def audit(data: Data, progress: Progress, subgroups: list[str] | None = None, *, external: bool = False) -> Audit:
    """`external` data is all test data: any split folders mean nothing, and it may lack some of the classes."""
    listing = list_images(data, subgroups or [], external)
    found = scan([listing.root / image for image in listing.table.image], data.warped_copies, progress)
    table = link(pd.concat([listing.table, found.facts], axis=1), found.copies)
    return Audit(listing, table.assign(excluded=exclusions(table)), data.warped_copies, found.polarity)

"""The audit: what is wrong with a data set, and which images must therefore be left out."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from kneesearch.data.cases import Films, find_cases
from kneesearch.data.corrections import corrected_polarity
from kneesearch.data.framing import Framing
from kneesearch.data.linking import differ, exclusions, link
from kneesearch.data.listing import Listing, list_images
from kneesearch.data.patients import find_patients
from kneesearch.data.polarity import Polarity
from kneesearch.data.scan import scan
from kneesearch.data.shortcuts import find_shortcuts
from kneesearch.errors import InputError
from kneesearch.progress import Progress
from kneesearch.spec.data import Data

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

    - `regions`, `part` and `problem`: the fields of its `Case`;
    - `copy`: the same number for all copies of one radiograph;
    - `view`: the same, but each knee that was cut from a film of both has its own, and may have its own label;
    - `case`: as `view`, but the knees of a film that has a row for each are told apart;
    - `group`: the same number for images linked by copies or by their patient;
    - `excluded`: why the image is left out, or empty.
    """
    warped_copies: bool
    polarity: Polarity
    conclusions: list[str] = field(default_factory=list)
    """How sheets and names were read, with examples that name files and patients."""
    films: Films = field(default_factory=Films)

    @property
    def kept(self) -> pd.DataFrame:
        return self.table[self.table.excluded == ""]

    @cached_property
    def findings(self) -> dict[str, Any]:
        """What `audit --json` prints. It names files, so it stays on the user's machine."""
        table, listing = self.table, self.listing
        unreadable, readable = table[table.error != ""], table[table.error == ""]
        copies = readable[differ(readable, "copy", "file")]
        conflicts = copies[differ(copies, "case", "label")]
        excluded = listing.skipped | dict(zip(table.image, table.excluded, strict=True))
        return {
            "images": len(table),
            "patients": int(table.patient[table.known | (table.error == "")].str.casefold().nunique()),
            "images_without_patient": int((~readable.known).sum()),
            "classes": listing.classes,
            "ordered": listing.ordered,
            "given_sets": sorted(set(table.split) - {""}),
            "synthetic": listing.synthetic,
            "class_counts": {name: int((table.label == name).sum()) for name in listing.classes},
            "searched_warped_copies": self.warped_copies,
            "duplicate_groups": images_by(copies, "copy"),
            "label_conflicts": images_by(copies[copies["copy"].isin(conflicts["copy"])], "copy"),
            "disputed_test_labels": list(conflicts.image[conflicts.split == "test"]),
            "leaks": images_by(readable[differ(readable, "group", "split")], "group"),
            "negatives": list(table.image[table.negative]),
            "blank": list(table.image[table.blank]),
            "unreadable": list(unreadable.image),
            "errors": dict(zip(unreadable.image, unreadable.error, strict=True)),
            "shortcuts": find_shortcuts(readable),
            **self.knee_findings(),
            "exclusions": [{"image": image, "reason": why} for image, why in sorted(excluded.items()) if why],
            "kept": len(self.kept),
            "kept_patients": int(self.kept.group.nunique()),
            "notes": listing.notes + self.films.notes,
            "conclusions": self.conclusions,
        }

    def knee_findings(self) -> dict[str, Any]:
        """Nothing if no image is to be cropped."""
        if not self.films.regions:
            return {}
        cropped = self.kept[self.kept.file.isin(self.films.regions)]
        counts = {
            "films": cropped.file.nunique(),
            "knees": sum(map(len, cropped.regions)),
            "cases_of_two_knees": sum(len(regions) > 1 for regions in cropped.regions),
            "corrected_films": len(self.films.corrected & set(cropped.file)),
        }
        return {"cropped": counts}

    def summary(self) -> dict[str, Any]:
        """The findings as counts, with no file name and no patient."""
        findings = {key: value for key, value in self.findings.items() if key != "conclusions"}
        findings["exclusions"] = dict(Counter(item["reason"] for item in findings["exclusions"]))
        return findings | {key: len(findings[key]) for key in LISTS_OF_FILES}


def images_by(table: pd.DataFrame, column: str) -> list[list[str]]:
    return sorted(list(images) for _, images in table.groupby(column).image)


def audit(
    data: Data,
    progress: Progress,
    subgroups: list[str] | None = None,
    *,
    external: bool = False,
    framing: Framing | None = None,
) -> Audit:
    """`external` data is all test data: any split folders mean nothing, and it may lack some of the classes.

    With a model's `framing`, the images are cropped as that model's were.
    """
    listing = list_images(data, subgroups or [], external)
    scanned = scan([listing.root / image for image in listing.table.file], data.warped_copies, progress)
    table = pd.concat([listing.table, scanned.facts], axis=1)
    cases, films = find_cases(table, listing, data, framing, progress)
    table = table.join(pd.DataFrame(map(vars, cases), dtype=object))
    patients, conclusions = find_patients(table, data)
    polarity, negative = corrected_polarity(scanned.polarity, table, table.said_inverted)
    table = link(table.assign(**patients, negative=negative), scanned.copies, scanned.parts)
    if listing.passed_over and table.known.mean() < 0.5:
        raise InputError(
            f"A sheet may hold the patients, but cannot be used. {listing.passed_over} "
            'To go on without any sheet, add --set "data.sheets=[]".'
        )
    table["excluded"] = exclusions(table)
    return Audit(listing, table, data.warped_copies, polarity, listing.conclusions + conclusions, films)

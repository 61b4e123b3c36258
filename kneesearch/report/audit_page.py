"""The audit as a page with the pictures side by side. It names files, so it is never logged to MLflow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kneesearch.data.audit import Audit
from kneesearch.data.images import read_image
from kneesearch.data.scan import image_threads
from kneesearch.errors import some
from kneesearch.report.audit_crops import crop_cards, small_picture
from kneesearch.report.audit_summary import SKIPPED, audit_table, audit_warnings, framing_sentences
from kneesearch.report.templates import render
from kneesearch.storage.files import atomic

MOST_GROUPS = 100
"""With pictures, in each section. Leaks are all shown."""
MOST_IN_A_GROUP = 10


@dataclass(frozen=True)
class Group:
    caption: str
    cards: list[dict[str, Any]]
    more: list[str]
    """The names of the images that have no card."""


def outcome(row: Any) -> str:
    if row.excluded:
        return f"left out: {row.excluded}"
    return "kept, and inverted back" if row.negative else "kept"


def what_was_done(rows: pd.DataFrame) -> str:
    kept = int((rows.excluded == "").sum())
    everyone = "Both" if len(rows) == 2 else f"All {len(rows)}"
    if not kept:
        return f"{everyone} are left out."
    together = " in one split, so they cannot leak" if kept > 1 else ""
    if kept == len(rows):
        return f"{everyone} are kept{together}."
    return f"{len(rows) - kept} left out, and {kept} kept{together}."


def group_of(rows: pd.DataFrame, caption: str, first: pd.Series | None = None) -> Group:
    """The images marked as `first` lead, and are shown however many they are."""
    most = MOST_IN_A_GROUP
    if first is not None:
        rows, most = pd.concat([rows[first], rows[~first]]), max(most, int(first.sum()))
    cards = [
        {"image": row.image, "label": row.label, "split": row.split, "outcome": outcome(row)}
        | {"patient": row.patient if row.known else ""}
        for row in rows.head(most).itertuples()
    ]
    return Group(caption, cards, list(rows.image[most:]))


def copies(rows: pd.DataFrame) -> Group:
    kind = "identical images" if rows.pixels.nunique() == 1 else "copies of one radiograph"
    return group_of(rows, f"{len(rows)} {kind}. {what_was_done(rows)}", ~rows.duplicated(["label", "split"]))


def leak(rows: pd.DataFrame) -> Group:
    """Shows both ends of every copy that crosses the splits, and each patient in each of their splits."""
    patients = sorted(set(rows.patient[rows.known]))
    crossing = rows.groupby("copy").split.transform("nunique") > 1
    causes = (crossing & ~rows.duplicated(["copy", "split"])) | (rows.known & ~rows.duplicated(["patient", "split"]))
    who = f"Patient {some(patients)}" if patients else "An unnamed patient"
    if len(patients) > 1:
        who = f"Patients {some(patients)}, who share a radiograph"
    cause = "copies of one radiograph" if crossing.any() else "images of this patient"
    splits = " and ".join(sorted(set(rows.split)))
    return group_of(rows, f"{who}: {cause} lie in {splits}. {what_was_done(rows)}", causes)


def sections_of(audit: Audit) -> list[dict[str, Any]]:
    findings, table = audit.findings, audit.table.set_index("image", drop=False)
    conflicts = {group[0] for group in findings["label_conflicts"]}
    plain = [group for group in findings["duplicate_groups"] if group[0] not in conflicts]

    def singles(rows: pd.DataFrame) -> Group:
        return group_of(rows, "")

    def batches(key: str) -> list[list[str]]:
        return [findings[key][at : at + MOST_IN_A_GROUP] for at in range(0, len(findings[key]), MOST_IN_A_GROUP)]

    kinds = [
        ("leaks", findings["leaks"], leak, len(findings["leaks"])),
        ("conflicts", findings["label_conflicts"], copies, MOST_GROUPS),
        ("copies", plain, copies, MOST_GROUPS),
        ("inverted", batches("negatives"), singles, MOST_GROUPS),
        ("blank", batches("blank"), singles, MOST_GROUPS),
    ]
    return [
        {"kind": kind, "groups": [describe(table.loc[images]) for images in groups], "pictured": pictured}
        for kind, groups, describe, pictured in kinds
        if groups
    ]


def write_audit_page(audit: Audit, path: Path, pictures: bool) -> None:
    files = dict(zip(audit.table.image, audit.table.file, strict=True))

    def picture(image: str) -> bytes:
        return small_picture(read_image(audit.listing.root / files[image]))

    sections, summary = sections_of(audit), audit.summary()
    groups = [group for section in sections for group in section["groups"][: section["pictured"]]]
    shown = list({card["image"] for group in groups for card in group.cards}) if pictures else []
    with image_threads() as pool:
        made = dict(zip(shown, pool.map(picture, shown), strict=True))
        crops = crop_cards(audit, pool, pictures)
    page = render(
        "audit.html",
        findings=audit.findings,
        table=audit_table(summary),
        warnings=audit_warnings(summary) + ([] if audit.warped_copies else [SKIPPED]),
        framing=framing_sentences(summary),
        crops=crops,
        sections=sections,
        pictures=made,
    )
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8")

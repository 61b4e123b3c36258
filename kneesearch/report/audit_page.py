"""The audit as a page with the pictures side by side. It names files, so it is never logged to MLflow."""

from pathlib import Path

import cv2

from kneesearch.data.audit import Audit
from kneesearch.data.images import read_image
from kneesearch.data.preprocess import prepare
from kneesearch.report.audit_summary import audit_table, audit_warnings
from kneesearch.report.templates import render
from kneesearch.spec.settings import Preprocess

MOST_GROUPS = 100
MOST_IN_A_GROUP = 8


def write_audit_page(audit: Audit, path: Path, pictures: bool) -> None:
    findings, rows = audit.findings, audit.table.set_index("image")

    def card(image: str) -> dict[str, object]:
        small = prepare(read_image(audit.listing.root / image), 160, Preprocess()) if pictures else None
        picture = None if small is None else cv2.imencode(".jpg", small)[1].tobytes()
        return {"image": image, "picture": picture, **rows.loc[image, ["label", "split", "excluded"]]}

    conflicts = {group[0] for group in findings["label_conflicts"]}
    negatives, blank = (
        [findings[key][at : at + MOST_IN_A_GROUP] for at in range(0, len(findings[key]), MOST_IN_A_GROUP)]
        for key in ("negatives", "blank")
    )
    groups = {
        "Copies with different labels": findings["label_conflicts"],
        "Patients or copies that cross the given splits": findings["leaks"],
        "Copies": [group for group in findings["duplicate_groups"] if group[0] not in conflicts],
        "Negatives, which a sweep inverts": negatives,
        "Blank images": blank,
    }
    sections = [
        {
            "title": title,
            "groups": [[card(image) for image in group[:MOST_IN_A_GROUP]] for group in found[:MOST_GROUPS]],
            "cut": len(found) > MOST_GROUPS or any(len(group) > MOST_IN_A_GROUP for group in found),
        }
        for title, found in groups.items()
        if found
    ]
    summary = audit.summary()
    page = render(
        "audit.html",
        findings=findings,
        table=audit_table(summary),
        warnings=audit_warnings(summary) + findings["notes"],
        sections=sections,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")

"""What the audit found, as sentences and as a table of counts."""

from typing import TYPE_CHECKING, Any

from kneesearch.progress import Progress
from kneesearch.report.table import Table

if TYPE_CHECKING:
    from kneesearch.data.dataset import Dataset


def audit_warnings(audit: dict[str, Any]) -> list[str]:
    """What a reader must know of the data before trusting any score."""
    found = []
    if audit["synthetic"]:
        found.append("Synthetic data: these images are generated phantoms, and say nothing about real knees.")
    if count := audit["images_without_patient"]:
        found.append(
            f"Patient separation could not be verified: {count:,} image(s) name no patient, so each group of "
            "copies counts as one. Two knees of one person may lie in different splits."
        )
    if count := audit["disputed_test_labels"]:
        found.append(f"{count:,} test image(s) have a copy with another label. They stay in the test set.")
    found += [
        f"Shortcut: {shortcut['feature']} alone predicts the class with a balanced accuracy of "
        f"{shortcut['balanced_accuracy']:.2f}, where chance is {shortcut['chance']:.2f}."
        for shortcut in audit["shortcuts"]
    ]
    return found


def audit_table(summary: dict[str, Any]) -> Table:
    counts = {
        "images": summary["images"],
        "patients": summary["patients"],
        "images that name no patient": summary["images_without_patient"],
        "groups of copies": summary["duplicate_groups"],
        "groups of copies with different labels": summary["label_conflicts"],
        "disputed test labels": summary["disputed_test_labels"],
        "patients or copies that cross the given splits": summary["leaks"],
        "negatives": summary["negatives"],
        "blank images": summary["blank"],
        "unreadable files": summary["unreadable"],
        "shortcuts": len(summary["shortcuts"]),
        **{f"left out: {reason}": count for reason, count in summary["exclusions"].items()},
        "images used": summary["kept"],
    }
    return Table("The data audit.", ["finding", "count"], [[name, f"{count:,}"] for name, count in counts.items()])


def announce_dataset(dataset: "Dataset", progress: Progress) -> None:
    """Tell the user which images a sweep uses."""
    audit, splits = dataset.audit.summary(), dataset.table.split.value_counts()
    progress.say(
        f"{'Synthetic data' if audit['synthetic'] else 'Data'}: {audit['kept']:,} images of "
        f"{dataset.table.patient.nunique():,} patients ({', '.join(f'{n:,} {s}' for s, n in splits.items())}); "
        f"classes {', '.join(dataset.classes)}"
    )
    for reason, count in audit["exclusions"].items():
        progress.say(f"Left out: {count:,} image(s), {reason}")
    for note in audit["notes"] + audit_warnings(audit | {"synthetic": False}):
        progress.say(note)

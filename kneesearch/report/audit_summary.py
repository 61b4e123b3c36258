"""What the audit found, as sentences and as a table of counts."""

from typing import TYPE_CHECKING, Any

from kneesearch.progress import Progress
from kneesearch.report.table import Table

if TYPE_CHECKING:
    from kneesearch.data.audit import Audit
    from kneesearch.data.dataset import Dataset

LARGE_LOSS = 0.1
NOT_IMAGES_OF_THE_SET = ("in auto_test", "file is missing")
SKIPPED = (
    "The search for turned, zoomed and cropped copies was skipped (--quick, or data.warped_copies is off). "
    "Such copies may still lie in different splits."
)


def large_loss(audit: dict[str, Any]) -> list[str]:
    """A sentence if more than a tenth of the images are left out, and otherwise none."""
    reasons = {why: count for why, count in audit["exclusions"].items() if why not in NOT_IMAGES_OF_THE_SET}
    lost = sum(reasons.values())
    total = lost + audit["kept"]
    if lost <= LARGE_LOSS * total:
        return []
    listed = "; ".join(f"{why}: {count:,}" for why, count in sorted(reasons.items(), key=lambda item: -item[1]))
    return [
        f"The audit leaves out {lost:,} of the {total:,} images, which is {lost / total:.0%} ({listed}). "
        "`kneesearch audit` shows them. Its options --findings and --knees write files in which you can overrule it."
    ]


def audit_warnings(audit: dict[str, Any]) -> list[str]:
    """What a reader must know of the data before trusting any score."""
    found = large_loss(audit)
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


def framing_sentences(audit: dict[str, Any]) -> list[str]:
    """What was done to whole films. There is nothing to say of a set of crops."""
    if not (cropped := audit.get("cropped")):
        return []
    found = [f"A detector found {cropped['knees']:,} knee(s) in {cropped['films']:,} whole film(s)."]
    if count := cropped["corrected_films"]:
        found.append(f"In {count:,} of these films, a file of corrections gave the knees' positions.")
    if count := cropped["cases_of_two_knees"]:
        found.append(
            f"{count:,} film(s) show both knees but have one label. Each counts as one case, with the mean of its "
            "two knees' probabilities."
        )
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
        "inverted images": summary["negatives"],
        "blank images": summary["blank"],
        "unreadable files": summary["unreadable"],
        "shortcuts": len(summary["shortcuts"]),
        **{f"left out: {reason}": count for reason, count in summary["exclusions"].items()},
        "images used": summary["kept"],
    }
    return Table("The data audit.", ["finding", "count"], [[name, f"{count:,}"] for name, count in counts.items()])


def describe_data(found: "Audit", splits: str = "") -> list[str]:
    """The lines with which `init` and a sweep begin. They name files, so they are only ever printed."""
    audit = found.summary()
    loss = large_loss(audit)
    return [
        *loss,
        f"{'Synthetic data' if audit['synthetic'] else 'Data'}: {audit['kept']:,} images of "
        f"{audit['kept_patients']:,} patients{splits}; classes {', '.join(audit['classes'])}",
        *(f"Left out: {count:,} image(s), {reason}" for reason, count in audit["exclusions"].items()),
        *found.conclusions,
        *framing_sentences(audit),
        *audit["notes"],
        *audit_warnings(audit | {"synthetic": False})[len(loss) :],
    ]


def announce_dataset(dataset: "Dataset", progress: Progress) -> None:
    """Tell the user which images a sweep uses."""
    splits = ", ".join(f"{count:,} {name}" for name, count in dataset.table.split.value_counts().items())
    for line in describe_data(dataset.audit, f" ({splits})"):
        progress.say(line)

"""What the audit found, as sentences and as a table of counts."""

from typing import TYPE_CHECKING, Any

from kneesearch.progress import Progress
from kneesearch.report.numbers import count
from kneesearch.report.table import Table
from kneesearch.words import counted, listed

if TYPE_CHECKING:
    from kneesearch.data.audit import Audit
    from kneesearch.data.dataset import Dataset

LARGE_LOSS = 0.1
NOT_IMAGES_OF_THE_SET = ("in auto_test", "file is missing")
SKIPPED = (
    "The search for rotated, zoomed and cropped copies was skipped (--quick, or data.warped_copies is off). "
    "Such copies may still lie in different splits."
)


def large_loss(audit: dict[str, Any]) -> list[str]:
    """A sentence if more than a tenth of the images are left out, and otherwise none."""
    reasons = {why: amount for why, amount in audit["exclusions"].items() if why not in NOT_IMAGES_OF_THE_SET}
    lost = sum(reasons.values())
    total = lost + audit["kept"]
    if lost <= LARGE_LOSS * total:
        return []
    causes = "; ".join(f"{why}: {amount:,}" for why, amount in sorted(reasons.items(), key=lambda item: -item[1]))
    return [
        f"The audit leaves out {lost:,} of the {total:,} images, which is {lost / total:.0%} ({causes}). "
        "`kneesearch audit` shows them. To correct its decisions, use its options --findings and --knees."
    ]


def audit_warnings(audit: dict[str, Any]) -> list[str]:
    """What a reader must know of the data before trusting any score."""
    texts = large_loss(audit)
    if audit["synthetic"]:
        texts.append("Synthetic data: these images are generated phantoms, and say nothing about real knees.")
    if unknown := audit["images_without_patient"]:
        texts.append(
            f"The patient is not known for {counted(unknown, 'image')}. Each such image, with its copies, counts as "
            "one patient, so two images of one person may lie in different splits."
        )
    if disputed := audit["disputed_test_labels"]:
        texts.append(f"The test set keeps {counted(disputed, 'image')} for which a copy has another label.")
    if shortcuts := audit["shortcuts"]:
        scores = listed(f"{each['balanced_accuracy']:.2f} from {each['feature']} alone" for each in shortcuts)
        texts.append(
            f"Shortcut: the class can be guessed without seeing any bone. The balanced accuracy is {scores}, where "
            f"chance gives {shortcuts[0]['chance']:.2f}. A model may learn this in place of the anatomy."
        )
    return texts


def has_rows_for_knees(audit: dict[str, Any]) -> bool:
    """Whether some film counts as two images, since each of its knees has its own label."""
    cropped = audit.get("cropped")
    return cropped is not None and cropped["knees"] - cropped["cases_of_two_knees"] > cropped["films"]


def framing_sentences(audit: dict[str, Any]) -> list[str]:
    """What was done to whole films. There is nothing to say of a set of crops."""
    if not (cropped := audit.get("cropped")):
        return []
    texts = [f"The detector found {counted(cropped['knees'], 'knee')} in {counted(cropped['films'], 'whole film')}."]
    if corrected := cropped["corrected_films"]:
        texts.append(f"In {corrected:,} of these films, the knees' positions come from your file of knees.")
    if has_rows_for_knees(audit):
        texts.append("Where each knee of a film has its own label, each knee counts as one image.")
    if pairs := cropped["cases_of_two_knees"]:
        texts.append(
            f"In {counted(pairs, 'film')}, two knees share one label. Such a film counts as one image, and its "
            "probabilities are the mean of its two knees."
        )
    return texts


def audit_table(summary: dict[str, Any]) -> Table:
    counts = {
        "images": summary["images"],
        "patients": summary["patients"],
        "images whose patient is not known": summary["images_without_patient"],
        "groups of copies": summary["duplicate_groups"],
        "groups of copies with different labels": summary["label_conflicts"],
        "test images whose copy has another label": summary["disputed_test_labels"],
        "patients or copies in several of the given splits": summary["leaks"],
        "inverted images": summary["negatives"],
        "blank images": summary["blank"],
        "unreadable files": summary["unreadable"],
        "shortcuts": len(summary["shortcuts"]),
        **{f"left out: {reason}": amount for reason, amount in summary["exclusions"].items()},
        "images used": summary["kept"],
    }
    return Table("The data audit.", ["finding", "count"], [[name, count(value)] for name, value in counts.items()])


def describe_data(audited: "Audit", splits: str = "") -> list[str]:
    """The lines with which `init` and a sweep begin. They name files, so they are only ever printed."""
    audit = audited.summary()
    loss = large_loss(audit)
    return [
        *loss,
        f"{'Synthetic data' if audit['synthetic'] else 'Data'}: {audit['kept']:,} images of "
        f"{audit['kept_patients']:,} patients{splits}; classes {', '.join(audit['classes'])}",
        *(f"Left out: {counted(amount, 'image')} ({reason})" for reason, amount in audit["exclusions"].items()),
        *audited.conclusions,
        *framing_sentences(audit),
        *audit["notes"],
        *audit_warnings(audit | {"synthetic": False})[len(loss) :],
    ]


def announce_dataset(dataset: "Dataset", progress: Progress) -> None:
    """Tell the user which images a sweep uses."""
    splits = ", ".join(f"{size:,} {name}" for name, size in dataset.table.split.value_counts().items())
    for line in describe_data(dataset.audit, f" ({splits})"):
        progress.say(line)
    if dataset.validation_was_mended:
        progress.say(
            "The validation set had too few patients or classes to choose between models, so some patients were "
            "moved into it from the training set."
        )

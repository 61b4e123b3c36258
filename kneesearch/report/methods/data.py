"""The methods: which images were used, and how they were divided."""

from typing import Any

from kneesearch.data.split import VALIDATION_SHARE_OF_A_FOLD
from kneesearch.report.audit_summary import has_rows_for_knees
from kneesearch.report.film_methods import found_knees
from kneesearch.report.kinds import EvaluationReport, SweepReport
from kneesearch.report.numbers import percent
from kneesearch.spec.data import Data, Shares
from kneesearch.words import capitalised, counted, listed, sentences

SETS = {"train": "training set", "val": "validation set", "test": "test set"}


def images_word(audit: dict[str, Any]) -> str:
    real = "images of single knees" if has_rows_for_knees(audit) else "radiographs"
    return "synthetic knee phantoms" if audit["synthetic"] else real


def screening(audit: dict[str, Any]) -> str:
    copies = "duplicates, including rotated and cropped copies" if audit["searched_warped_copies"] else "duplicates"
    reasons = [f"{reason}: {amount:,}" for reason, amount in audit["exclusions"].items()]
    excluded = "No image was excluded."
    if reasons:
        excluded = f"We excluded {counted(sum(audit['exclusions'].values()), 'image')} ({'; '.join(reasons)})."
    return f"The files were screened automatically for unreadable and blank images and for {copies}. {excluded}"


def selection(data: Data) -> str:
    conditions = [f"{column} was {listed(values, 'or')}" for column, values in data.where.items()]
    merged = [f"{name} ({listed(labels)})" for name, labels in (data.classes or {}).items() if list(labels) != [name]]
    return sentences(
        f"Only images for which {listed(conditions)} were eligible." if conditions else "",
        f"These classes were formed from the original labels given in brackets: {listed(merged)}." if merged else "",
        "The results of the screening were reviewed and corrected." if data.corrections else "",
        "Patients were identified by a pattern in the file names." if data.patient_pattern else "",
        "" if data.patients_in_names else "File names were not searched automatically for patient identifiers.",
    )


def partition(report: SweepReport, data: Data) -> str:
    if report.folds == 1:
        sizes = listed(
            f"the {title} had {counted(split.images, 'image')} of {counted(split.patients, 'patient')}"
            for name, title in SETS.items()
            for split in [report.splits[name]]
        )
        return f"{origin_of_split(report, data)} {capitalised(sizes)}."
    if report.folds_are_sites:
        folds = f"We left out each of {report.folds} sites in turn as the test set (by the column {data.folds})."
    elif isinstance(data.split, str):
        folds = f"We used {report.folds}-fold cross-validation, with folds that were fixed in advance."
    else:
        folds = f"We used {report.folds}-fold cross-validation, with random folds that were stratified by class."
    return (
        f"{folds} In each fold, a random {percent(VALIDATION_SHARE_OF_A_FOLD)} of the other images formed the "
        f"validation set (random seed {data.seed}). Each image was tested once for each variant and seed."
    )


def origin_of_split(report: SweepReport, data: Data) -> str:
    at_random = f"at random, stratified by class (random seed {data.seed})"
    if isinstance(data.split, str):
        return "The split into training, validation and test sets was fixed in advance."
    if data.split is None and "given_sets" not in report.audit:
        return f"Any split that came with the data was kept, and any set that it lacked was drawn {at_random}."
    if data.split is None and (given := [SETS[name] for name in SETS if name in report.audit["given_sets"]]):
        drawn = [SETS[name] for name in ("val", "test") if SETS[name] not in given]
        return sentences(
            f"We kept the {listed(given)} that came with the data.",
            f"We drew the {listed(drawn)} from the training images {at_random}." if drawn else "",
        )
    shares = (data.split or Shares()).model_dump().values()
    return (
        f"The images were divided {at_random}, with {listed(percent(share / sum(shares)) for share in shares)} for "
        "training, validation and testing."
    )


def separation(audit: dict[str, Any]) -> str:
    if unknown := audit["images_without_patient"]:
        return (
            f"The patient was unknown for {counted(unknown, 'image')}. Each such image, with its copies, was counted "
            "as one patient, so images of one person may lie in different sets."
        )
    return "All images of a patient were kept in the same set."


def sweep_data(report: SweepReport) -> str:
    data, audit, splits = Data.model_validate(report.spec["data"]), report.audit, report.splits.values()
    classes = [
        f"{sum(split.classes[index] for split in splits):,} of class {name}"
        for index, name in enumerate(audit["classes"])
    ]
    return sentences(
        screening(audit),
        selection(data),
        f"The study used {audit['kept']:,} {images_word(audit)} of "
        f"{counted(sum(split.patients for split in splits), 'patient')} in {len(classes)} "
        f"{'ordered ' if report.ordered else ''}classes: {listed(classes)}.",
        partition(report, data),
        separation(audit),
    )


def external_data(report: EvaluationReport) -> str:
    return sentences(
        f"We applied the trained models, without any change, to an external set of {images_word(report.audit)}.",
        "Images were excluded if they, or their patients, were found in the training or validation data.",
        screening(report.audit),
        found_knees(report.audit),
        "Any decision rules and thresholds came from the original validation data.",
    )

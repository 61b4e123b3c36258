"""`evaluate`: a finished sweep on another site's data, with the sweep's own contrasts and statistics."""

from collections import Counter, defaultdict
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from kneesearch.data.audit import Audit, audit
from kneesearch.data.dataset import Dataset, check_readable, check_sides
from kneesearch.data.framing import Framing
from kneesearch.data.images import read_image
from kneesearch.data.linking import connect
from kneesearch.data.patients import FROM_NAMES, person_key
from kneesearch.data.regions import Region, mean_by_case
from kneesearch.data.scan import image_threads
from kneesearch.data.shared_images import copies_between
from kneesearch.errors import InputError, StorageError, some
from kneesearch.progress import Progress
from kneesearch.records.looks import Look, count_looks, record_look
from kneesearch.report.audit_summary import framing_sentences, large_loss
from kneesearch.report.controls import controls_of
from kneesearch.report.kinds import EvaluationReport
from kneesearch.report.plotting import Plot
from kneesearch.report.unlike_images import side_by_side
from kneesearch.report.writing import write_report
from kneesearch.spec.data import Data
from kneesearch.spec.designs import design_of
from kneesearch.stats.predictions import load_predictions
from kneesearch.stats.results import analyse
from kneesearch.storage.files import digest
from kneesearch.storage.tables import read_own_csv, write_csv
from kneesearch.trained.catalogue import VALIDATION, Catalogue, Finished, key_of
from kneesearch.trained.locating import Located
from kneesearch.trained.model import BATCH, Descriptions, Model, Preparation
from kneesearch.trained.screening import Screening, warnings_for
from kneesearch.trained.sweep_data import load_sweep_data
from kneesearch.words import counted

DISTINCTIVE_ID = 6
"""Two sites both have a patient 17. From this many characters on, an equal id counts as one person."""
MARKER = "evaluation.txt"


def overlap(own: Dataset, other: Audit, warped: bool, progress: Progress) -> pd.DataFrame:
    """For each kept image of `other`, whether its patient has a copy or an id among the `seen` and `tested` images."""
    new = other.kept
    copies = copies_between((own.table, own.audit.listing.root), (new, other.listing.root), warped, progress)
    linked = connect([pair[0] for pair in copies], [pair[1] for pair in copies], [*own.table.pixels, *new.pixels])
    own_copy, new_copy = np.split(linked, [len(own.table)])
    ids = person_key(new.patient)
    # In a name such as patient00017, only the number is the id.
    ids = ids.mask(new.patient_from == FROM_NAMES, ids.str.replace(r"^\D+0*(?=\d)", "", regex=True))
    distinctive = new.known & (ids.str.len() >= DISTINCTIVE_ID)

    def meets(rows: np.ndarray) -> pd.Series:
        same_person = distinctive & person_key(new.patient).isin(person_key(own.table.patient[rows]))
        return (same_person | np.isin(new_copy, own_copy[rows])).groupby(new.group).transform("any")

    tested = (own.table.split == "test").to_numpy()
    return pd.DataFrame({"seen": meets(~tested), "tested": meets(tested)})


def prepared_cases(preparation: Preparation, cases: pd.DataFrame, root: Path) -> torch.Tensor:
    def load(file: str, regions: tuple[Region, ...]) -> np.ndarray:
        return preparation(Located(read_image(root / file), list(regions)))

    if preparation.steps.mirror_left:
        check_sides(cases)
    with image_threads() as pool:
        return torch.from_numpy(np.concatenate(list(pool.map(load, cases.file, cases.regions))))


def predict_cells(
    sweep: Finished, cases: pd.DataFrame, root: Path, progress: Progress
) -> tuple[pd.DataFrame, Plot | None]:
    """With cross-validation, a seed's answer is the mean of its folds' models. Runs share the decoded images.

    Returns the predictions, and the new images beside the training images of the best variant.
    """
    cells = defaultdict(list)
    for cell in sweep.catalogue.cells:
        cells[cell.variant, cell.seed].append(cell)
    images = cases[["image", "patient", "label"]].assign(patient=cases.groupby("group").patient.transform("min"))
    case_of = np.repeat(np.arange(len(cases)), cases.regions.map(len))
    tables, prepared, comparison = [], {}, None
    described: dict[int, Descriptions] = defaultdict(dict)
    for done, ((variant, seed), own) in enumerate(cells.items()):
        progress.update("Scoring runs", done, len(cells))
        model = Model.of(sweep, own)
        for member in model.members:
            if (steps := member.settings.preprocess) not in prepared:
                prepared[steps] = prepared_cases(model.preparation(member), cases, root).split(BATCH)
        inputs = list(zip(*(prepared[member.settings.preprocess] for member in model.members), strict=True))
        chances = model.calibrate(mean_by_case(np.concatenate(list(map(model.mean_of_members, inputs))), case_of))
        answers = pd.DataFrame(chances, columns=model.classes).add_prefix("p_")
        if model.rule:
            answers.insert(0, "prediction", np.array(model.classes, dtype=object)[model.decide(chances)])
        if model.likeness:
            screening = Screening()
            for number, batch in enumerate(inputs):
                screening.add(batch[0], model.unlike(batch, described[number]))
            answers["unlike_training"] = unlike = np.bincount(case_of, screening.unlike) > 0
            answers["warning"] = warnings_for(unlike)
            if variant == sweep.catalogue.best_variant and not comparison:
                comparison = side_by_side(*screening.beside(model.likeness))
        tables.append(images.assign(variant=variant, seed=seed).join(answers))
    progress.update("Scoring runs", len(cells), len(cells))
    table = pd.concat(tables)
    return table[["variant", "seed", *table.columns.drop(["variant", "seed"])]], comparison


def unlike_counts(table: pd.DataFrame) -> dict[str, int]:
    """For each variant that can tell, how many images are unlike its training images for most of its seeds."""
    if "unlike_training" not in table:
        return {}
    told = table.dropna(subset="unlike_training").astype({"unlike_training": float})
    unlike = told.groupby(["variant", "image"], sort=False).unlike_training.mean() > 0.5
    return {str(name): int(count) for name, count in unlike.groupby("variant", sort=False).sum().items()}


def look_of_evaluation(catalogue: Catalogue, images: pd.DataFrame) -> Look:
    """The models stand in it by their records, so renaming a variant asks nothing new."""
    models = {name: key_of(catalogue.select(name)) for name in catalogue.variants}
    contrasts = sorted(
        sorted((models.get(name, name), w) for name, w in each.weights.items()) for each in catalogue.analysis.contrasts
    )
    analysis = asdict(catalogue.analysis) | {"contrasts": contrasts, "endpoints": None, "subgroups": None}
    labels = sorted(zip(images.pixels, images.label, strict=True))
    crops = sorted([each.knee.x, each.knee.y, each.knee.size] for own in images.regions for each in own if each.knee)
    return Look.at(images.pixels, digest(sorted(models.values()), analysis, bool(catalogue.rules), labels, crops))


def audit_as_model(data: Data, framing: Framing | None, progress: Progress) -> Audit:
    """With the images cropped as the sweep's were, unless `data.find_knees` says otherwise."""
    if data.find_knees is not None:
        return audit(data, progress, external=True)
    if framing is None:
        return audit(data.without_default_cropping(), progress, external=True)
    framing = replace(framing, right_knee_on=data.right_knee_on or framing.right_knee_on)
    return audit(data, progress, external=True, framing=framing)


def evaluate(sweep: Finished, data: Data, training_data: str | None, out: Path, progress: Progress) -> EvaluationReport:
    """Write predictions.csv, exclusions.csv and a report into `out`. Returns the content of report.json."""
    catalogue = sweep.catalogue
    if out.is_dir() and any(out.iterdir()) and not (out / MARKER).exists():
        raise InputError(f"--out {out}: this folder holds other files. Name an empty folder, or an earlier evaluation.")
    if list(data.classes or ()) != catalogue.classes:
        raise InputError(f"data.classes must list the sweep's classes, in this order: {', '.join(catalogue.classes)}")
    other = audit_as_model(data, catalogue.framing, progress)
    check_readable(other, data.path)
    if other.kept.empty:
        raise InputError(f"{data.path}: every image is left out: {some(sorted(set(other.table.excluded)))}")
    for line in [*other.conclusions, *framing_sentences(other.summary())]:
        progress.say(line)
    met = overlap(
        load_sweep_data(sweep, training_data, "--training-data", progress), other, data.warped_copies, progress
    )
    if met.seen.all():
        raise InputError(f"{data.path}: every image, or its patient, is in the sweep's training or validation data")
    kept = other.kept[~met.seen].reset_index(drop=True)
    overlapping = [{"image": name, "reason": "overlaps the training data"} for name in other.kept.image[met.seen]]
    excluded = pd.DataFrame([*other.findings["exclusions"], *overlapping], columns=["image", "reason"])
    summary = other.summary() | {"exclusions": dict(Counter(excluded.reason)), "kept": len(kept)}
    for line in large_loss(summary):
        progress.say(line)
    again = int((met.tested & ~met.seen).sum())
    reasons = [f"{again:,} of these images, or their patients, are in the sweep's own test set"] if again else []
    look = look_of_evaluation(catalogue, kept)
    if count_looks(sweep.storage, look)[0] > 1 and not again:
        reasons.append("some of these images were scored before, with other models, labels or images")
    for reason in reasons:
        progress.say(f"All verdicts will be exploratory, because {reason}.")
    try:
        record_look(sweep.storage, look)
    except StorageError:
        progress.say("The sweep's folder cannot be written, so it will not remember that these images were scored.")
    table, comparison = predict_cells(sweep, kept, other.listing.root, progress)

    rows = [table.drop(columns=["unlike_training", "warning"], errors="ignore").assign(split="test")]
    # The endpoints keep the thresholds of the sweep's validation data.
    if not any(cell.fold for cell in catalogue.cells):
        rows.append(read_own_csv(sweep.path(VALIDATION)).assign(split="val"))
    predictions = load_predictions(pd.concat(rows).astype({"seed": str}), catalogue.ordered)
    analysis = replace(catalogue.analysis, subgroups=[], folds_are_sites=False, exploratory=reasons)
    results, design = analyse(predictions, analysis), design_of(catalogue.spec)
    controls = controls_of(predictions, analysis, design.names, design.main, design.training_shares)
    results.notes += other.listing.notes
    if overlapping:
        results.notes.append(
            f"The results leave out {counted(len(overlapping), 'image')} of training or validation patients."
        )
    name = f"{catalogue.spec.name} on external data"
    report = EvaluationReport(
        **dict(results),
        name=name,
        audit=summary,
        synthetic=summary["synthetic"],
        controls=controls,
        unlike_training=unlike_counts(table),
    )

    write_csv(table, out / "predictions.csv")
    write_csv(excluded, out / "exclusions.csv")
    (out / MARKER).write_text("kneesearch evaluate wrote this folder. Its two CSV files name images and patients.\n")
    pictures = {"side_by_side": comparison} if comparison and catalogue.spec.report.pictures else {}
    write_report(report, predictions, [], out / "report", pictures)
    return report

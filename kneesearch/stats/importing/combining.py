"""Users' tables, joined into one set of checked predictions."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kneesearch.errors import InputError, some, suggest
from kneesearch.stats.columns import encode, respelled
from kneesearch.stats.importing.answers import Answers, common_classes, read_answers
from kneesearch.stats.importing.headers import Headers, check_named, find_headers
from kneesearch.stats.importing.images import knees_of, matching_names, patients_from_names, repeated_id
from kneesearch.stats.importing.sources import Source, SweepSummary, Tables, read_sources
from kneesearch.stats.predictions import SOURCE, Predictions, from_rows
from kneesearch.stats.result_types import PatientSource
from kneesearch.stats.severity import by_severity, label_key
from kneesearch.storage.tables import header_key

RUN = ["variant", "seed", "fold", "split"]
ABOUT_PATIENTS = {
    "unknown": "The predictions have no patient column, so each image counts as a different patient. If a patient has "
    "several images, such as both knees, the intervals and p-values are too small. Add a column named patient.",
    "image names": "The predictions have no patient column. Images whose names differ only in left or right count as "
    "one patient. If a patient has other images too, add a column named patient.",
}


@dataclass(frozen=True)
class Imported:
    predictions: Predictions
    sweeps: list[SweepSummary]


@dataclass(frozen=True)
class Part:
    """One table. Its `rows` have the columns of kneesearch's own tables, as far as they are known."""

    source: Source
    headers: Headers
    rows: pd.DataFrame
    answers: Answers
    training_rows: int


@contextmanager
def naming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.place}: {error}") from None


def composed(text: str) -> str:
    """macOS writes the é of a file's name as two characters, and other systems as one."""
    return unicodedata.normalize("NFC", text)


def read_part(source: Source, columns: Mapping[str, str], subgroups: Sequence[str], classes: Sequence[str]) -> Part:
    table, name = source.table.rename(columns=lambda header: str(header).strip()), source.name
    headers = find_headers(list(table), {} if source.sweep else columns, subgroups)
    if table.empty:
        raise InputError("the table has no rows")
    rows = pd.DataFrame({SOURCE: source.place}, table.index).assign(
        variant=name.variant, seed=name.seed or "1", fold=name.fold, split=name.split or "test"
    )
    by_key = {header_key(header): header for header in table}
    own = {role: headers.roles[role] for role in (*RUN, "image", "side", "patient") if role in headers.roles}
    if "patient" not in own and (header := repeated_id(table, own["image"])):
        own["patient"] = header
    own |= {f"by {group}": by_key[header_key(group)] for group in subgroups if header_key(group) in by_key}
    rows = rows.assign(**{role: table[header].array for role, header in own.items()})
    spellings = {"variant": composed, "image": composed, "patient": label_key}
    rows = rows.assign(**{role: respelled(rows[role], how).array for role, how in spellings.items() if role in rows})
    codes, splits = encode(rows.split)
    used = np.array([not split.casefold().startswith("train") for split in splits])[codes]
    if not used.any():
        return Part(source, headers, rows[used], Answers([], np.empty(0), np.empty(0), None), len(rows))
    return Part(source, headers, rows[used], read_answers(table[used], headers, classes), int((~used).sum()))


def variants_clash(parts: list[Part]) -> bool:
    """Whether two tables use one name for different models. Only files may each hold a part of a variant's runs."""
    columns = ["variant"] if any(part.source.sweep for part in parts) else RUN
    runs = [part.rows[columns].drop_duplicates().assign(table=part.source.name.variant) for part in parts]
    return bool(pd.concat(runs).astype(str).drop_duplicates().duplicated(columns).any())


def variants_of(part: Part, clash: bool) -> pd.Series:
    """A table with a variant column keeps its names, where need be after its own name, as in `large/full`."""
    if "variant" not in part.headers.roles or not (clash or part.source.given_name):
        return part.rows.variant
    table, is_only = part.source.name.variant, part.source.given_name and part.rows.variant.nunique() == 1
    return respelled(part.rows.variant, lambda name: table if is_only else f"{table}/{name}")


def join(parts: list[Part], shared: list[str]) -> pd.DataFrame:
    """The `shared` columns describe an image, so it is enough that one table has them."""
    clash, images = len(parts) > 1 and variants_clash(parts), matching_names([part.rows.image for part in parts])
    tables = [
        part.rows.assign(variant=variants_of(part, clash).array, image=own.array, film=own.array)
        for part, own in zip(parts, images, strict=True)
    ]
    tables = [table.assign(image=knees_of(table).array) for table in tables]
    for column in shared:
        having = [table for table in tables if column in table]
        if having and len(having) < len(tables):
            known = pd.concat(having).drop_duplicates("image").set_index("image")[column]
            tables = [
                table if column in table else table.assign(**{column: table.image.astype(object).map(known).array})
                for table in tables
            ]
    return pd.concat(tables)


def unequal_validation(rows: pd.DataFrame) -> np.ndarray:
    """Marks all validation rows if the runs have different ones. They would only have supplied thresholds."""
    codes, splits = encode(rows.split)
    is_validation = np.array([split.casefold().startswith("val") for split in splits])[codes]
    validation = rows[is_validation]
    runs, images = (len(validation[columns].drop_duplicates()) for columns in (["variant", "seed"], ["fold", "image"]))
    return is_validation & (len(validation) < runs * images)


def check_found(parts: list[Part], columns: Mapping[str, str], subgroups: Sequence[str]) -> None:
    headers = {header_key(str(header)): str(header) for part in parts for header in part.source.table}
    for name in (*columns.values(), *subgroups):
        if header_key(name) not in headers:
            raise InputError(f"there is no column '{name}' in the predictions. {suggest(name, headers.values())}")


def class_order(parts: list[Part], declared: Sequence[str]) -> tuple[list[str], bool]:
    """The classes, and whether they stand in order of severity."""
    if declared:
        if len({label_key(name) for name in declared}) < max(2, len(declared)):
            raise InputError(f"--classes needs two or more different classes, not {some(declared, 10)}")
        return list(declared), True
    classes = common_classes([part.answers for part in parts])
    if len(classes) < 2:
        raise InputError(f"all images are of the class '{classes[0]}'. A comparison needs two classes or more.")
    if any(part.source.sweep and part.source.sweep.ordered for part in parts):
        return next(part.answers.classes for part in parts if part.source.sweep and part.source.sweep.ordered), True
    evident = by_severity(classes)
    return evident or classes, bool(evident)


def notes_on(parts: list[Part], skipped: list[str], patient_source: PatientSource) -> list[str]:
    notes = [ABOUT_PATIENTS[patient_source]] if patient_source in ABOUT_PATIENTS else []
    lacking = dict.fromkeys(part.source.name.variant for part in parts if part.answers.probabilities is None)
    if lacking:
        whose = f" for {some(lacking)}" if any(part.answers.probabilities is not None for part in parts) else ""
        notes.append(
            f"Only predicted classes were given{whose}, and no probability for each class. So there is no AUC, ROC "
            "curve, Brier score or calibration."
        )
    if skipped:
        notes.append(f"These files were left out, because they have no columns of predictions: {some(skipped, 8)}.")
    return notes


def import_predictions(
    tables: Tables,
    subgroups: Sequence[str] = (),
    *,
    columns: Mapping[str, str] | None = None,
    names: str | None = None,
    classes: Sequence[str] = (),
) -> Imported:
    """Read and check the tables. `kneesearch.stats.compare` describes the arguments."""
    columns, classes = check_named(columns or {}), [str(name) for name in classes]
    sources, skipped = read_sources(tables, columns, names)
    parts = []
    for source in sources:
        with naming(source):
            parts.append(read_part(source, columns, subgroups, classes))
    check_found(parts, columns, subgroups)
    training_rows, parts = sum(part.training_rows for part in parts), [part for part in parts if len(part.rows)]
    if not parts:
        raise InputError("the predictions are all for training images. A comparison needs test images.")
    order, ordered = class_order(parts, classes)
    answers = []
    for part in parts:
        with naming(part.source):
            answers.append(part.answers.in_classes(order))

    groups = [f"by {name}" for name in subgroups]
    rows = join(parts, ["patient", *groups])
    patient_source: PatientSource = "column"
    if "patient" not in rows:
        rows["patient"] = patients_from_names(rows.film).array
        patient_source = "image names" if rows.patient.nunique() < rows.image.nunique() else "unknown"
    rows["label"] = np.concatenate([each.labels for each in answers])
    rows["prediction"] = np.concatenate([each.predicted for each in answers])
    values = [np.eye(len(order))[a.predicted] if a.probabilities is None else a.probabilities for a in answers]
    unusable = unequal_validation(rows)
    predictions = from_rows(rows[~unusable], np.concatenate(values)[~unusable], order, ordered, groups)

    notes = notes_on(parts, skipped, patient_source)
    if unusable.any():
        notes.append("The rows for validation images were left out, because the runs have different ones.")
    if training_rows:
        notes.append(f"The {training_rows:,} rows for training images were left out.")
    images = predictions.images.assign(
        **{name: predictions.images[f"by {name}"] for name in subgroups if name not in predictions.images}
    )
    predictions = replace(
        predictions,
        images=images.drop(columns=groups),
        has_probabilities=all(each.probabilities is not None for each in answers),
        patient_source=patient_source,
        imported=True,
        notes=tuple(notes),
    )
    return Imported(predictions, [source.sweep for source in sources if source.sweep])

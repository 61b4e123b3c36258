"""Who each image shows: from the spec or a sheet, else the DICOM header, else the file's path."""

import re
from pathlib import Path

import pandas as pd

from kneesearch.data.groupings import MOST_IMAGES_OF_A_PATIENT, has_repeats
from kneesearch.data.patients_in_names import patients_in_names
from kneesearch.data.sheet import NO_LABEL
from kneesearch.spec.data import Data

OAI_NAME = re.compile(r"(?<![0-9a-z])(9\d{6})(?:[ _-]?(?:l|r|left|right)|_\d)(?![a-z])", re.IGNORECASE)
ANONYMOUS = NO_LABEL | {"anonymous", "anonymized", "anonymised", "anon", "unknown", "none"}
FROM_NAMES = "the names of files and folders"


def person_key(patients: pd.Series) -> pd.Series:
    """7, 007 and a difference of letter case may be one patient; keeping them together costs nothing."""
    return patients.str.normalize("NFKC").str.casefold().str.lstrip("0")


def named(ids: pd.Series) -> pd.Series:
    return ids.where(~ids.str.casefold().isin(ANONYMOUS), "").astype(object)


def without_placeholder(ids: pd.Series) -> pd.Series:
    """Some anonymisers give every DICOM file the same PatientID."""
    counts = ids[ids != ""].value_counts()
    crowded = (counts > MOST_IMAGES_OF_A_PATIENT) & (counts > 10 * counts.median()) | (counts > 0.75 * counts.sum())
    return ids.where(~ids.isin(counts.index[crowded]), "")


def given_patients(table: pd.DataFrame) -> pd.Series:
    return named(table.patient.str.replace(r"^(\d+)\.0$", r"\1", regex=True))


def find_patients(table: pd.DataFrame, data: Data) -> tuple[pd.DataFrame, list[str]]:
    """Each case's `patient` and `patient_from`, which are empty if unknown, and what was concluded."""
    files = table.drop_duplicates("file")
    of_files, conclusions = patients_of_files(files.assign(image=files.file).reset_index(drop=True), data)
    of_files = of_files.set_axis(files.file).loc[table.file].set_axis(table.index)
    given = given_patients(table)
    return of_files.assign(patient=given.where(given != "", of_files.patient)), conclusions


def patients_of_files(table: pd.DataFrame, data: Data) -> tuple[pd.DataFrame, list[str]]:
    given = given_patients(table)
    dicom = without_placeholder(named(table.dicom_patient))
    in_names = pd.Series("", table.index, dtype=object)
    if data.patients_in_names:
        in_names = table.image.map(lambda image: match[1] if (match := OAI_NAME.search(Path(image).name)) else "")
    patients = given.where(given != "", dicom)
    # Other anonymisers give every file an id of its own.
    doubtful = (patients == "") if has_repeats(dicom) else (given == "")
    if data.patients_in_names and (doubtful & (in_names == "") & (table.error == "")).any():
        in_names = in_names.where(in_names != "", patients_in_names(table.image, table.given_label, table.split))
    # An image that a sheet forgot joins the patient whom the sheet gives to its namesakes.
    namesakes = patients[~doubtful].groupby(in_names[~doubtful]).first().to_dict()
    taken = doubtful & (in_names != "") & ((patients == "") | has_repeats(in_names))
    patients = patients.mask(taken, in_names.map(lambda id_: namesakes.get(id_, id_)))
    origin = pd.Series("", table.index, dtype=object).mask(dicom != "", "the DICOM headers")
    origin = origin.mask(taken, FROM_NAMES).mask(given != "", "given")

    conclusions = []
    for source in sorted(set(origin) - {"", "given"}):
        own = patients[origin == source]
        example = own[own.duplicated(keep=False)].head(1).tolist() or [own.iloc[0]]
        images = table.image[patients == example[0]].head(2)
        text = f"Patients come from {source}: {len(own):,} images of {own.nunique():,} patients. For example, "
        text += f"patient {example[0]} has {' and '.join(images)}."
        if source == FROM_NAMES:
            text += " If that is wrong, set data.patient_pattern, or set data.patients_in_names to false."
        conclusions.append(text)
    return pd.DataFrame({"patient": patients, "patient_from": origin}), conclusions

"""Which images a data set has, with the labels, patients and splits that its files and the spec give them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kneesearch.data import phantoms
from kneesearch.data.corrections import as_on_disk, read_corrections
from kneesearch.data.folders import is_auto_test, split_name
from kneesearch.data.layout import read_layout
from kneesearch.data.sheet import NO_LABEL
from kneesearch.errors import InputError, some
from kneesearch.spec.data import Data
from kneesearch.stats.severity import by_severity, label_key, match_scale, tidy
from kneesearch.storage.tables import header_key, read_table

MAX_CLASSES = 100
UNKNOWN_PATIENT = "unknown-"
SPLIT = r"train|val|test|fold\d+"


@dataclass(frozen=True)
class Listing:
    root: Path
    table: pd.DataFrame
    """A row for each case, with the layout's columns, which are empty where they are not given.

    `image` is the case's name. It is the `file`'s name or, if the file has several rows, such as `film.png#left`.
    `given_label` is as the data spells it, and the user's corrections are `said_copies`, `said_use` and so on.
    """
    skipped: dict[str, str]
    """What is not part of the data set, and why."""
    classes: list[str]
    ordered: bool
    synthetic: bool
    notes: list[str] = field(default_factory=list)
    """They name no file and no patient."""
    conclusions: list[str] = field(default_factory=list)
    """How the sheets were read, with examples that name files and patients."""
    passed_over: str = ""
    """Why a sheet that may hold patients could not be used."""
    files: list[str] = field(default_factory=list)
    """The data's images, with those that are skipped."""


def apply_split_file(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Take splits, and any labels and patients, from a split.csv. Images that it lacks get no split."""
    sheet = read_table(path, lambda row: {"image", "split"} <= set(map(header_key, row)), "image and split")
    sheet = sheet.rename(columns=header_key)
    sheet["image"] = as_on_disk(sheet.image, table.image)
    splits = [split_name(cell) or header_key(cell) for cell in sheet.split]
    for problem, rows in (
        ("is not in the data", ~sheet.image.isin(table.image)),
        ("is listed twice", sheet.image.duplicated()),
        ("needs the split train, val, test or foldN", [not re.fullmatch(SPLIT, s) for s in splits]),
    ):
        if any(rows):
            raise InputError(f"{path}, line {sheet.index[rows][0]}: {sheet.image[rows].iloc[0]} {problem}")
    if len({split.startswith("fold") for split in splits}) > 1:
        raise InputError(f"{path}: mixes folds with train, val and test. Use one kind.")
    sheet = sheet.assign(split=splits).set_index("image")
    table = table.assign(split=table.image.map(sheet.split).fillna(""))
    for column in {"label", "patient"} & set(sheet):
        given = table.image.map(sheet[column]).fillna("")
        table[column] = given.where((given != "") & ~given.str.startswith(UNKNOWN_PATIENT), table[column])
    return table


def name_classes(labels: pd.Series, given: dict[str, list[str]] | None) -> tuple[pd.Series, list[str], bool]:
    """Each label's class, the classes in order, and whether that order is one of severity."""
    if given is None:
        spellings = sorted(labels.value_counts().items(), key=lambda item: (-item[1], item[0]), reverse=True)
        names = {label_key(label): tidy(label) for label, _ in spellings}
        order = by_severity(names.values())
        classes, ordered = order or sorted(names.values(), key=label_key), order is not None
    else:
        names = {}
        for name, members in given.items():
            for member in members:
                if names.setdefault(label_key(member), name) != name:
                    raise InputError(f"data.classes: '{member}' belongs to two classes")
        names = {label_key(name): name for name in given} | names
        classes, ordered = list(given), True
    named = labels.map({label: names.get(label_key(label)) for label in labels.unique()})
    if named.isna().any():
        strays = labels[named.isna()].unique()
        raise InputError(
            f"data.classes: the labels {some(strays)} are in no class. List every class with its labels, in the "
            f'order {some(classes, 10)}, as in --set "data.classes={{{classes[0]}: [{strays[0]}], ...}}".'
        )
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"data: needs 2 to {MAX_CLASSES} classes, but has {len(classes)}: {some(classes)}")
    return named, classes, ordered


def on_scale(labels: pd.Series, classes: dict[str, list[str]]) -> tuple[pd.Series, list[str]]:
    """Another site's labels in the words of `classes`, where both are one scale, and a note that says how."""
    members = [member for merged in classes.values() for member in merged]
    spelled = {label_key(label): label for label in sorted(labels.unique())}
    if set(spelled) <= set(map(label_key, [*members, *classes])):
        return labels, []
    matched = match_scale(list(spelled.values()), members) or match_scale(list(spelled.values()), list(classes))
    if not matched:
        return labels, []
    pairs = ", ".join(f"{label} is {name}" for label, name in matched.items())
    return labels.map(label_key).map(spelled).map(matched), [f"The labels were matched to the sweep's: {pairs}."]


def patients_by_pattern(images: pd.Series, pattern: str) -> list[str]:
    matches = [re.search(pattern, Path(image).name) or re.search(pattern, image) for image in images]
    if unmatched := [image for image, match in zip(images, matches, strict=True) if not match]:
        raise InputError(f"data.patient_pattern: finds no patient in {some(unmatched, 3)}")
    return [match[1 if match.re.groups else 0] or "" for match in matches if match]


def list_images(data: Data, subgroups: list[str], external: bool = False) -> Listing:
    layout = read_layout(data, subgroups)
    root, table, skipped, notes = layout.root, layout.table, dict(layout.skipped), list(layout.notes)
    table = table.assign(file=table.image, image=table.image.where(table.knee == "", table.image + "#" + table.knee))
    said = read_corrections(data.corrections, table.image).set_axis(table.index)
    table = table.assign(given_label=table.label).join(said.add_prefix("said_"))

    def skip(rows: pd.Series, reason: str) -> pd.DataFrame:
        skipped.update(dict.fromkeys(table.image[rows], reason))
        return table[~rows].copy()

    table = skip(table.file.map(is_auto_test), "in auto_test")
    if isinstance(data.split, str):
        table = apply_split_file(table, Path(data.split).expanduser())
        table = skip(table.split == "", "not in the split file")
    table["label"] = table.said_label.where(table.said_label != "", table.label)
    table = skip(table.label.str.casefold().isin(NO_LABEL), "has no label")
    if table.empty:
        raise InputError(f"{data.path}: every image is left out: {some(sorted(set(skipped.values())))}")
    if not isinstance(data.split, str):
        if external or data.split or data.folds or table.split.nunique() == 1:
            table["split"] = ""
        elif (table.split == "train").any():
            table = skip(table.split == "", "outside the given splits")
        else:
            table["split"] = table.split.replace("", "train")
    if external and data.classes:
        table["label"], matched = on_scale(table.label, data.classes)
        notes += matched
    labels = table.label.unique()
    table["label"], classes, ordered = name_classes(table.label, data.classes)
    if not external and (empty := [name for name in classes if name not in set(table.label.unique())]):
        raise InputError(f"data.classes: no image is labelled {some(empty)}; there are {some(labels)}")
    if data.patient_pattern:
        table["patient"] = patients_by_pattern(table.file, data.patient_pattern)
    table = table.sort_values("image", ignore_index=True)
    synthetic = (root / phantoms.MARKER).exists()
    files = [*layout.table.image, *layout.skipped]
    return Listing(
        root, table, skipped, classes, ordered, synthetic, notes, layout.conclusions, layout.passed_over, files
    )

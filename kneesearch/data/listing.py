"""Which images a data set has, with the labels, patients and splits that its files and the spec give them."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from kneesearch.data import phantoms
from kneesearch.data.folders import from_folders, is_auto_test, split_name, walk
from kneesearch.data.manifest import from_manifest
from kneesearch.data.sources import local_path
from kneesearch.errors import InputError, some
from kneesearch.spec.data import Data
from kneesearch.stats.severity import by_severity, label_key, tidy
from kneesearch.storage.tables import SUFFIXES, header_key, read_table

MAX_CLASSES = 100
NO_LABEL = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "-", "?"})
UNKNOWN_PATIENT = "unknown-"
SPLIT = r"train|val|test|fold\d+"


@dataclass(frozen=True)
class Listing:
    root: Path
    table: pd.DataFrame
    """`image`, `label`, `patient`, `split` and subgroups. A patient or split that is not given is empty."""
    skipped: dict[str, str]
    """What is not part of the data set, and why."""
    classes: list[str]
    ordered: bool
    synthetic: bool
    notes: list[str]


@dataclass(frozen=True)
class Source:
    root: Path
    table: pd.DataFrame
    unlisted: set[str] = field(default_factory=set)
    """Images that a manifest does not name."""
    notes: list[str] = field(default_factory=list)


def read_manifest(path: Path, data: Data, subgroups: list[str]) -> Source:
    images = walk(path.parent)[0]
    table = from_manifest(path, images, data.columns, subgroups)
    return Source(path.parent, table, set(images) - set(table.image))


def read_source(data: Data, subgroups: list[str]) -> Source:
    path = local_path(data.path)
    if path.is_file():
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"data.path: {path} is no folder, zip or manifest ({', '.join(SUFFIXES)})")
        return read_manifest(path, data, subgroups)
    images, others = walk(path)
    if not images:
        raise InputError(f"data.path: {data.path} holds no PNG, JPEG, TIFF, BMP or DICOM images")
    known = {label_key(label) for labels in (data.classes or {}).values() for label in labels}
    table = from_folders(path, images, known).assign(patient="", missing=False)
    labels = {label_key(label) for label in table.label} - {""}
    needs_manifest = len(labels) < 2 or bool(subgroups)
    sheets = [path / name for name in others if name.lower().endswith(SUFFIXES)]
    if len(sheets) == 1:
        try:
            listed = read_manifest(sheets[0], data, subgroups)
            # Its patients must not be overlooked, even where folder names would give the classes.
            if needs_manifest or (listed.table.patient != "").any():
                return replace(listed, notes=["Labels come from the manifest in the data folder."] * bool(labels))
        except InputError:
            if needs_manifest:
                raise
    if needs_manifest:
        need = "report.subgroups needs a manifest" if subgroups else "found fewer than two class folders"
        fix = f"Name the manifest: {some(sheets)}." if sheets else "Use one folder a class, or a manifest."
        raise InputError(f"data.path: {data.path}: {need}. {fix}")
    unused = "Labels come from folder names. To use a sheet in the folder, name it in data.path."
    return Source(path, table, notes=[unused] * bool(sheets))


def apply_split_file(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Take splits, and any labels and patients, from a split.csv. Images that it lacks get no split."""
    sheet = read_table(path, lambda row: {"image", "split"} <= set(map(header_key, row)), "image and split")
    sheet = sheet.rename(columns=header_key)
    on_disk = dict(zip(table.image.str.normalize("NFC"), table.image, strict=True))  # macOS spells accents apart.
    sheet["image"] = [on_disk.get(name, name) for name in sheet.image.str.replace("\\", "/").str.normalize("NFC")]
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
        raise InputError(f"data.classes: the labels {some(labels[named.isna()].unique())} are in no class")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"data: needs 2 to {MAX_CLASSES} classes, but has {len(classes)}: {some(classes)}")
    return named, classes, ordered


def patients_by_pattern(images: pd.Series, pattern: str) -> list[str]:
    matches = [re.search(pattern, Path(image).name) or re.search(pattern, image) for image in images]
    if unmatched := [image for image, match in zip(images, matches, strict=True) if not match]:
        raise InputError(f"data.patient_pattern: finds no patient in {some(unmatched, 3)}")
    return [match[1 if match.re.groups else 0] or "" for match in matches if match]


def list_images(data: Data, subgroups: list[str], external: bool = False) -> Listing:
    source = read_source(data, subgroups)
    root, table, skipped = source.root, source.table, dict.fromkeys(source.unlisted, "not in the manifest")

    def skip(rows: pd.Series, reason: str) -> pd.DataFrame:
        skipped.update(dict.fromkeys(table.image[rows], reason))
        return table[~rows].copy()

    table = skip(table.missing.astype(bool), "file is missing").drop(columns="missing")
    table = skip(table.image.map(is_auto_test), "in auto_test")
    if isinstance(data.split, str):
        table = apply_split_file(table, Path(data.split).expanduser())
        table = skip(table.split == "", "not in the split file")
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
    labels = table.label.unique()
    table["label"], classes, ordered = name_classes(table.label, data.classes)
    if not external and (empty := [name for name in classes if name not in set(table.label.unique())]):
        raise InputError(f"data.classes: no image is labelled {some(empty)}; there are {some(labels)}")
    if data.patient_pattern:
        table["patient"] = patients_by_pattern(table.image, data.patient_pattern)
    table = table.sort_values("image", ignore_index=True)
    return Listing(root, table, skipped, classes, ordered, (root / phantoms.MARKER).exists(), source.notes)

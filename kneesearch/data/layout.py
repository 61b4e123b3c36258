"""Putting together what a data set's folders and sheets say. No sheet that may hold patients is passed over."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kneesearch.data.folders import MOST_GRADES, from_folders, split_in, split_name, walk
from kneesearch.data.manifest import Manifest
from kneesearch.data.sheet_search import read_manifests, sheets_among
from kneesearch.data.sides import side_in
from kneesearch.data.sources import local_path
from kneesearch.errors import InputError, some
from kneesearch.spec.data import Data
from kneesearch.stats.severity import label_key
from kneesearch.storage.tables import SUFFIXES

CASE = ["image", "knee"]


@dataclass(frozen=True)
class Layout:
    root: Path
    table: pd.DataFrame
    """`image`, `knee`, `label`, `patient`, `split`, `side`, `box` and `subgroup:NAME`s.

    `knee` tells the rows of one image apart, and is empty where an image has one row.
    """
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    conclusions: list[str] = field(default_factory=list)
    passed_over: str = ""
    """Why a sheet that may hold patients could not be used. It is an error unless every patient is known anyway."""


def by_knee(rows: pd.DataFrame) -> pd.DataFrame:
    """With the column `knee`. What a row says of a whole film is repeated for each knee that has its own row."""
    boxed = rows[(rows.box != "") & (rows.side == "")]
    order = boxed.box.map(lambda box: tuple(map(float, box.split())))
    numbers = (
        order.groupby(boxed.image).transform(lambda own: pd.factorize(own, sort=True)[0] + 1).map(str).astype(object)
    )
    knee = rows.side.where(rows.side != "", numbers.reindex(rows.index, fill_value="")).astype(object)
    several = knee.where(knee != "").groupby(rows.image).transform("nunique") > 1
    rows = rows.assign(knee=knee.where(several, ""))
    of_film = several & (rows.knee == "")
    knees = rows.loc[rows.knee != "", ["image", "knee"]].drop_duplicates()
    return pd.concat([rows[~of_film], rows[of_film].drop(columns="knee").merge(knees, on="image")], ignore_index=True)


def merge(manifests: list[Manifest], with_labels: bool) -> pd.DataFrame:
    """One row for each image or knee that any sheet names. Sheets may add to each other, but must not disagree."""
    tables = []
    for manifest in manifests:
        table = manifest.table.rename_axis("line").reset_index().assign(sheet=str(manifest.sheet.path))
        if len(manifests) > 1 and not manifest.gives("split"):
            table["split"] = split_name(manifest.sheet.path.stem.lower().replace("labels", ""))
        tables.append(table if with_labels else table.assign(label=""))
    rows = by_knee(pd.concat(tables, ignore_index=True).fillna(""))
    if not with_labels:  # A class folder gives one label to the whole film.
        rows.loc[rows.knee != "", ["knee", "side", "box"]] = ""
    for role in ("label", "patient", "split"):
        given = rows[rows[role] != ""]
        given = given[~given.assign(value=given[role].map(label_key)).duplicated([*CASE, "value"])]
        if len(twice := given[given.duplicated(CASE, keep=False)].sort_values(CASE, kind="stable")):
            one, other = twice.iloc[0], twice.iloc[1]
            raise InputError(
                f"{one.sheet}, line {one.line}, and {other.sheet}, line {other.line}, give {one.image} a different "
                f"{role}. Correct one of them, or name the sheets to use in data.sheets."
            )
    rows = rows.drop(columns=["line", "sheet"]).set_index(CASE)
    return rows.where(rows != "").groupby(CASE).first().fillna("").astype(object).reset_index()


def class_folders(root: Path, images: list[str], data: Data) -> pd.DataFrame | InputError:
    """The images with the labels that their folders give, or why the folders give none."""
    known = {label_key(label) for labels in (data.classes or {}).values() for label in labels}
    try:
        table = from_folders(root, images, known).assign(patient="", side="", box="", knee="")
    except InputError as error:
        return error
    if len({label_key(label) for label in table.label} - {""}) < 2:
        return InputError(
            f"data.path: {data.path}: found fewer than two class folders. Use one folder for each class, or a sheet "
            "with the labels."
        )
    return table


def read_layout(data: Data, subgroups: list[str]) -> Layout:
    path = local_path(data.path)
    if path.is_file() and path.suffix.lower() not in SUFFIXES:
        raise InputError(f"data.path: {path} is not a folder, zip or manifest ({', '.join(SUFFIXES)})")
    root = path.parent if path.is_file() else path
    images, others = walk(root)
    if not images and not path.is_file():
        raise InputError(f"data.path: {data.path} holds no PNG, JPEG, TIFF, BMP or DICOM images")
    folders = class_folders(root, images, data)
    no_folders = isinstance(folders, InputError)
    sheets = [path] if path.is_file() else sheets_among(root, images, others, data)
    chosen = path.is_file() or bool(data.sheets)
    manifests, refusals = read_manifests(sheets, chosen, root, images, data, subgroups, one_hot=chosen or no_folders)
    labelled = [manifest for manifest in manifests if manifest.gives("label")]
    if isinstance(folders, InputError) and not labelled:
        if manifests:
            headers = some(manifests[0].sheet.cells, 12)
            raise InputError(
                f"{manifests[0].sheet.path}: no label was found in its columns ({headers}), and there are no class "
                "folders. Name the column in data.columns.label."
            )
        raise InputError(" ".join([str(folders), *(f"A sheet could not be used: {why}" for why in refusals[:2])]))
    passed_over = next((str(why) for why in refusals if why.may_hold_patients), "")
    conclusions = [text for manifest in manifests for text in manifest.conclusions]
    skipped = {name: "file is missing" for manifest in manifests for name in manifest.missing}

    asked = chosen or subgroups or data.where or data.columns.label
    if not isinstance(folders, InputError):
        names = set(folders.label) - {""}
        not_classes = len(names) > MOST_GRADES or all(map(side_in, names))
        if not (labelled and (asked or not_classes or any(manifest.gives("patient") for manifest in labelled))):
            if manifests:
                said = merge(manifests, with_labels=False).set_index("image").drop(columns="label")
                said = said.reindex(folders.image, fill_value="").set_axis(folders.index)
                if (said.split == "").all() or (said.patient == "").all():
                    said["split"] = folders.split
                folders = folders[["image", "label"]].join(said)
            notes = ["Labels come from folder names. To use a sheet's, name it in data.sheets."] if labelled else []
            return Layout(root, folders, {}, notes, conclusions, passed_over)

    table = merge(manifests, with_labels=True)
    if (table.split == "").all():
        table["split"] = table.image.map(split_in)
    skipped |= dict.fromkeys(set(images) - set(table.image), "not in the manifest")
    notes = [] if chosen or no_folders else ["Labels come from the manifest in the data folder."]
    home = manifests[0].sheet.path.parent
    prefix = "".join(f"{part}/" for part in home.relative_to(root).parts)
    if len(manifests) == 1 and table.image.str.startswith(prefix).all():  # Names are then as the sheet has them.
        root, table["image"] = home, table.image.str.removeprefix(prefix)
        skipped = {name.removeprefix(prefix): why for name, why in skipped.items()}
    return Layout(root, table, skipped, notes, conclusions, passed_over)

"""What one sheet says of each image, or of each of its knees: its label, patient, split, side and subgroups."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kneesearch.data.boxes import read_boxes
from kneesearch.data.columns import one_hot_labels, patient_column
from kneesearch.data.folders import split_name
from kneesearch.data.row_files import find_row_files
from kneesearch.data.sheet import Sheet, decoded_label
from kneesearch.data.sides import without_sides
from kneesearch.errors import InputError, some
from kneesearch.stats.severity import label_key
from kneesearch.storage.tables import header_key

MOST_CHOICES = 10
"""A column with more values than this is not offered for `data.where`."""


@dataclass(frozen=True)
class Manifest:
    sheet: Sheet
    table: pd.DataFrame
    """Indexed by line: `image`, `label`, `patient`, `split`, `side`, `box` and `subgroup:NAME`s."""
    missing: list[str]
    """The file names in the sheet that no file has."""
    conclusions: list[str]
    """How it was read, with examples that name files and patients."""

    def gives(self, role: str) -> bool:
        return bool((self.table[role] != "").any())


def read_manifest(
    sheet: Sheet, root: Path, images: list[str], subgroups: list[str], one_hot: bool, by_knee: bool
) -> Manifest:
    """Images are named relative to `root`.

    With `one_hot`, a column of 0 and 1 for each class may give the labels. With `by_knee`, an image may have a row
    for each of its knees.
    """
    cells, path = sheet.cells, sheet.path
    blank = pd.Series("", cells.index, dtype=object)
    label, split = sheet.column("label"), sheet.column("split")
    labels = cells[label].map(decoded_label) if label else blank
    row_files = find_row_files(sheet, labels, root, images)
    files = row_files.files.explode().dropna()
    matched = cells.loc[files.index.unique()]
    if one_hot and not label and (marked := one_hot_labels(matched.drop(columns=row_files.header), path)) is not None:
        labels = marked
    patient = patient_column(matched.apply(without_sides), {row_files.header, label, split}, sheet.columns, path)
    if row_files.by_patient and not sheet.columns.patient:
        patient = patient or row_files.header
    rows = {
        "label": labels,
        "patient": without_sides(cells[patient]) if patient else blank,
        "side": sheet.sides(),
        "box": read_boxes(matched, path) if by_knee else blank,
        "split": blank,
    }
    if split:
        rows["split"] = matched[split].map(split_name)
        if (unclear := (rows["split"] == "") & (matched[split] != "")).any():
            line = unclear.idxmax()
            raise InputError(f"{path}, line {line}: the split '{cells[split][line]}' is not train, val or test")
    for name in subgroups:
        for header in (header for header in cells if header_key(header) == header_key(name)):
            if header in (row_files.header, patient):
                raise InputError(f"report.subgroups: '{name}' identifies patients, so it cannot be a subgroup")
            rows[f"subgroup:{name}"] = cells[header]
    table = pd.DataFrame(rows, dtype=object).loc[files.index].assign(image=files.to_numpy())
    table = once_each(table, sheet, {label, split, patient, row_files.header, sheet.side_column}, by_knee)

    conclusions, first = [], table.iloc[0]
    if patient:
        conclusions.append(
            f"Patients come from the column '{patient}' of {path.name}: {first.image} is {first.patient}."
        )
    unmatched = row_files.files.index[row_files.files.map(len) == 0]
    if row_files.by_patient:
        conclusions.append(
            f"{path.name} names no files, so its rows were matched to them by patient and side: line {first.name} is "
            f"{first.image}. Rows without an image: {len(unmatched):,}."
        )
    return Manifest(sheet, table, [] if row_files.by_patient else list(cells[row_files.header][unmatched]), conclusions)


def once_each(table: pd.DataFrame, sheet: Sheet, used: set[str | None], by_knee: bool) -> pd.DataFrame:
    """Without rows that repeat another, or lack a label that another gives. Rows that disagree are refused."""
    labelled = table.label != ""
    table = table[labelled | ~table.image.isin(table.image[labelled])]
    both_sides = table.groupby("image").side.transform("nunique") > 1
    whole = (table.side == "") & (table.box == "")
    by_knees = ~whole.groupby(table.image).transform("any") & by_knee
    table = table.assign(side=table.side.mask(both_sides & ~by_knees, ""), box=table.box.where(by_knees, ""))
    table = table.assign(both_sides=both_sides & (not by_knee))
    table = table[~table.assign(label=table.label.map(label_key)).duplicated()]
    meant = table.image + "\n" + table.side.where(table.side != "", table.box)
    twice = table[meant.duplicated(keep=False)]
    if twice.empty:
        return table.drop(columns="both_sides")
    first = twice.iloc[0]
    lines = table.index[meant == meant[meant.duplicated(keep=False)].iloc[0]]
    fix = "Keep one."
    if by_knee and not first.side:
        fix = "Keep one or, if they are two knees of one film, write left and right in a column 'side'."
    choices = [
        h for h, c in sheet.cells.items() if h not in used and c[lines].is_unique and c.nunique() <= MOST_CHOICES
    ]
    if first.both_sides:
        fix = "They are its left and its right knee, which needs data.find_knees to be on."
    elif not first.side and sheet.side_column and (sides := sheet.cells[sheet.side_column][lines]).nunique() > 1:
        fix = f"Their sides ({some(sides)}) are unclear. Write left or right."
    elif choices:
        header = min(choices, key=lambda header: (header_key(header) != "readprj", sheet.cells[header].nunique()))
        values = sheet.cells[header]
        fix = (
            f"They differ in {header} ({some(values[lines])}). Keep one, or choose the rows to use, as in "
            f'--set "data.where.{header}={values.mode()[0].partition(":")[0]}".'
        )
    raise InputError(f"{sheet.path}, lines {some(lines)}: these lines disagree about {first.image}. {fix}")

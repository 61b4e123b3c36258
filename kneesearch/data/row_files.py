"""Tying each row of a sheet to its image files."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kneesearch.data.columns import FILE_HEADERS, id_headers, only, tiers
from kneesearch.data.folders import is_auto_test
from kneesearch.data.matching import ImageFinder, files_of_patients, image_suffix
from kneesearch.data.sheet import EXPECTED, Sheet, UnrelatedSheetError
from kneesearch.errors import InputError, some
from kneesearch.storage.tables import header_key

VISIT = re.compile(r"(?<![a-z])(?:(?:v|visit|month|year)[ _-]?\d+|baseline|follow[ _-]?up)", re.IGNORECASE)


@dataclass(frozen=True)
class RowFiles:
    header: str
    """The column by which the files were found."""
    files: pd.Series
    """For each line of the sheet, a list of images, which is empty if none was found."""
    by_patient: bool

    @property
    def images(self) -> set[str]:
        return {image for of_row in self.files for image in of_row}


def by_name(sheet: Sheet, header: str, labels: pd.Series, root: Path, images: list[str]) -> RowFiles:
    cells = sheet.cells[header][sheet.cells[header] != ""]
    find = ImageFinder(root, sheet.path.parent, images, list(cells))
    matches = [find(cell, labels[line]) for line, cell in cells.items()]
    return RowFiles(header, pd.Series(matches, cells.index, dtype=object), by_patient=False)


def by_patient(sheet: Sheet, header: str, images: list[str]) -> RowFiles:
    """A row means its patient's images, but for those whose name gives the other side."""
    ids, sides = sheet.cells[header], sheet.sides()
    of_patient = files_of_patients(ids, [image for image in images if not is_auto_test(image)])
    matches = [
        [image for image, shown in of_patient.get(id_, []) if not (side and shown) or side == shown]
        for id_, side in zip(ids, sides, strict=True)
    ]
    return RowFiles(header, pd.Series(matches, ids.index, dtype=object), by_patient=True)


def check_unambiguous(sheet: Sheet, row_files: RowFiles, labelled: bool) -> None:
    side_header, sides = sheet.side_column, sheet.sides()
    for line, files in row_files.files.items():
        where = f"{sheet.path}, line {line}"
        if not row_files.by_patient and len(files) > 1:
            cell = sheet.cells[row_files.header][line]
            raise InputError(f"{where}: '{cell}' could be {some(files)}. Give its whole path.")
        if row_files.by_patient and labelled and files:
            if side_header and not sides[line]:
                raise InputError(
                    f"{where}: the side '{sheet.cells[side_header][line]}' is unclear. Write left or right."
                )
            if len({tuple(VISIT.findall(image.casefold())) for image in files}) > 1:
                raise InputError(f"{where}: {some(files, 3)} are of different visits. Add a column of file names.")


def find_row_files(sheet: Sheet, labels: pd.Series, root: Path, images: list[str]) -> RowFiles:
    """By a column of file names if there is one, and otherwise by the column that finds the most images."""
    cells, headers = sheet.cells, list(sheet.cells)
    if any(map(image_suffix, headers)):
        raise UnrelatedSheetError(f"{sheet.path}: it has no header. Add a first row such as file,label,patient.", True)
    named = tiers("image", headers, sheet.columns)
    patients = next(iter(tiers("patient", headers, sheet.columns)), [])
    sure = [h for h in next(iter(named), []) if re.fullmatch("|".join(FILE_HEADERS), header_key(h))]
    if sheet.columns.image:
        sure = next(iter(named), [])
    sure = sure or [h for h in headers if cells[h].map(image_suffix).astype(bool).mean() > 0.5]
    if header := only(sure, "image", sheet.path):
        row_files = by_name(sheet, header, labels, root, images)
        if row_files.files.empty:
            raise UnrelatedSheetError(f"{sheet.path}: the column '{header}' names no image")
    else:
        ways = [by_name(sheet, header, labels, root, images) for tier in named for header in tier]
        ways += [by_patient(sheet, header, images) for header in patients or id_headers(headers)]
        if not any(way.images for way in ways):  # Stems under a header in another language.
            worded = [h for h in headers if cells[h].str.contains(r"[^\W\d]").all()]
            ways += [way for h in worded if (way := by_name(sheet, h, labels, root, images)).images]
        if not ways:
            raise UnrelatedSheetError(f"{sheet.path}: found no header row with {EXPECTED}")
        # Rows for each knee whose id is a whole file name: left/12.png and right/12.png.
        row_files = max(ways, key=lambda way: (len(way.images), way.by_patient and bool(sheet.side_column)))
    unmatched = row_files.files.map(len) == 0
    beside = [image for image in images if (root / image).is_relative_to(sheet.path.parent)] or images
    if unmatched.all() or (unmatched.mean() > 0.5 and len(row_files.images) < len(beside) / 2):
        raise UnrelatedSheetError(
            f"{sheet.path}: most images in column '{row_files.header}' are not in or below the manifest's folder: "
            f"{some(cells[row_files.header][unmatched.index[unmatched]], 3)}. "
            f"The files are {some(images, 2) or 'none'}. Move the manifest, or set data.columns.image.",
            may_hold_patients=bool(patients) or len(id_headers(headers)) > 0,
        )
    check_unambiguous(sheet, row_files, labelled=bool((labels != "").any()))
    return row_files

"""Finding the sheets in a data folder that speak of its images."""

from pathlib import Path

from kneesearch.data.manifest import Manifest, read_manifest
from kneesearch.data.sheet import Sheet, UnrelatedSheetError, read_sheet
from kneesearch.errors import InputError
from kneesearch.spec.data import Data
from kneesearch.storage.tables import SUFFIXES

UNREADABLE_SHEETS = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".sas7bdat")
OWN_TABLES = ({"variant", "seed", "image"}, {"image", "prediction", "error"}, {"image", "copies", "inverted", "use"})
"""Headers of the tables that kneesearch writes, which users save beside their images."""


def sheets_among(root: Path, images: list[str], others: list[str], data: Data) -> list[Path]:
    if data.sheets is not None:
        for name in data.sheets:
            if name not in others:
                raise InputError(f"data.sheets: {data.path} holds no {name}. Give its path from that folder.")
        return [root / name for name in data.sheets]
    stems = {Path(image).stem for image in images}  # A text file that is named after an image holds its annotations.
    names = [name for name in others if not (name.lower().endswith(".txt") and Path(name).stem in stems)]
    return [root / name for name in names if name.lower().endswith(SUFFIXES + UNREADABLE_SHEETS)]


def is_own_table(sheet: Sheet) -> bool:
    return any(headers <= set(sheet.cells) for headers in OWN_TABLES)


def read_manifests(
    paths: list[Path], chosen: bool, root: Path, images: list[str], data: Data, subgroups: list[str], one_hot: bool
) -> tuple[list[Manifest], list[UnrelatedSheetError]]:
    """The sheets that name these images, and why the others do not. Sheets that the user has `chosen` all must."""
    manifests, refusals = [], []
    for path in paths:
        try:
            if path.suffix.lower() in UNREADABLE_SHEETS:
                raise UnrelatedSheetError(f"{path}: this format cannot be read. Save it as xlsx or CSV.", True)
            sheet = read_sheet(path, data)
            if chosen or not is_own_table(sheet):
                manifests.append(read_manifest(sheet, root, images, subgroups, one_hot))
        except UnrelatedSheetError as error:
            if chosen:
                raise
            refusals.append(error)
    return manifests, sorted(refusals, key=lambda error: (not error.may_hold_patients, ".txt" in str(error)))

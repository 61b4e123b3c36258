"""Finding the sheets in a data folder that speak of its images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kneesearch.data.manifest import Manifest, read_manifest
from kneesearch.data.sheet import Sheet, UnrelatedSheetError, read_sheet
from kneesearch.errors import InputError, some, suggest
from kneesearch.spec.data import Data
from kneesearch.storage.tables import SUFFIXES, header_key

UNREADABLE_SHEETS = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".sas7bdat")
OWN_TABLES = (
    {"variant", "seed", "image"},
    {"image", "prediction", "error"},
    {"image", "copies", "inverted", "use"},
    {"image", "x", "y", "size"},
)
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


def check_named_columns(
    sheets: list[Sheet], refusals: list[UnrelatedSheetError], data: Data, subgroups: list[str]
) -> None:
    named = [(f"data.columns.{role}", name) for role, name in data.columns if name]
    named += [("data.where", name) for name in data.where] + [
        ("data.folds" if name == data.folds else "report.subgroups", name) for name in subgroups
    ]
    headers = [header for sheet in sheets for header in sheet.cells]
    for key, name in named:
        if not sheets:
            raise InputError(
                f"{key} needs a manifest, but no sheet in {data.path} names its images. {some(refusals, 1)}"
            )
        if header_key(name) not in map(header_key, headers):
            where = some(sheet.path for sheet in sheets)
            raise InputError(f"{key}: {where} has no column '{name}'. {suggest(name, headers)}")


def read_manifests(
    paths: list[Path], chosen: bool, root: Path, images: list[str], data: Data, subgroups: list[str], one_hot: bool
) -> tuple[list[Manifest], list[UnrelatedSheetError]]:
    """The sheets that name these images, and why the others do not. Sheets that the user has `chosen` all must."""
    sheets, manifests, refusals = [], [], []

    @contextmanager
    def noting_refusal() -> Iterator[None]:
        try:
            yield
        except UnrelatedSheetError as error:
            if chosen:
                raise
            refusals.append(error)

    for path in paths:
        with noting_refusal():
            if path.suffix.lower() in UNREADABLE_SHEETS:
                raise UnrelatedSheetError(f"{path}: this format cannot be read. Save it as xlsx or CSV.", True)
            sheets.append(read_sheet(path, data))
    sheets = [sheet for sheet in sheets if chosen or not is_own_table(sheet)]
    check_named_columns(sheets, refusals, data, subgroups)
    for sheet in sheets:
        with noting_refusal():
            manifests.append(read_manifest(sheet, root, images, subgroups, one_hot, data.find_knees is not False))
    check_named_columns([manifest.sheet for manifest in manifests], refusals, data, subgroups)
    return manifests, sorted(refusals, key=lambda error: not error.may_hold_patients)

"""Reading a sheet's rows as the spec selects them. Nothing here knows of the image files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kneesearch.data.columns import OAI_GRADE, find_column, id_headers, tiers
from kneesearch.data.sides import OAI_CODES, side_in
from kneesearch.errors import InputError, some
from kneesearch.spec.data import Columns, Data
from kneesearch.stats.severity import label_key
from kneesearch.storage.tables import NoHeaderError, header_key, read_table

EXPECTED = "an image column and a label column. Name them in data.columns, as in {image: File, label: Dx}"
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
NO_LABEL = frozenset({"", "na", "n/a", "nan", "null", "-", "?", ".", *SPREADSHEET_ERRORS})


class UnrelatedSheetError(InputError):
    """A sheet says nothing about these images that can be read. It may be a codebook or a README."""

    def __init__(self, message: str, may_hold_patients: bool = False):
        super().__init__(message)
        self.may_hold_patients = may_hold_patients


@dataclass(frozen=True)
class Sheet:
    path: Path
    cells: pd.DataFrame
    """Text, indexed by line number."""
    columns: Columns

    def column(self, role: str) -> str | None:
        return find_column(role, self.cells, self.columns, self.path)

    @property
    def side_column(self) -> str | None:
        return next((tier[0] for tier in tiers("side", list(self.cells), self.columns)), None)

    def sides(self) -> pd.Series:
        """`left` or `right` for each row, or nothing where the sheet does not say."""
        if (header := self.side_column) is None:
            return pd.Series("", self.cells.index, dtype=object)
        cells = self.cells[header]
        is_oai = any(re.fullmatch(f"{OAI_GRADE}|readprj", header_key(name)) for name in self.cells)
        codes = OAI_CODES if is_oai else {}
        return cells.map({cell: side_in(cell) or codes.get(label_key(cell), "") for cell in cells.unique()})


def decoded_label(cell: str) -> str:
    """The Osteoarthritis Initiative writes grade 2 as `2: 2`, and no grade as `.: Missing Form`."""
    code, colon, meaning = map(str.strip, cell.partition(":"))
    if cell.casefold() in NO_LABEL or (colon and re.fullmatch(r"\.\w?", code)):
        return ""
    return code if colon and code == meaning else cell


def read_cells(path: Path, columns: Columns) -> pd.DataFrame:
    """The header is the first row that names the most of what a manifest needs."""

    def has(row: list[str], *roles: str) -> bool:
        return any(tiers(role, row, columns) for role in roles)

    def keyed(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1 and (has(row, "image", "patient") or bool(id_headers(row)))

    def wide(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1

    sure: list[Callable[[list[str]], bool]] = [
        lambda row: keyed(row) and has(row, "label"),
        lambda row: keyed(row) and sum(has([h], "image", "patient", "side") or bool(id_headers([h])) for h in row) > 1,
    ]
    for is_header in [*sure, keyed, wide]:
        try:
            return read_table(path, is_header, EXPECTED)
        except NoHeaderError:
            continue
        except InputError as error:
            if is_header in sure:
                raise
            raise UnrelatedSheetError(str(error), path.suffix.lower() != ".txt") from None
    raise UnrelatedSheetError(f"{path}: found no header row with {EXPECTED}")


def read_sheet(path: Path, data: Data) -> Sheet:
    """The rows that `data.where` selects. A coded cell such as `1: Right` is selected by either of its halves."""
    cells = read_cells(path, data.columns)
    headers = {header_key(header): header for header in cells}
    for name, values in data.where.items():
        if header := headers.get(header_key(name)):
            wanted, there = set(map(label_key, values)), cells[header].unique()
            chosen = [cell for cell in there if wanted & set(map(label_key, [cell, *cell.split(":", 1)]))]
            if not chosen:
                raise InputError(f"data.where: no row of {path} has {header} {some(values)}. There are {some(there)}.")
            cells = cells[cells[header].isin(chosen)]
    return Sheet(path, cells, data.columns)

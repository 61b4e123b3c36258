"""Tables as people save them, and CSV files that a spreadsheet cannot mistake for formulas."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
from pandas.errors import ParserError, ParserWarning

from kneesearch.errors import InputError
from kneesearch.storage.files import atomic

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 30
FORMULA = re.compile(r"'*[=+\-@\t\r]")
SIGNED_NUMBER = re.compile(r"[-+]\d+\.\d+")
IsHeader = Callable[[list[str]], bool]


class NoHeaderError(InputError):
    """No row of a table is the header that was looked for."""


def header_key(header: str) -> str:
    """The same for `Patient Id`, `patient_id` and `PatientID: `."""
    return re.sub(r"[\W_]+", "", header).casefold()


def read_table(path: Path, is_header: IsHeader, expected: str, numbers: str = "$^") -> pd.DataFrame:
    """The cells below the first row that `is_header` accepts, as stripped text, indexed by line number.

    Args:
        expected: the columns that `is_header` looks for, in words, for the message if no row has them.
        numbers: a pattern for the headers of columns that may come as floats, which is much faster.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    try:
        with warnings.catch_warnings(action="error", category=ParserWarning):  # It warns where it drops cells.
            is_book = path.suffix.lower() in (".xlsx", ".xlsm")
            parts = sheets(path, is_header) if is_book else delimited(path, is_header, numbers)
    except (csv.Error, ParserError, ParserWarning, zipfile.BadZipFile, KeyError, OSError) as error:
        raise InputError(f"{path}: the file is not readable as a table: {str(error).strip()}") from None
    if not parts:
        raise NoHeaderError(f"{path}: found no header row with {expected}")
    if len(parts) > 1:
        raise InputError(f"{path}: {len(parts)} sheets have {expected}. Keep one, or save it as CSV.")
    header, cells = parts[0]
    keys = [" ".join(name.casefold().split()) for name in header if name]
    if len(set(keys)) < len(keys):
        raise InputError(f"{path}: the column '{max(keys, key=keys.count)}' appears twice")
    table = pd.DataFrame({name: clean(cells[index]) for index, name in enumerate(header) if name})
    filled = [
        column.notna() if column.dtype.kind != "O" else ~column.isin(["", name]) for name, column in table.items()
    ]
    return table[np.any(filled, axis=0)]  # Without empty rows and repeated headers.


def clean(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "if":
        return column
    codes, texts = pd.factorize(column)
    stripped = [str(text).strip() for text in texts]
    plain = [text[1:] if text[:1] == "'" and FORMULA.match(text) else text for text in stripped]
    return pd.Series(np.array([*plain, ""], dtype=object)[codes], column.index, dtype=object)


def delimited(path: Path, is_header: IsHeader, numbers: str) -> list[tuple[list[str], pd.DataFrame]]:
    text = str(charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best())
    for separator in SEPARATORS:
        stream = io.StringIO(text, newline=None)
        rows = csv.reader(stream, delimiter=separator, skipinitialspace=True)
        for row in islice(rows, HEADER_WITHIN_ROWS):
            if is_header(header := [cell.strip() for cell in row]):
                numeric = [index for index, name in enumerate(header) if re.match(numbers, name)]
                positions = range(len(header) + 1)  # One more, for a separator at the end of each row.
                cells = pd.read_csv(
                    stream,
                    sep=separator,
                    names=positions,
                    index_col=False,
                    dtype={index: object for index in positions if index not in numeric},
                    keep_default_na=False,
                    na_values={index: [""] for index in numeric},
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                )
                cells.index += rows.line_num + 1
                if (overlong := clean(cells[len(header)]) != "").any():
                    raise InputError(
                        f"{path}, line {overlong.idxmax()}: more cells than the header has columns. "
                        f"Put quotes around text that contains '{separator}'."
                    )
                return [(header, cells)]
    return []


def sheets(path: Path, is_header: IsHeader) -> list[tuple[list[str], pd.DataFrame]]:
    tables = []
    book = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    for sheet in book.values():
        sheet.index += 1
        for line, row in sheet.head(HEADER_WITHIN_ROWS).iterrows():
            if is_header(header := [cell.strip() for cell in row]):
                tables.append((header, sheet.loc[line + 1 :]))
                break
    return tables


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that begins like a formula gets a leading apostrophe, which `read_table` takes off again."""

    def defuse(cell: object) -> object:
        risky = isinstance(cell, str) and FORMULA.match(cell) and not SIGNED_NUMBER.fullmatch(cell)
        return f"'{cell}" if risky else cell

    safe = table.apply(lambda column: column.map(defuse) if column.dtype.kind == "O" else column)
    with atomic(path) as scratch:
        safe.rename(columns=defuse).to_csv(scratch, index=False, lineterminator="\n")


def read_own_csv(path: Path) -> pd.DataFrame:
    """What `write_csv` wrote: `p_*` columns as numbers, all others as text."""
    table = pd.read_csv(path, dtype=object, na_filter=False)
    return pd.DataFrame({n: c.astype(float) if str(n).startswith("p_") else clean(c) for n, c in table.items()})

"""A table, before it is written in any format."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from kneesearch.report.numbers import Numeric

PADDING = 2
"""Between two columns, in characters."""
LONGEST_WORD = 12
"""A column of text is at least as wide as its longest word, up to this many characters."""
CSV_SUFFIXES = {1: [""], 2: [" low", " high"], 3: ["", " CI low", " CI high"]}


def printed_length(word: str) -> float:
    """In characters of usual width."""
    return len(word) + 0.6 * len(re.findall("[A-Zmw%&<>=+@#]", word))


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    """Cells that hold numbers are `Numeric`."""
    bold: set[tuple[int, int]] = field(default_factory=set)
    """(row, column) of the cells that a confirmatory test supports."""
    title: str = ""
    abbreviations: dict[int, str] = field(default_factory=dict)
    """For a column whose header is shortened, its full name."""

    @cached_property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [all(isinstance(cell, Numeric) for cell in column) for column in zip(*self.rows, strict=True)]

    @cached_property
    def typeset(self) -> list[list[str]]:
        """The rows with real minus signs."""
        return [[cell.typeset if isinstance(cell, Numeric) else cell for cell in row] for row in self.rows]

    def widths(self, line: int) -> list[float]:
        """Each column's share of a line of so many characters. Text wraps where it must, and numbers do not."""
        least, most = [], []
        for name, cells, numeric in zip(self.header, zip(*self.rows, strict=True), self.numeric, strict=True):
            longest, words = max(map(len, cells)), name.split() + ([] if numeric else " ".join(set(cells)).split())
            unbroken = max((printed_length(word[:LONGEST_WORD]) for word in words), default=1)
            least.append(PADDING + (max(unbroken, longest) if numeric else unbroken))
            most.append(PADDING + max(longest, len(name), unbroken))
        spare, wanted = max(0, line - sum(least)), max(1, sum(most) - sum(least))
        widths = [low + (high - low) * min(1, spare / wanted) for low, high in zip(least, most, strict=True)]
        return [width / max(line, sum(widths)) for width in widths]

    def frame(self) -> pd.DataFrame:
        """With each number, not rounded, in a column of its own."""
        columns = []
        for index, cells in enumerate(zip(*self.rows, strict=True)):
            name = self.abbreviations.get(index, self.header[index])
            if self.numeric[index]:
                values = [cell.values for cell in cells]
                columns.append(pd.DataFrame(values, columns=[name + end for end in CSV_SUFFIXES[len(values[0])]]))
            else:
                columns.append(pd.DataFrame({name: cells}, dtype=object))
        return pd.concat(columns, axis=1)

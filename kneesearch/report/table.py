"""A table of text, before it is written in any format."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    bold: set[tuple[int, int]] = field(default_factory=set)
    """(row, column) of the cells that a confirmatory test supports."""

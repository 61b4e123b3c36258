"""Sentences and tables on standard output."""

import shutil
import sys
import textwrap

import rich.table
from rich import box
from rich.console import Console

from kneesearch.report.table import Table


def say(sentence: str) -> None:
    """A terminal would break its lines inside words."""
    print(textwrap.fill(sentence, shutil.get_terminal_size().columns) if sys.stdout.isatty() else sentence)


def show_table(table: Table) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 400)
    shown = rich.table.Table(box=box.SIMPLE_HEAD, header_style="", pad_edge=False)
    for name in table.header:
        shown.add_column(name, overflow="fold")
    for row in table.rows:
        shown.add_row(*row)
    print()
    say(table.caption)
    console.print(shown)

"""From what the user named to tables, each with the name of its run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from pydantic import BaseModel, ValidationError

from kneesearch.errors import InputError, some
from kneesearch.stats.importing.headers import EXPECTED, NUMBERS, is_header
from kneesearch.stats.importing.run_names import RunName, guess_names, names_by_pattern
from kneesearch.storage.opening import open_storage
from kneesearch.storage.s3 import is_s3
from kneesearch.storage.tables import SUFFIXES, NoHeaderError, read_table

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Tables: TypeAlias = Table | Sequence[Table | tuple[str, Table]] | Mapping[str, Table | Sequence[Table]]
SWEEP_STATE, SWEEP_PREDICTIONS, SWEEP_REPORT = "sweep.json", "predictions.csv", "report/report.json"
MOST_FILES = 5000


class SweepSummary(BaseModel):
    """What a sweep's report says about its predictions."""

    metric: str
    ordered: bool
    folds_are_sites: bool = False
    synthetic: bool = False


@dataclass(frozen=True)
class Source:
    place: str
    """What messages call it."""
    table: pd.DataFrame
    path: str
    """What its run's name is read from."""
    given_name: str = ""
    sweep: SweepSummary | None = None
    name: RunName = field(default=RunName(""))


def tables_in(folder: Path) -> Iterator[Path]:
    """Its table files and sweep folders, at any depth."""
    for parent, folders, files in os.walk(folder):
        if SWEEP_STATE in files:
            folders.clear()
            yield Path(parent)
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        visible = (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))
        yield from (path for path in visible if path.suffix.lower() in SUFFIXES)


class SourceReader:
    def __init__(self, columns: Mapping[str, str]):
        expected = f"{EXPECTED}. Give a column of another name with --column, as in --column label=reader_1"
        is_ours = partial(is_header, named=columns)
        self.read = partial(read_table, is_header=is_ours, expected=expected, numbers=f"(?i){NUMBERS}")
        self.skipped: list[str] = []

    def file(self, path: Path) -> Source:
        return Source(str(path), self.read(path), (path.parent.resolve() / path.stem).as_posix())

    def sweep(self, place: str) -> Source:
        storage = open_storage(place)
        folder = storage.local_copy(lambda name: name in (SWEEP_PREDICTIONS, SWEEP_REPORT))
        if not (folder / SWEEP_PREDICTIONS).is_file():
            raise InputError(f"{place}: this sweep has no test predictions yet. Run its sweep command to finish it.")
        try:
            summary = SweepSummary.model_validate_json((folder / SWEEP_REPORT).read_bytes())
        except (FileNotFoundError, ValidationError):
            raise InputError(f"{place}: this sweep has no report. Make it with: kneesearch report {place}") from None
        return Source(place, self.read(folder / SWEEP_PREDICTIONS), storage.url, sweep=summary)

    def folder(self, folder: Path) -> list[Source]:
        paths: list[Path] = []
        for path in tables_in(folder):
            if len(paths) == MOST_FILES:
                raise InputError(f"{folder} has more than {MOST_FILES:,} tables. Name the folder of the predictions.")
            paths.append(path)
        sources, unread = [], None
        for path in paths:
            try:
                sources.append(self.sweep(str(path)) if path.is_dir() else self.file(path))
            except NoHeaderError as error:
                self.skipped.append(path.relative_to(folder).as_posix())
                unread = unread or error
        if not sources:
            raise unread or InputError(f"{folder} has no table in it. Tables end in {some(SUFFIXES)}.")
        return sources

    def sources(self, table: Table, position: int) -> list[Source]:
        if isinstance(table, pd.DataFrame):
            return [Source(f"table {position}", table, f"table{position}")]
        if is_s3(table):
            return [self.sweep(str(table))]
        path = Path(table).expanduser()
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        return self.folder(path) if path.is_dir() else [self.file(path)]


def with_given_names(tables: Tables) -> list[tuple[str, Table]]:
    def listed(value: Table | Sequence[Table]) -> Sequence[Table]:
        return [value] if isinstance(value, pd.DataFrame | str | os.PathLike) else value

    if isinstance(tables, pd.DataFrame | str | os.PathLike):
        return [("", tables)]
    if isinstance(tables, Mapping):
        return [(str(name), table) for name, value in tables.items() for table in listed(value)]
    return [each if isinstance(each, tuple) else ("", each) for each in tables]


def name_runs(sources: list[Source], pattern: str | None) -> list[RunName]:
    """The folders that all paths share are not read, so that a folder such as `test_runs` names no split."""
    parts = [source.path.split("/") for source in sources]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    if sources[0].sweep:
        return [RunName("/".join(each[shared:])) for each in parts]
    if pattern:
        return names_by_pattern([source.path for source in sources], pattern)
    return guess_names(["/".join(each[shared:]) for each in parts])


def seeds_in_order(sources: list[Source]) -> list[Source]:
    """Several tables under one given name are its seeds, if their paths name no seed, fold or split."""
    if len(sources) == 1 or any(source.name.seed or source.name.fold or source.name.split for source in sources):
        return sources
    return [replace(each, name=replace(each.name, seed=str(seed))) for seed, each in enumerate(sources, 1)]


def read_sources(tables: Tables, columns: Mapping[str, str], pattern: str | None) -> tuple[list[Source], list[str]]:
    """The tables, and the files in the folders that hold no predictions."""
    reader, groups = SourceReader(columns), dict[tuple[str, bool], list[Source]]()
    for position, (given_name, table) in enumerate(with_given_names(tables), 1):
        for source in reader.sources(table, position):
            groups.setdefault((given_name, bool(source.sweep)), []).append(replace(source, given_name=given_name))
    if not groups:
        raise InputError("name at least one table of predictions")
    sources = []
    for (given_name, _), group in groups.items():
        names = name_runs(group, None if given_name else pattern)
        named = [
            replace(source, name=replace(name, variant=given_name or name.variant))
            for source, name in zip(group, names, strict=True)
        ]
        sources += seeds_in_order(named) if given_name else named
    return sources, reader.skipped

"""Reading labels, patients and splits from a sheet."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

import pandas as pd

from kneesearch.data.folders import split_in, split_name
from kneesearch.data.images import SUFFIXES
from kneesearch.errors import InputError, some, suggest
from kneesearch.spec.data import Columns
from kneesearch.stats.severity import label_key
from kneesearch.storage.tables import header_key, read_table

PATIENT = r"(patient|subject|participant|pat|person|case)(id|no|number|code)?|pid|mrn"
# For each column, patterns for its header's key, from the most telling to the least.
HEADERS = {
    "image": (
        r"(image|img|file|relative|rel|dicom)?(file)?path",
        r"(image|img|xray|radiograph)?(file|filename)|(image|img)(name)?|xray|radiograph",
        r"(image|img|file)id|stem",
        r"name|id",
        PATIENT,
    ),
    "label": (
        r"(class)?label|class(name)?|diagnosis|(kl|oa)?(grade|score)|kl|kellgrenlawrence\w*|severity|target",
        r"category|group",
    ),
    "patient": (PATIENT,),
    "split": (r"split|subset|partition|set",),
}
EXPECTED = "an image column and a label column. Name them in data.columns, as in {image: File, label: Dx}"


def candidates(role: str, headers: list[str], columns: Columns) -> list[str]:
    named = getattr(columns, role)
    patterns = (re.escape(header_key(named)),) if named else HEADERS[role]
    tiers = ([header for header in headers if re.fullmatch(p, header_key(header))] for p in patterns)
    return next(filter(None, tiers), [])


def find_column(role: str, sheet: pd.DataFrame, columns: Columns, path: Path) -> str | None:
    found = candidates(role, list(sheet), columns)
    if len(found) > 1:
        raise InputError(f"{path}: {' and '.join(found)} could each be the {role}. Set data.columns.{role}.")
    if not found and (named := getattr(columns, role)):
        raise InputError(f"{path}: data.columns.{role}: no column '{named}'. {suggest(named, sheet)}")
    return found[0] if found else None


def path_key(text: str) -> tuple[str, ...]:
    """A path's folders and stem, however it was typed. A spreadsheet may have turned 007 into 7."""
    path = PurePosixPath(text.replace("\\", "/").casefold())
    return (*map(label_key, path.parent.parts), label_key(path.stem if path.suffix in SUFFIXES else path.name))


class ImageFinder:
    """Finds the file that a cell means: by its path, by the end of its path, or by its stem."""

    def __init__(self, root: Path, images: list[str], cells: list[str]):
        self.root, self.images = root, set(images)
        self.by_stem = defaultdict(list)
        for image in images:
            self.by_stem[path_key(image)[-1]].append(image)
        self.mentions = Counter(path_key(cell)[-1] for cell in set(cells))

    def __call__(self, cell: str, label: str) -> list[str]:
        typed = cell.replace("\\", "/")
        if typed in self.images:
            return [typed]
        if os.path.isfile(self.root / typed):  # noqa: PTH113 (unlike Path.is_file, it takes any text)
            return [Path(os.path.relpath(self.root / typed, self.root)).as_posix()]
        key = path_key(cell)
        named = self.by_stem[key[-1]]
        found = [i for i in named if all(a == b for a, b in zip(path_key(i)[::-1], key[::-1], strict=False))]
        if not found and len(named) == self.mentions[key[-1]] == 1:
            found = named
        name = PurePosixPath(typed).name.casefold()
        spelled = [i for i in found if name in (Path(i).name.casefold(), Path(i).stem.casefold())] or found
        return [i for i in spelled if label_key(label) in map(label_key, Path(i).parent.parts)] or spelled


def from_manifest(path: Path, images: list[str], columns: Columns, subgroups: list[str]) -> pd.DataFrame:
    """`image`, `label`, `patient`, `split`, `missing` and a `subgroup:NAME` for each subgroup.

    Args:
        images: the images under the manifest's folder.
    """
    sheet = read_table(path, lambda row: all(candidates(role, row, columns) for role in ("image", "label")), EXPECTED)
    found = {role: find_column(role, sheet, columns, path) for role in HEADERS}
    table = pd.DataFrame({role: sheet[name] if name else "" for role, name in found.items()}, dtype=object)
    headers = {header_key(header): header for header in sheet}
    for name in subgroups:
        header = headers.get(header_key(name))
        if header is None:
            raise InputError(f"report.subgroups: {path} has no column '{name}'. {suggest(name, sheet)}")
        if header in (found["image"], found["patient"]):
            raise InputError(f"report.subgroups: '{name}' identifies patients, so it cannot be a subgroup")
        table[f"subgroup:{name}"] = sheet[header]
    table = table[table.image != ""].copy()
    if table.empty:
        raise InputError(f"{path}: the column '{found['image']}' names no image")

    find = ImageFinder(path.parent, images, list(table.image))
    matches = [find(cell, label) for cell, label in zip(table.image, table.label, strict=True)]
    for line, cell, match in zip(table.index, table.image, matches, strict=True):
        if len(match) > 1:
            raise InputError(f"{path}, line {line}: '{cell}' could be {some(match)}. Give its whole path.")
    table["missing"] = [not match for match in matches]
    if table.missing.mean() > 0.5:
        raise InputError(
            f"{path}: most images in column '{found['image']}' are not in or below the manifest's folder: "
            f"{some(table.image[table.missing], 3)}. Move the manifest, or set data.columns.image."
        )
    table["image"] = [match[0] if match else cell for match, cell in zip(matches, table.image, strict=True)]
    for line, cell in table.split.items():
        if cell and not split_name(cell):
            raise InputError(f"{path}, line {line}: the split '{cell}' is not train, val or test")
    table["split"] = table.split.map(split_name) if found["split"] else table.image.map(split_in)
    return once_each(table, path)


def once_each(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Without rows that repeat another. Rows that disagree about one image are refused."""
    table = table[~table.assign(label=table.label.map(label_key)).duplicated()]
    twice = table[table.image.duplicated(keep=False)]
    if len(twice):
        image = twice.image.iloc[0]
        lines = some(twice.index[twice.image == image])
        raise InputError(f"{path}, lines {lines}: they say different things of {image}. Keep one.")
    return table

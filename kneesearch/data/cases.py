"""Which knees each row of a data set means. A row is one case: it has one label, and gets one prediction."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from kneesearch.data.boxes import knee_in_box
from kneesearch.data.framing import NO_KNEE, Framing, Sighting
from kneesearch.data.knee_file import corrected, read_knee_file
from kneesearch.data.knees.cropping import is_at_standard_scale
from kneesearch.data.listing import Listing
from kneesearch.data.regions import Region
from kneesearch.data.sides import side_in
from kneesearch.data.sightings import sight_all
from kneesearch.errors import InputError
from kneesearch.progress import Progress
from kneesearch.spec.data import Data

TOO_MANY = "more than two knees were found"
SIDE_UNCLEAR = "only one knee was found, and its side is unclear"
BOX_UNCLEAR = "its box does not hold one knee"
NONE_FOUND = (
    "No knee was found in most of the images, so none is cropped. The detector knows upright knees that are seen "
    "from the front or the back."
)
UNSEEN = Sighting((), is_crop=True)
"""An image of a cropped set that was not looked at."""


@dataclass(frozen=True)
class Case:
    regions: tuple[Region, ...] = ()
    part: str = ""
    """The name of its knee, if the film has others that this case does not mean."""
    problem: str = ""
    """Why it has no region."""


@dataclass(frozen=True)
class Films:
    """What the search for knees has concluded of a data set."""

    framing: Framing | None = None
    """None if the images are used as they are, and the models look for no knee."""
    regions: dict[str, list[Region]] = field(default_factory=dict)
    """By file, all knees of the images that are to be cropped. A lone knee has a side only if the user gave it one."""
    corrected: frozenset[str] = frozenset()
    """The files whose knees the user has placed."""
    notes: list[str] = field(default_factory=list)


def lone_side(row: Any) -> str:
    """The side of an image's only knee: from the sheet, else the DICOM header, else the file's name."""
    return row.side or row.laterality or side_in(Path(row.file).stem)


def lies_where_the_other_would(region: Region, width: int, right_on: str) -> bool:
    """Whether a lone knee leaves empty the half of the film in which a knee of its side is expected."""
    if (knee := region.knee) is None:
        return False
    if (region.side == "right") == (right_on == "left"):
        return knee.x - knee.size / 2 > width / 2
    return knee.x + knee.size / 2 < width / 2


def case_in_box(row: Any, regions: list[Region]) -> Case:
    knees = tuple(region.knee for region in regions if region.knee)
    if (knee := knee_in_box(row.box, knees, (row.height, row.width))) is None:
        return Case(part=row.knee, problem=BOX_UNCLEAR)
    region = next((region for region in regions if region.knee == knee), Region(knee, others=knees))
    region = replace(region, side=row.side or region.side)
    return Case((region,), region.name or row.knee)


def case_of(row: Any, regions: list[Region], labels: int, sure_of_sides: bool, right_on: str) -> Case:
    """`regions` are all of the row's file, and `labels` is the number of different labels that the file has."""
    if row.box and all(region.knee for region in regions):
        return case_in_box(row, regions)
    if not 1 <= len(regions) <= 2:
        return Case(part=row.knee, problem=TOO_MANY if regions else NO_KNEE)
    if len(regions) == 2 and not row.side:
        return Case(tuple(regions))
    if len(regions) == 2 or (sure_of_sides and row.side):
        own = tuple(region for region in regions if region.side == row.side)
        return Case(own, own[0].name) if own else Case(part=row.side, problem=NO_KNEE)
    if labels > 1 or (row.side and not row.knee and lies_where_the_other_would(regions[0], row.width, right_on)):
        return Case(part=row.knee, problem=SIDE_UNCLEAR)
    return Case((replace(regions[0], side="") if row.knee else regions[0],))


def choose_framing(seen: dict[str, Sighting], table: pd.DataFrame, data: Data) -> Framing | None:
    """By most of the images, so that all are treated in the same way."""
    kinds = Counter("crop" if each.is_crop else "film" if each.knees else "neither" for each in seen.values())
    if not data.find_knees and kinds["neither"] >= len(seen) / 2:
        return None
    if data.find_knees or kinds["film"] > kinds["crop"]:
        return Framing("films", data.right_knee_on)
    crops = [(seen[row.file], (row.height, row.width)) for row in table.itertuples() if row.file in seen]
    standard = all(is_at_standard_scale(knee, shape) for each, shape in crops if each.is_crop for knee in each.knees)
    return Framing("crops", data.right_knee_on, standard)


def as_they_are(table: pd.DataFrame) -> list[Case]:
    """Without a search for knees, an image can have only one label."""
    cases = []
    for row, labels in zip(table.itertuples(), table.groupby("file").label.transform("nunique"), strict=True):
        if labels > 1:
            raise InputError(
                f"{row.file} has a label for each of its knees, but no knee was found in most of the images. "
                "Set data.find_knees to true, and give the knees' positions in data.knees."
            )
        cases.append(Case((Region(side="" if row.knee else lone_side(row)),)))
    return cases


def sightings(
    table: pd.DataFrame, listing: Listing, data: Data, of_all: bool, of_model: Framing | None, progress: Progress
) -> dict[str, Sighting]:
    """For each file that shows something, with the user's corrections."""
    given = read_knee_file(data.knees, listing.files)
    shown = table[(table.error == "") & ~table.blank].drop_duplicates("file")
    sighted = sight_all(shown, listing.root, of_all, of_model, progress)
    seen = {row.file: sighted.get(row.pixels, UNSEEN) for row in shown.itertuples()}
    for row in shown[shown.file.isin(given)].itertuples():
        seen[row.file] = corrected(seen[row.file], given[row.file], (row.height, row.width))
    return seen


def find_cases(
    table: pd.DataFrame, listing: Listing, data: Data, of_model: Framing | None, progress: Progress
) -> tuple[list[Case], Films]:
    """A case for each row of a listing with its scan. With the framing `of_model`, every image must show a knee."""
    if data.find_knees is False:
        return as_they_are(table), Films()
    seen = sightings(table, listing, data, bool(data.find_knees or of_model), of_model, progress)
    if (framing := of_model or choose_framing(seen, table, data)) is None:
        return as_they_are(table), Films(notes=[NONE_FOUND] if seen else [])
    if framing.images == "films" and UNSEEN in seen.values():
        seen = sightings(table, listing, data, True, framing, progress)
    cases, films = [], {}
    for row, labels in zip(table.itertuples(), table.groupby("file").label.transform("nunique"), strict=True):
        own, shape = seen.get(row.file, UNSEEN), (row.height, row.width)
        side = next(iter(own.sides), "") or (row.laterality if row.knee else lone_side(row))
        regions = [Region(side=side)]
        lacks_knee = not (own.knees or own.is_crop)
        if row.file in seen and (framing.crops(own, shape) or (lacks_knee and (row.box or of_model))):
            regions = framing.regions(own, shape, side, row.right_on)
            films[row.file] = framing.regions(own, shape, "", row.right_on)
        cases.append(case_of(row, regions, labels, any(own.sides), framing.right_on(row.right_on)))
    return cases, Films(framing, films, frozenset(file for file in films if seen[file].is_given))

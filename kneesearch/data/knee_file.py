"""The file of the knees' positions, which the user can correct and pass back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from kneesearch.data.boxes import as_number
from kneesearch.data.corrections import as_on_disk
from kneesearch.data.framing import Sighting
from kneesearch.data.knees import Knee
from kneesearch.data.regions import Region
from kneesearch.data.sides import side_in
from kneesearch.errors import InputError
from kneesearch.storage.tables import header_key, read_table, write_csv

POSITION = ["x", "y", "size"]
SMALLEST_JOINT = 8


@dataclass(frozen=True)
class GivenKnee:
    knee: Knee
    side: str
    where: str
    """The file and its line, for messages."""


def read_knee_file(path: str | None, images: Iterable[str]) -> dict[str, list[GivenKnee]]:
    """The knees of each image that the file names, from left to right. A row without a position gives none."""
    if path is None:
        return {}
    needed, names = {"image", *POSITION}, pd.Series(list(images))
    sheet = read_table(Path(path).expanduser(), lambda row: needed <= set(map(header_key, row)), "image, x, y and size")
    sheet = sheet.rename(columns=header_key).reindex(columns=["image", "side", *POSITION], fill_value="")
    sheet["image"] = as_on_disk(sheet.image, names)
    given: dict[str, list[GivenKnee]] = {}
    there = set(names)
    for line, (image, side, *cells) in sheet.drop_duplicates().iterrows():
        where = f"{path}, line {line}"
        if image not in there:
            raise InputError(f"{where}: '{image}' is not in the data. Its images have names such as {names[0]}.")
        own = given.setdefault(image, [])
        if not any(cells):
            continue
        if side and not side_in(side):
            raise InputError(f"{where}: the side '{side}' is unclear. Write left or right, or leave it empty.")
        if side and side_in(side) in [each.side for each in own]:
            raise InputError(
                f"{where}: {image} has a {side_in(side)} knee already. Correct the side, or keep one line."
            )
        x, y, size = (as_number(cell, name, where) for cell, name in zip(cells, POSITION, strict=True))
        if size < SMALLEST_JOINT:
            raise InputError(f"{where}: size is the joint's width in pixels, and must be at least {SMALLEST_JOINT}.")
        own.append(GivenKnee(Knee(round(x), round(y), round(size)), side_in(side), where))
    return {image: sorted(own, key=lambda each: each.knee.x) for image, own in given.items()}


def corrected(seen: Sighting, given: list[GivenKnee], shape: tuple[int, ...]) -> Sighting:
    """The user's knees in place of the detector's. Where they are the same, only the sides are taken."""
    height, width = shape
    for each in given:
        if not (0 <= each.knee.x <= width and 0 <= each.knee.y <= height and each.knee.size <= 2 * max(shape)):
            raise InputError(f"{each.where}: this knee does not fit into its image of {width} x {height} pixels.")
    knees, sides = tuple(each.knee for each in given), tuple(each.side for each in given)
    if knees == tuple(replace(knee, confidence=1.0) for knee in seen.knees):
        return replace(seen, sides=sides)
    return Sighting(knees, is_given=True, sides=sides)


def confidence_of(regions: Iterable[Region]) -> float:
    """That of a film's least sure knee, or 0 if it has none."""
    return min((region.knee.confidence for region in regions if region.knee), default=0.0)


def write_knee_file(films: dict[str, list[Region]], path: Path) -> None:
    """The films without a knee come first, with a row to fill in, and then the least sure."""
    rows: list[tuple[object, ...]] = []
    for image, regions in sorted(films.items(), key=lambda film: (confidence_of(film[1]), film[0])):
        knee_rows = [(image, each.side, k.x, k.y, k.size, k.confidence) for each in regions if (k := each.knee)]
        rows += knee_rows or [(image, "", "", "", "", "")]
    write_csv(pd.DataFrame(rows, columns=["image", "side", *POSITION, "confidence"], dtype=object), path)

"""Boxes around knees, as a sheet gives them."""

import re
from pathlib import Path

import pandas as pd

from kneesearch.data.knees import Knee
from kneesearch.data.knees.cropping import JOINT_LEVEL, JOINT_SHARE
from kneesearch.data.sheet import NO_LABEL
from kneesearch.errors import InputError
from kneesearch.storage.tables import header_key

CORNERS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
CORNER_AND_SIZE = (("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height"))


def as_number(cell: str, name: str, where: str) -> float:
    """With a decimal point or comma. `1,200` and `1.200` could be either a thousand or one, so they are refused."""
    if re.fullmatch(r"[1-9][.,]\d{3}", cell) or not re.fullmatch(r"[-+]?\d{1,9}([.,]\d*)?([eE][-+]?0?\d)?", cell):
        raise InputError(f"{where}: {name} must be a plain number of pixels, such as 1200, not '{cell}'.")
    return float(cell.replace(",", "."))


def read_boxes(cells: pd.DataFrame, path: Path) -> pd.Series:
    """Each row's box as the text `left top right bottom`, or nothing if it has none."""
    boxes = pd.Series("", cells.index, dtype=object)
    headers = {re.sub("^b?box", "", header_key(header)): header for header in cells}
    keys = next((keys for keys in (*CORNERS, *CORNER_AND_SIZE) if set(keys) <= set(headers)), None)
    if keys is None:
        return boxes
    for line, row in cells[[headers[key] for key in keys]].iterrows():
        if all(cell.casefold() in NO_LABEL for cell in row[:2]):
            continue
        if all(cell.startswith("0") for cell in row[:2]):  # Shares of the image, so this is no thousand.
            row = row.replace(["1.000", "1,000"], "1")
        left, top, right, bottom = (as_number(cell, str(name), f"{path}, line {line}") for name, cell in row.items())
        if keys in CORNER_AND_SIZE:
            right, bottom = left + right, top + bottom
        if right <= left or bottom <= top:
            raise InputError(f"{path}, line {line}: the box in {', '.join(row.index)} has no width or no height.")
        boxes[line] = f"{left:g} {top:g} {right:g} {bottom:g}"
    return boxes


def knee_in_box(box: str, knees: tuple[Knee, ...], shape: tuple[int, ...]) -> Knee | None:
    """The knee that was found in the box, so that all crops have one scale. Failing that, the box is the crop.

    A box whose numbers are all at most 1 is in shares of the image. None if it holds several knees or no pixels.
    """
    height, width = shape
    left, top, right, bottom = map(float, box.split())
    if max(right, bottom) <= 1:
        left, top, right, bottom = left * width, top * height, right * width, bottom * height
    if inside := [knee for knee in knees if left <= knee.x <= right and top <= knee.y <= bottom]:
        return inside[0] if len(inside) == 1 else None
    side = max(right - left, bottom - top)
    x, y = (left + right) / 2, (top + bottom) / 2 + (JOINT_LEVEL - 0.5) * side
    fits = 0 <= x <= width and 0 <= y <= height and 2 <= side <= 2 * max(shape)
    return Knee(round(x), round(y), round(JOINT_SHARE * side)) if fits else None

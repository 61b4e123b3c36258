"""Whole films, made of phantoms whose places are known."""

import numpy as np
import pandas as pd
from helpers import QUIET, knee
from PIL import Image

from kneesearch.data.dataset import load_dataset
from kneesearch.spec.data import Data

SIDE, TOP = 128, 70
LEFTS = {"right": 30, "left": 222}
"""The patient's right knee is on the picture's left."""


def film(right=None, left=None, height=270):
    """Each knee is given as (number, grade)."""
    image = Image.new("L", (380, height), 12)
    for side, shown in (("right", right), ("left", left)):
        if shown:
            image.paste(knee(*shown), (LEFTS[side], TOP))
    return image


def box(side):
    return {"xmin": LEFTS[side], "ymin": TOP, "xmax": LEFTS[side] + SIDE, "ymax": TOP + SIDE}


def write_sheet(path, rows):
    pd.DataFrame(rows, dtype=object).to_csv(path, index=False)
    return path


def dataset(path, **data):
    return load_dataset(Data(**{"path": str(path), "image_size": 32, "warped_copies": False} | data), QUIET)


def place_of(region):
    """The side whose usual place holds this region's knee."""
    (side,) = [side for side, left in LEFTS.items() if abs(region.knee.x - left - SIDE / 2) < SIDE / 4]
    return side


def pictures(data, steps):
    """By each case's name, what a model is shown."""
    decoded = np.load(data.decoded(steps, QUIET))
    return {name: decoded[data.case_of == row] for row, name in enumerate(data.table.image)}

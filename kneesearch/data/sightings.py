"""Looking for the knees of a whole data set, with a cache."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd

from kneesearch.data import knees
from kneesearch.data.framing import Framing, Sighting
from kneesearch.data.images import read_image
from kneesearch.data.scan import image_threads
from kneesearch.progress import Progress
from kneesearch.storage.files import cache_folder, read_json, write_json

SAMPLE = 24
"""If so many images of one size are all crops, the other images of that size are taken for crops too."""


def sight(path: Path, pixels: str, framing: Framing | None) -> Sighting:
    """Cached under the digest of the image's `pixels`."""
    cache = cache_folder("knees") / f"{knees.VERSION}-{pixels}.json"
    if not cache.exists():
        image = read_image(path)
        if framing and (seen := framing.at_a_glance(image)):
            return seen
        write_json(cache, asdict(Sighting.of(image)))
    stored = read_json(cache)
    return Sighting(tuple(knees.Knee(**knee) for knee in stored["knees"]), stored["is_crop"])


def sight_all(
    images: pd.DataFrame, root: Path, all_of_them: bool, framing: Framing | None, progress: Progress
) -> dict[str, Sighting]:
    """By `pixels`, for the rows of a scan. Unless `all_of_them` are wanted, most of a cropped set is skipped.

    `framing` is that of a model for which the images are meant.
    """

    def look(rows: pd.DataFrame) -> dict[str, Sighting]:
        with image_threads() as pool:
            seen = pool.map(partial(sight, framing=framing), (root / file for file in rows.file), rows.pixels)
            return dict(zip(rows.pixels, progress.track("Finding knees", seen, len(rows)), strict=True))

    images = images.drop_duplicates("pixels").sort_values("pixels")
    if all_of_them:
        return look(images)
    sighted = look(images.groupby(["width", "height"]).head(SAMPLE))
    is_crop = images.pixels.map(lambda pixels: pixels not in sighted or sighted[pixels].is_crop)
    only_crops = is_crop.groupby([images.width, images.height]).transform("all")
    rest = images[~only_crops & ~images.pixels.isin(sighted)]
    return sighted | look(rest) if len(rest) else sighted

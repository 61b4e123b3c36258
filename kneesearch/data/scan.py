"""What the files' contents show: their sizes and formats, copies, inverted and blank images.

The findings are cached under the digests of the files, so renaming or relabelling them costs no new scan.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import pandas as pd

from kneesearch.data.images import MAX_FILE_BYTES, decode, pixel_digest, read_image, thumbnail_of
from kneesearch.data.polarity import Polarity
from kneesearch.data.survey import Glance, Survey
from kneesearch.machine import cores
from kneesearch.progress import Progress
from kneesearch.storage.files import cache_folder, digest, file_digest, read_json, write_json

VERSION = 5
BLANK_BELOW = 1.0
"""The standard deviation, in grey levels, under which an image shows nothing."""
MOST_THREADS = 16
Item = TypeVar("Item")
Result = TypeVar("Result")
FACTS = {"error": "", "pixels": "", "width": 0, "height": 0, "bytes": 0, "format": ""}
FACTS |= {"dicom_patient": "", "laterality": "", "right_on": ""}


@dataclass(frozen=True)
class Scan:
    facts: pd.DataFrame
    """A row for each file: `FACTS`, `blank`, and `negative` for an inverted image.
    `pixels` is a digest of the decoded image."""
    copies: list[list[str]]
    """Pairs of `pixels` that show the same radiograph."""
    parts: list[list[str]]
    """Those of the pairs in which one image is a single knee that was cut from the other."""
    polarity: Polarity


@contextmanager
def image_threads() -> Iterator[Executor]:
    """A thread for each core: Pillow and OpenCV work outside Python's lock. Ctrl-C drops what is queued."""
    pool = ThreadPoolExecutor(min(cores(), MOST_THREADS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    waiting = iter(items)
    while batch := list(islice(waiting, size)):
        yield batch


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, for results as large as films: `Executor.map` would work through all of them ahead of the reader."""
    with image_threads() as pool:
        for batch in batches(items, 4 * min(cores(), MOST_THREADS)):
            yield from pool.map(function, batch)


def content_key(path: Path) -> str:
    try:
        return file_digest(path) if path.stat().st_size <= MAX_FILE_BYTES else "too large"
    except OSError as error:
        return f"error {error.errno}"


def examine(path: Path) -> tuple[dict[str, Any], Glance | None]:
    """A file's facts and, if it shows anything, a glance at it."""
    try:
        image = decode(path)
    except ValueError as error:
        return {**FACTS, "error": str(error), "blank": False}, None
    height, width = image.pixels.shape
    thumbnail = thumbnail_of(image.pixels)
    facts = {
        "error": "",
        "pixels": pixel_digest(image.pixels),
        "width": width,
        "height": height,
        "bytes": path.stat().st_size,
        "format": image.format,
        "dicom_patient": image.patient,
        "laterality": image.laterality,
        "right_on": image.right_on,
        "blank": cv2.meanStdDev(thumbnail)[1].item() < BLANK_BELOW,
    }
    return facts, None if facts["blank"] else Glance.at(image.pixels)


def features_folder(warped: bool) -> Path:
    return cache_folder("audits") / f"features-{VERSION}{'-warped' if warped else ''}"


def look(files: dict[str, Path], warped: bool, features_file: Path, progress: Progress) -> dict[str, Any]:
    """The images' features are kept, so that new images can be compared with them later."""
    facts = {}
    shown: dict[str, Path] = {}
    with image_threads() as pool, tempfile.TemporaryDirectory(dir=cache_folder("audits")) as scratch:
        survey = Survey(len(files), Path(scratch))
        results = progress.track("Reading images", pool.map(examine, files.values()), len(files))
        for (fact, glance), key in zip(results, files, strict=True):
            facts[key] = fact
            if glance and fact["pixels"] not in shown:
                shown[fact["pixels"]] = files[key]
                survey.add(glance)
        pixels = list(shown)
        if not pixels:
            return {"facts": facts, "copies": [], "parts": [], "negatives": [], "polarity": asdict(Polarity([], 0, []))}
        features = survey.features(pixels, warped, pool, progress)
        features.save(features_file)
        inverted, pairs = survey.compare(features, lambda image: read_image(shown[pixels[image]]), pool, progress)
    return {
        "facts": facts,
        "copies": [[pixels[one], pixels[other]] for one, other in pairs],
        "parts": [[pixels[one], pixels[other]] for (one, other), is_part in pairs.items() if is_part],
        "negatives": [pixels[index] for index in np.flatnonzero(inverted)],
        "polarity": asdict(Polarity.of(features.sketches, inverted, pixels)),
    }


def scan(paths: list[Path], warped: bool, progress: Progress) -> Scan:
    keys = list(map(cache(content_key), paths))
    files = dict(sorted(zip(keys, paths, strict=True), key=lambda pair: pair[0]))
    stored = cache_folder("audits") / f"{digest(VERSION, list(files), warped)}.json"
    if not stored.exists():
        write_json(stored, look(files, warped, features_folder(warped) / f"{stored.stem}.npz", progress))
    contents = read_json(stored)
    facts = pd.DataFrame([contents["facts"][key] for key in keys])
    facts["negative"] = facts.pixels.isin(contents["negatives"])
    return Scan(facts, contents["copies"], contents["parts"], Polarity(**contents["polarity"]))

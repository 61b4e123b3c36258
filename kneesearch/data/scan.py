"""What the files' contents show: their sizes and formats, copies, negatives and blanks.

The findings are cached under the digests of the files, so renaming or relabelling them costs no new scan.
"""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from kneesearch.data.copies import SKETCH_SHAPE, find_copies, find_negatives, nearest, sketch
from kneesearch.data.images import MAX_FILE_BYTES, THUMBNAIL, decode, pixel_digest, thumbnail_of
from kneesearch.data.polarity import Polarity
from kneesearch.data.warped_copies import find_warped_copies
from kneesearch.machine import cores
from kneesearch.progress import Progress
from kneesearch.storage.files import cache_folder, digest, file_digest, read_json, write_json

VERSION = 2
BLANK_BELOW = 1.0
"""The standard deviation, in grey levels, under which an image shows nothing."""
FACTS = {"error": "", "pixels": "", "width": 0, "height": 0, "bytes": 0, "format": "", "dicom_patient": ""}


@dataclass(frozen=True)
class Scan:
    facts: pd.DataFrame
    """A row for each file: `FACTS`, `blank` and `negative`. `pixels` is a digest of the decoded image."""
    copies: list[list[str]]
    """Pairs of `pixels` that show the same radiograph."""
    polarity: Polarity


class Thumbnails(Sequence[np.ndarray]):
    """Kept in a file, so that memory does not grow with them."""

    def __init__(self, path: Path):
        self.path = path

    def __len__(self) -> int:
        return self.path.stat().st_size // THUMBNAIL**2

    def __getitem__(self, index: Any) -> Any:
        values = np.fromfile(self.path, np.uint8, THUMBNAIL**2, offset=int(index) * THUMBNAIL**2)
        return values.reshape(THUMBNAIL, THUMBNAIL)


@contextmanager
def image_threads() -> Iterator[Executor]:
    """A thread for each core: Pillow and OpenCV work outside Python's lock. Ctrl-C drops what is queued."""
    pool = ThreadPoolExecutor(min(cores(), 16))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def content_key(path: Path) -> str:
    try:
        return file_digest(path) if path.stat().st_size <= MAX_FILE_BYTES else "too large"
    except OSError as error:
        return f"error {error.errno}"


def examine(path: Path) -> tuple[dict[str, Any], np.ndarray | None]:
    """A file's facts and, if it shows anything, its thumbnail."""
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
        "blank": cv2.meanStdDev(thumbnail)[1].item() < BLANK_BELOW,
    }
    return facts, None if facts["blank"] else thumbnail


def look(files: dict[str, Path], warped: bool, progress: Progress) -> dict[str, Any]:
    facts = {}
    shown: dict[str, None] = {}
    sketches = np.empty((len(files), *SKETCH_SHAPE), np.float32)
    with image_threads() as pool, tempfile.TemporaryDirectory(dir=cache_folder("audits")) as scratch:
        thumbnails = Thumbnails(Path(scratch) / "thumbnails")
        with thumbnails.path.open("wb") as store:
            results = progress.track("Reading images", pool.map(examine, files.values()), len(files))
            for (fact, thumbnail), key in zip(results, files, strict=True):
                facts[key] = fact
                if thumbnail is not None and fact["pixels"] not in shown:
                    sketches[len(shown)] = sketch(thumbnail)
                    shown[fact["pixels"]] = None
                    store.write(thumbnail.tobytes())
        pixels = list(shown)
        if not pixels:
            return {"facts": facts, "copies": [], "negatives": [], "polarity": asdict(Polarity([], 0, []))}
        neighbours = nearest(sketches[: len(pixels)])
        negative = find_negatives(neighbours)
        polarity = Polarity.of(sketches[: len(pixels)], negative, pixels)
        del sketches
        pairs = find_copies(thumbnails, neighbours)
        if warped:
            pairs += find_warped_copies(thumbnails, pool, progress)
    return {
        "facts": facts,
        "copies": [[pixels[one], pixels[other]] for one, other in pairs],
        "negatives": [pixels[index] for index in np.flatnonzero(negative)],
        "polarity": asdict(polarity),
    }


def scan(paths: list[Path], warped: bool, progress: Progress) -> Scan:
    keys = [content_key(path) for path in paths]
    files = dict(sorted(zip(keys, paths, strict=True), key=lambda pair: pair[0]))
    cache = cache_folder("audits") / f"{digest(VERSION, list(files), warped)}.json"
    if not cache.exists():
        write_json(cache, look(files, warped, progress))
    found = read_json(cache)
    facts = pd.DataFrame([found["facts"][key] for key in keys])
    return Scan(
        facts.assign(negative=facts.pixels.isin(found["negatives"])), found["copies"], Polarity(**found["polarity"])
    )

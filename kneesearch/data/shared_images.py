"""Which images of a new data set are copies of images of a known one."""

import tempfile
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pandas as pd

from kneesearch.data.copies import CopyJudge
from kneesearch.data.features import CandidateSearch, Features
from kneesearch.data.images import read_image
from kneesearch.data.scan import features_folder, image_threads
from kneesearch.data.survey import Glance, Survey
from kneesearch.data.warped_copies import Keypoints
from kneesearch.progress import Progress
from kneesearch.storage.files import cache_folder, digest

Files = dict[str, Path]
"""Readable images, by the digests of their pixels."""
ImageSet = tuple[pd.DataFrame, Path]
"""An audit's rows of readable images, and the folder of their files."""
Pairs = list[tuple[str, str]]
"""The digests of a new image and of a known one."""


def describe(files: Files, warped: bool, like: Keypoints | None, pool: Executor, progress: Progress) -> Features:
    with tempfile.TemporaryDirectory(dir=cache_folder("audits")) as scratch:
        survey = Survey(len(files), Path(scratch))
        glances = pool.map(lambda path: Glance.at(read_image(path)), files.values())
        for glance in progress.track("Reading images", glances, len(files)):
            survey.add(glance)
        return survey.features(list(files), warped, pool, progress, like)


def known_features(files: Files, warped: bool, pool: Executor, progress: Progress) -> Features:
    """From the smallest audit in the cache that had all of these images. It may have had others too."""
    for path in sorted(features_folder(warped).glob("[!.]*.npz"), key=lambda path: (path.stat().st_size, path)):
        with np.load(path) as stored:
            if files.keys() <= set(stored["pixels"]):
                return Features.load(path)
    features = describe(files, warped, None, pool, progress)
    features.save(features_folder(warped) / f"{digest(sorted(files))}.npz")
    return features


def search_among(
    among: Features, known: Files, new: Files, thorough: bool, pool: Executor, progress: Progress
) -> Pairs:
    described = describe(new, among.keypoints is not None, among.keypoints, pool, progress)
    search, pixels, paths = CandidateSearch(described, among, thorough), [*among.pixels.tolist(), *new], known | new

    def read(image: int) -> np.ndarray:
        return read_image(paths[pixels[image]])

    judge = CopyJudge(lambda image: Glance.at(read(image)).thumbnail, read)

    def copies_of(image: int) -> dict[int, bool]:
        searches = ((pair for pair in each if pixels[pair[0]] in known) for each in search.candidates(image))
        return judge.copies_of(len(among.pixels) + image, searches, {})

    title = "Looking closer for more of the sweep's images" if thorough else "Comparing with the sweep's images"
    copies = progress.track(title, pool.map(copies_of, range(len(new))), len(new))
    return [(one, pixels[other]) for one, others in zip(new, copies, strict=True) for other in others]


def files_of(table: pd.DataFrame, root: Path) -> Files:
    return {pixels: root / file for pixels, file in zip(table.pixels, table.file, strict=True)}


def copies_between(known: ImageSet, new: ImageSet, warped: bool, progress: Progress) -> Pairs:
    """Identical images have the same digest, and are left out.

    A search among thousands of images misses many heavily edited copies. But a set that has taken some images of a
    class from another set has often taken more. So each pair of classes that shares an image is searched again.
    """
    (own, own_root), (other, other_root) = known, new
    if (other := other[~other.pixels.isin(own.pixels)]).empty:
        return []
    with image_threads() as pool:
        files = files_of(own, own_root)
        among = known_features(files, warped, pool, progress)
        pairs = search_among(among, files, files_of(other, other_root), False, pool, progress)
        label_of, new_label_of = (dict(zip(each.pixels, each.label, strict=True)) for each in (own, other))
        sharing = {(label_of[old], new_label_of[one]) for one, old in pairs} if warped else set()
        for label in sorted({label for label, _ in sharing}):
            files = files_of(own[own.label == label], own_root)
            new_labels = [new_label for old_label, new_label in sharing if old_label == label]
            unmatched = other[other.label.isin(new_labels) & ~other.pixels.isin([one for one, _ in pairs])]
            if len(unmatched):
                among = describe(files, warped, None, pool, progress)
                pairs += search_among(among, files, files_of(unmatched, other_root), True, pool, progress)
    return pairs

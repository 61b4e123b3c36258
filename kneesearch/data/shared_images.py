"""Which images of a new data set are copies of images of a known one."""

import tempfile
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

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


def copies_between(known: Files, new: Files, warped: bool, progress: Progress) -> list[tuple[str, str]]:
    """Pairs of a new image and a known one. Identical images have the same digest, and are left out."""
    if not (new := {pixels: path for pixels, path in new.items() if pixels not in known}):
        return []
    with image_threads() as pool:
        among = known_features(known, warped, pool, progress)
        search = CandidateSearch(describe(new, among.keypoints is not None, among.keypoints, pool, progress), among)
        pixels, paths = [*among.pixels.tolist(), *new], known | new

        def read(image: int) -> np.ndarray:
            return read_image(paths[pixels[image]])

        judge = CopyJudge(lambda image: Glance.at(read(image)).thumbnail, read)

        def copies_of(image: int) -> dict[int, bool]:
            searches = ((pair for pair in each if pixels[pair[0]] in known) for each in search.candidates(image))
            return judge.copies_of(len(among.pixels) + image, searches, {})

        copies = progress.track("Comparing with the sweep's images", pool.map(copies_of, range(len(new))), len(new))
        return [(one, pixels[other]) for one, others in zip(new, copies, strict=True) for other in others]

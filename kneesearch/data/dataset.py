"""A data set that is audited and split, and its decoded images."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from kneesearch.data import knees
from kneesearch.data.audit import Audit, audit
from kneesearch.data.images import read_image
from kneesearch.data.preprocess import input_shape, prepare
from kneesearch.data.regions import Region, mean_by_case
from kneesearch.data.scan import image_threads
from kneesearch.data.split import complete_split, fold_rows
from kneesearch.errors import InputError, some
from kneesearch.progress import Progress
from kneesearch.spec.data import Data
from kneesearch.spec.plugins import code_digest
from kneesearch.spec.settings import Preprocess
from kneesearch.storage.files import atomic, cache_folder, digest
from kneesearch.training.task import Task

CACHE_VERSION = 1
MOST_UNREADABLE = 0.01


@dataclass(frozen=True)
class Dataset:
    audit: Audit
    table: pd.DataFrame
    """The cases that are used, in the order of their contents' digests, which names do not change."""
    folds: list[dict[str, np.ndarray]]
    image_size: int
    validation_was_mended: bool = False

    @property
    def classes(self) -> list[str]:
        return self.audit.listing.classes

    @cached_property
    def labels(self) -> np.ndarray:
        return self.table.label.map(self.classes.index).to_numpy(np.int64)

    @cached_property
    def patient_numbers(self) -> np.ndarray:
        """In the order of the images' contents, so that no name plays a part."""
        return pd.factorize(self.table.patient)[0]

    @cached_property
    def regions(self) -> list[Region]:
        """What the models are shown, case by case. A film of both knees that has one label gives two."""
        return [region for regions in self.table.regions for region in regions]

    @cached_property
    def case_of(self) -> np.ndarray:
        """For each of the `regions`, its row of the table. The rows of a `Task` are regions."""
        return np.repeat(np.arange(len(self.table)), self.table.regions.map(len))

    @property
    def has_films(self) -> bool:
        return any(region.knee for region in self.regions)

    @property
    def has_pairs(self) -> bool:
        """Whether any case has two knees."""
        return len(self.regions) > len(self.table)

    def regions_of(self, rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.case_of, rows)) if self.has_pairs else rows

    def by_case(self, chances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The probabilities of these cases, from those of their regions."""
        return mean_by_case(chances, self.case_of[self.regions_of(rows)]) if self.has_pairs else chances

    @cached_property
    def _contents(self) -> str:
        """A found knee stands in it by its place alone, since another processor may move it by a pixel."""
        images = list(self.table.pixels), self.table.negative.tolist(), self.image_size, CACHE_VERSION
        if not self.has_films:
            return digest(*images)
        placed = self.table.file.isin(self.audit.films.corrected) | (self.table.box != "")
        shown = [
            [case, region.knee and ([region.knee.x, region.knee.y, region.knee.size] if placed[case] else region.place)]
            for case, region in zip(self.case_of.tolist(), self.regions, strict=True)
        ]
        return digest(*images, shown, knees.VERSION)

    def sides_key(self, steps: Preprocess) -> list[str]:
        """What a key needs beside the fingerprint. The knees' sides matter only where left knees are mirrored."""
        return [digest([region.side for region in self.regions])] if steps.mirror_left else []

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any image, label or split, and with the image size."""
        folds = [{name: rows.tolist() for name, rows in fold.items()} for fold in self.folds]
        return digest(self._contents, self.labels.tolist(), self.classes, self.audit.listing.ordered, folds)

    @cached_property
    def test_rows(self) -> np.ndarray:
        return np.sort(np.concatenate([fold["test"] for fold in self.folds]))

    def split_table(self) -> pd.DataFrame:
        return self.table[["image", "patient", "label", "split"]].sort_values("image")

    def decoded(self, steps: Preprocess, progress: Progress) -> Path:
        """The cache file of all images after these steps, decoded now if it does not exist."""
        plugins = list(map(code_digest, steps.plugins))
        key = digest(self._contents, steps.model_dump(exclude={"normalize"}), plugins, *self.sides_key(steps))
        path = cache_folder("images") / f"{key}.npy"
        if path.exists():
            return path

        def load(name: str, negative: bool, regions: tuple[Region, ...]) -> np.ndarray:
            image = read_image(self.audit.listing.root / name)
            return np.stack([prepare(image, self.image_size, steps, negative, region) for region in regions])

        shape = (len(self.regions), *input_shape(self.image_size, steps))
        with atomic(path) as scratch, scratch.open("wb") as file, image_threads() as pool:
            np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
            images = pool.map(load, self.table.file, self.table.negative, self.table.regions)
            for image in progress.track("Decoding images", images, len(self.table)):
                file.write(image.tobytes())
        return path

    def task(self, steps: Preprocess, fold: int, progress: Progress) -> Task:
        images = str(self.decoded(steps, progress))
        rows = {split: self.regions_of(cases) for split, cases in self.folds[fold].items()}
        labels, patients = self.labels[self.case_of], self.patient_numbers[self.case_of]
        return Task(images, labels, tuple(self.classes), self.audit.listing.ordered, patients=patients, **rows)


def check_readable(checked: Audit, where: str) -> None:
    unreadable = checked.table[checked.table.error != ""]
    if len(unreadable) > MOST_UNREADABLE * len(checked.table):
        listed = some((f"{row.image} ({row.error})" for row in unreadable.itertuples()), 3)
        raise InputError(
            f"{where}: {len(unreadable)} of {len(checked.table)} images are unreadable, which is more than "
            f"{MOST_UNREADABLE:.0%}: {listed}. Replace or remove them. `kneesearch audit` lists them all."
        )


def check_sides(cases: pd.DataFrame) -> None:
    unknown = [row.image for row in cases.itertuples() if not all(region.side for region in row.regions)]
    if unknown:
        raise InputError(
            f"preprocess.mirror_left needs the side of every knee, but it is not known for "
            f"{some(sorted(unknown), 3)}. Add a column 'side' to your sheet."
        )


def load_dataset(data: Data, progress: Progress, subgroups: list[str] | None = None) -> Dataset:
    sites = [data.folds] if isinstance(data.folds, str) else []
    checked = audit(data, progress, list(dict.fromkeys([*(subgroups or []), *sites])))
    check_readable(checked, data.path)
    table = checked.kept.sort_values(["pixels", "part", "image"], ignore_index=True)
    if lost := [name for name in checked.listing.classes if name not in set(table.label)]:
        raise InputError(f"{data.path}: every image of {some(lost)} is left out. `kneesearch audit` says why.")
    # Patients who share a radiograph are one patient to the statistics too.
    by_name = table.sort_values(["known", "patient"], ascending=[False, True])
    table["patient"] = by_name.groupby("group").patient.transform("first")
    table["split"] = complete_split(table, data)
    folds = fold_rows(table, data.seed)
    for fold in folds:
        if empty := [name for name, rows in fold.items() if not len(rows)]:
            raise InputError(
                f"{data.path}: no image is left for {some(empty)}. `kneesearch audit` says why. "
                "To make a new split by patient, set data.split to [0.7, 0.1, 0.2]."
            )
        if unseen := set(checked.listing.classes) - set(table.label.iloc[fold["train"]]):
            raise InputError(f"{data.path}: the training set has no image of {some(sorted(unseen))}")
    return Dataset(checked, table, folds, data.image_size)

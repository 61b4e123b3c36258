"""Doing a job away from the sweep folder: its files come to a scratch folder here, and its results go back."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from kneesearch.search.courier import DriversFolder
from kneesearch.spec.settings import Settings
from kneesearch.storage.files import cache_folder
from kneesearch.storage.s3 import Bucket, files_in
from kneesearch.training.jobs import CHECKPOINT, RECORD, WEIGHTS, Job, Outcome

Execute = Callable[[Job, Callable[[], None]], Outcome]
"""Does a job, and calls the function after each checkpoint."""


@dataclass(frozen=True)
class Stage:
    folder: Path
    """The sweep folder, as the driver names it."""
    records: Bucket | DriversFolder
    inputs: DriversFolder | None
    """The driver's disk, for a worker on another node."""
    weights: dict[str, str]
    """The digest of each file that a model starts from."""

    def _cached(self, source: str, kind: str, name: str) -> str:
        """This node's copy of a file of the driver's. The name stands for its content, so it travels once."""
        if self.inputs is None:
            return source
        path = cache_folder(kind) / name
        with FileLock(f"{path}.lock"):
            if not path.exists():
                self.inputs.fetch(source, path)
        return str(path)

    def _with_inputs(self, settings: Settings) -> Settings:
        if (source := settings.model.get("weights")) not in self.weights:
            return settings
        name = self.weights[source] + Path(source).suffix
        return settings.edit({"model.weights": self._cached(source, "weights", name)})

    def run(self, job: Job, execute: Execute, leads: bool) -> Outcome:
        """Of a run's several workers, only the one that leads sends anything back."""
        training = job.folder.relative_to(self.folder).as_posix()
        runs = {folder.relative_to(self.folder).as_posix(): settings for folder, settings in job.runs.items()}
        with tempfile.TemporaryDirectory(prefix="kneesearch-job-") as made:
            scratch = Path(made)
            staged = replace(
                job,
                folder=scratch / training,
                settings=self._with_inputs(job.settings),
                task=replace(job.task, images=self._cached(job.task.images, "images", Path(job.task.images).name)),
                runs={scratch / name: self._with_inputs(settings) for name, settings in runs.items()},
            )
            checkpoint, weights = f"{training}/{CHECKPOINT}", f"{training}/{WEIGHTS}"
            for name in (checkpoint, weights):
                self.records.fetch(name, scratch / name)
            trained_before = (scratch / weights).exists()
            outcome = execute(staged, lambda: self.records.store(checkpoint, scratch / checkpoint))
            if leads and (scratch / weights).exists():
                results = [weights] * (not trained_before) + [name for run in runs for name in files_in(scratch, run)]
                for name in sorted(results, key=lambda name: name.endswith(RECORD)):  # A run with a record is whole.
                    self.records.store(name, scratch / name)
                self.records.remove(checkpoint)
        return outcome

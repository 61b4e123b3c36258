"""Doing a job away from the sweep folder: its files come to a scratch folder here, and its results go back."""

import tempfile
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray

from kneesearch.errors import StorageError
from kneesearch.spec.settings import Settings
from kneesearch.storage.base import FileTransfer, files_in
from kneesearch.storage.files import atomic, cache_folder
from kneesearch.storage.locks import lock_on
from kneesearch.training.jobs import CHECKPOINT, RECORD, WEIGHTS, Job, Outcome
from kneesearch.training.task import Task
from kneesearch.workers.channel import CHUNK
from kneesearch.workers.requests import Request

Outcomes = Generator[Outcome, None, None]


@dataclass(frozen=True)
class DriversDisk(FileTransfer):
    """A folder on the driver's node, as another node reaches it."""

    channel: Any
    folder: Path

    def fetch(self, name: str, path: Path) -> None:
        chunk = ray.get(self.channel.read_chunk.remote(self.folder / name, 0))
        if chunk is None:
            return
        with atomic(path) as scratch, scratch.open("wb") as file:
            while file.write(chunk) == CHUNK:
                chunk = ray.get(self.channel.read_chunk.remote(self.folder / name, file.tell()))

    def store(self, name: str, path: Path) -> None:
        with path.open("rb") as file:
            chunks = [ray.put(chunk) for chunk in iter(partial(file.read, CHUNK), b"")]
        try:
            ray.get(self.channel.write_file.remote(self.folder / name, chunks))
        except ray.exceptions.RayTaskError as error:
            raise StorageError(str(error.cause)) from None

    def remove(self, name: str) -> None:
        ray.get(self.channel.remove_file.remote(self.folder / name))

    def cached(self, source: str, kind: str, name: str) -> str:
        """This node's copy of a file. The name stands for its content, so it travels once."""
        path = cache_folder(kind) / name
        with lock_on(Path(f"{path}.lock")):
            if not path.exists():
                self.fetch(source, path)
        return str(path)


def with_inputs_here(request: Request, disk: DriversDisk) -> Request:
    """The request, with this node's copies of the images and of any starting weights."""

    def here(settings: Settings) -> Settings:
        if not request.weights_digest:
            return settings
        source = settings.model["weights"]
        return settings.edit(
            {"model.weights": disk.cached(source, "weights", request.weights_digest + Path(source).suffix)}
        )

    job, task = request.job, request.task
    return replace(
        request,
        job=replace(job, settings=here(job.settings), runs={folder: here(each) for folder, each in job.runs.items()}),
        task=replace(task, images=disk.cached(task.images, "images", Path(task.images).name)),
    )


def in_scratch_folder(
    request: Request, run: Callable[[Job, Task], Outcomes], root: Path, storage: FileTransfer, is_leader: bool
) -> Outcomes:
    """Do a job on copies of its files, whose names start from `root`. After each epoch, the leader stores them."""
    job = request.job
    with tempfile.TemporaryDirectory(prefix="kneesearch-job-") as made:
        scratch = Path(made)

        def versions() -> dict[str, int]:
            return {name: (scratch / name).stat().st_mtime_ns for name in files_in(scratch)}

        for name in (CHECKPOINT, WEIGHTS):
            relative = (job.folder / name).relative_to(root)
            storage.fetch(relative.as_posix(), scratch / relative)
        stored = versions()
        runs = {scratch / folder.relative_to(root): settings for folder, settings in job.runs.items()}
        staged = replace(job, folder=scratch / job.folder.relative_to(root), runs=runs)
        with closing(run(staged, request.task)) as outcomes:
            for outcome in outcomes:
                present = versions() if is_leader else stored
                for name in sorted(present, key=lambda name: name.endswith(RECORD)):  # A run with a record is whole.
                    if present[name] != stored.get(name):
                        storage.store(name, scratch / name)
                for name in set(stored) - set(present):
                    storage.remove(name)
                stored = versions()
                yield outcome

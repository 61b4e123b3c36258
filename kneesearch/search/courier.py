"""Files between the driver's node and the others, which share no disk with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from kneesearch.errors import StorageError
from kneesearch.storage.files import atomic

CHUNK = 16 * 2**20


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


def write_chunks(path: Path, parts: Any) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        for part in parts:
            file.write(ray.get(part))


class Courier:
    """A Ray actor on the driver's node."""

    def has(self, path: Path) -> bool:
        return path.is_file()

    def read(self, path: Path) -> Iterator[bytes]:
        yield from chunks(path)

    def write(self, path: Path, parts: list[ray.ObjectRef]) -> str:
        """Returns why it could not, or nothing."""
        try:
            write_chunks(path, parts)
        except StorageError as error:
            return str(error)
        return ""

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class DriversFolder:
    """A folder on the driver's node, with the methods of a `Bucket` that a worker needs."""

    courier: Any
    path: Path

    def fetch(self, name: str, path: Path) -> None:
        if ray.get(self.courier.has.remote(self.path / name)):
            read = self.courier.read.options(_generator_backpressure_num_objects=4)
            write_chunks(path, read.remote(self.path / name))

    def store(self, name: str, path: Path) -> None:
        if error := ray.get(self.courier.write.remote(self.path / name, [ray.put(part) for part in chunks(path)])):
            raise StorageError(error)

    def remove(self, name: str) -> None:
        ray.get(self.courier.remove.remote(self.path / name))

"""The one interface to where a sweep is kept.

S3 is reached through boto3 and not through a file system library, because a driver's claim to a sweep needs
conditional writes and the server's clock, which those libraries hide.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple, Protocol

from filelock import FileLock

from kneesearch.storage.locks import can_lock

LOCK = ".lock"
SILENT_SECONDS = 60
"""Where no lock tells, a driver that has not written its status for this long counts as dead."""
Wanted = Callable[[str], bool]


class SmallFile(NamedTuple):
    content: bytes
    version: str
    age: float
    """In seconds, by the storage's own clock."""


class FileTransfer(Protocol):
    """What a worker needs of a storage. Names are relative, with forward slashes."""

    def fetch(self, name: str, path: Path) -> None:
        """Copy a file to `path`, if it exists."""

    def store(self, name: str, path: Path) -> None: ...

    def remove(self, name: str) -> None:
        """A file, or a folder with all that it holds."""


class Storage(FileTransfer, ABC):
    """A sweep's files. The driver works in `working_folder`, and stores what it writes there."""

    url: str

    @property
    @abstractmethod
    def working_folder(self) -> Path: ...

    @property
    @abstractmethod
    def identity(self) -> str:
        """Differs between a sweep and a copy of it."""

    @abstractmethod
    def local_copy(self, wanted: Wanted, start: str = "") -> Path:
        """A folder with the wanted files whose names start like this, for a command that is not the driver."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether there is a file or folder of this name."""

    @abstractmethod
    def pull(self, wanted: Wanted, start: str = "") -> None:
        """Make the working folder's wanted files, as far as their names start like this, equal the stored ones."""

    @abstractmethod
    def push(self, wanted: Wanted) -> None:
        """Store the working folder's wanted files that are new or changed."""

    @abstractmethod
    def read(self, name: str) -> SmallFile | None: ...

    @abstractmethod
    def replace(self, name: str, content: bytes, before: SmallFile | None) -> bool:
        """Write a small file, unless someone else has since `before` was read. Returns whether it was written."""

    def lock(self) -> AbstractContextManager:
        """The working folder's lock. Raises a `filelock.Timeout` if another driver holds it."""
        if not can_lock(self.working_folder):
            return nullcontext()
        return FileLock(self.working_folder / LOCK, timeout=1)  # `status` takes it for a moment.

    def is_claimed(self, status: SmallFile, machine: str) -> bool:
        """Whether a driver that the lock says nothing about is at work. It wrote this status on that machine."""
        return status.age <= SILENT_SECONDS

    def driver_is_alive(self, status: SmallFile, machine: str) -> bool:
        """The same for any driver, asked by a process that does not hold the lock."""
        return self.is_claimed(status, machine)

    @abstractmethod
    def for_workers(self) -> FileTransfer | None:
        """How a worker on any node reaches this storage, or None if only the driver's node can."""


def files_in(folder: Path, start: str = "") -> list[str]:
    """The names of the files in a folder, or in its subfolder `start`."""
    return [path.relative_to(folder).as_posix() for path in (folder / start).rglob("*") if path.is_file()]

"""A folder on this machine. It is its own working folder, so nothing has to be copied."""

import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from kneesearch.machine import machine_name
from kneesearch.storage.base import LOCK, SmallFile, Storage, Wanted
from kneesearch.storage.files import atomic, copy_file
from kneesearch.storage.locks import can_lock


@dataclass(frozen=True)
class LocalFolder(Storage):
    url: str

    @property
    def working_folder(self) -> Path:
        return Path(self.url)

    @property
    def identity(self) -> str:
        """The folder's inode, which stays when it is renamed or seen from another node."""
        return str(self.working_folder.stat().st_ino)

    def local_copy(self, wanted: Wanted, start: str = "") -> Path:
        return self.working_folder

    def has(self, name: str) -> bool:
        return (self.working_folder / name).exists()

    def fetch(self, name: str, path: Path) -> None:
        if self.has(name):
            copy_file(self.working_folder / name, path)

    def store(self, name: str, path: Path) -> None:
        copy_file(path, self.working_folder / name)

    def remove(self, name: str) -> None:
        path = self.working_folder / name
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)

    def pull(self, wanted: Wanted, start: str = "") -> None:
        pass

    def push(self, wanted: Wanted) -> None:
        pass

    def read(self, name: str) -> SmallFile | None:
        path = self.working_folder / name
        if not path.is_file():
            return None
        with path.open("rb") as file:  # NFS gives a file's true time only once it is open.
            written = os.fstat(file.fileno()).st_mtime_ns
            return SmallFile(file.read(), str(written), time.time() - written / 1e9)

    def replace(self, name: str, content: bytes, before: SmallFile | None) -> bool:
        now = self.read(name)
        if (now and now.version) != (before and before.version):
            return False
        with atomic(self.working_folder / name) as scratch:
            scratch.write_bytes(content)
        return True

    def is_claimed(self, status: SmallFile, machine: str) -> bool:
        """A shared disk does not always show one machine's lock to another, so only this machine's is trusted."""
        lock_tells = machine in ("", machine_name()) and can_lock(self.working_folder)
        return not lock_tells and super().is_claimed(status, machine)

    def driver_is_alive(self, status: SmallFile, machine: str) -> bool:
        try:
            if can_lock(self.working_folder):
                with FileLock(self.working_folder / LOCK, timeout=0):
                    pass
        except Timeout:
            return True
        return self.is_claimed(status, machine)

    def for_workers(self) -> None:
        return None

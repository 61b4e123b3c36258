"""File locks, also on the network file systems that have none."""

import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import quote

import psutil
from filelock import BaseFileLock, FileLock, SoftFileLease

from kneesearch.storage.files import existing_part

LOCAL_LOCKS = {"localflock", "nolock", "nobrl", "local_lock=all", "local_lock=flock", "local_lock=posix"}
"""Mount options of Lustre, NFS and SMB under which a lock succeeds, but other machines do not see it."""


@cache
def can_lock(folder: Path) -> bool:
    """Whether a lock in this folder keeps out every other process. The folder need not exist yet."""
    existing = existing_part(folder.resolve())
    mounts = [each for each in psutil.disk_partitions(all=True) if existing.is_relative_to(each.mountpoint)]
    if mounts and LOCAL_LOCKS & set(max(mounts, key=lambda each: len(each.mountpoint)).opts.split(",")):
        return False
    try:
        with (
            tempfile.TemporaryDirectory(prefix=".locks-", dir=existing) as scratch,
            FileLock(Path(scratch, "lock"), fallback_to_soft=False),
        ):
            return True
    except OSError:
        return False


def lock_on(path: Path) -> BaseFileLock:
    """A lock to wait for. Without the system's locks, a dead holder is noticed by its silence, after 30 s."""
    return FileLock(path) if can_lock(path.parent) else SoftFileLease(f"{path}.lease", lease_duration=30)


def sqlite_address(path: Path) -> str:
    """Without the system's locks, SQLite is told to lock the database by making a folder beside it."""
    if can_lock(path.parent):
        return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"
    # SQLAlchemy and SQLite each undo one quoting. MLflow must see no slash, or it makes a folder called "file:".
    return f"sqlite:///file:{quote(quote(path.as_posix(), safe=''))}?vfs=unix-dotfile&uri=true"


def free_database(path: Path) -> None:
    """Remove the lock that a killed process has left on a database. Call this only when none can be using it."""
    if (lock := path.with_name(f"{path.name}.lock")).is_dir():
        lock.rmdir()

"""The folder for Ray's sockets and logs."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kneesearch.errors import InputError
from kneesearch.storage.files import can_write
from kneesearch.storage.locks import can_lock

LONGEST_PATH = 21
"""A socket's path may have 103 bytes. Ray adds up to 68 to that of its folder, whose last two parts take 14."""


def place_for_ray() -> Path:
    """A batch job's TMPDIR is often too long, or on a shared disk."""
    for name in filter(None, (os.environ.get("RAY_TMPDIR"), tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm")):
        path = Path(name).absolute()
        if len(os.fsencode(path)) <= LONGEST_PATH and path.is_dir() and can_write(path) and can_lock(path):
            return path
    raise InputError(
        f"Ray needs a folder that it can write to, on this machine's own disk, with a path of at most {LONGEST_PATH} "
        "characters. Neither TMPDIR nor /tmp is such a folder. Name one in the variable RAY_TMPDIR."
    )


@contextmanager
def ray_folder() -> Iterator[str]:
    """A new folder that only this user may enter. It is kept afterwards only in a RAY_TMPDIR, for its logs."""
    place = place_for_ray()
    is_kept = place == Path(os.environ.get("RAY_TMPDIR") or os.devnull).absolute()
    folder = tempfile.mkdtemp(prefix="ks-", dir=place)
    try:
        yield f"{folder}/r"  # Ray opens the folder that it is given to all users.
    finally:
        if not is_kept:
            shutil.rmtree(folder, ignore_errors=True)

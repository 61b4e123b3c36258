"""Where files live, and how to write them so that a crash leaves no half of one."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from kneesearch.errors import InputError, StorageError

NAME_A_CACHE = "Name a folder of your own in the variable XDG_CACHE_HOME, as in `export XDG_CACHE_HOME=/scratch/me`."


def shipped(folder: str) -> Path:
    """`search_spaces` or `dashboards`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def existing_part(path: Path) -> Path:
    """The path itself, or else the nearest folder above it that exists."""
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def can_write(folder: Path) -> bool:
    """Whether files can be made in this folder, once it has been made itself."""
    existing = existing_part(folder)
    return os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)  # noqa: PTH112  It never raises.


def spare_cache_path() -> Path:
    return Path(tempfile.gettempdir(), f"kneesearch-cache-{os.getuid()}")


def spare_cache() -> Path:
    """For a user whose home is read-only. Others can write to a temporary folder, so its owner is checked."""
    (path := spare_cache_path()).mkdir(mode=0o700, exist_ok=True)
    if path.lstat().st_uid != os.getuid():
        raise InputError(f"Your home folder is read-only, and {path} is not yours. {NAME_A_CACHE}")
    return path


def cache_root() -> Path:
    """The user's cache. It holds patients' images, so only the user may enter."""
    chosen = os.environ.get("XDG_CACHE_HOME")
    root = Path(chosen or platformdirs.user_cache_path()) / "kneesearch"
    return root if chosen or can_write(root) else spare_cache()


def cache_folder(kind: str) -> Path:
    root = cache_root()
    if not can_write(root):
        raise InputError(f"The cache folder {root} cannot be written. {NAME_A_CACHE}")
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / kind).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"The cache folder {root} cannot be written ({error.strerror}). {NAME_A_CACHE}") from None
    return root / kind


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once it is written in full."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise StorageError(f"{path} could not be written ({error.strerror or error})") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def copy_file(source: Path, target: Path) -> None:
    if source != target:
        with atomic(target) as scratch:
            shutil.copyfile(source, scratch)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(*values: Any) -> str:
    """A short key for JSON-like values that is the same in every process."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def is_key(name: str) -> bool:
    """Whether `digest` could have given this name."""
    return re.fullmatch("[0-9a-f]{20}", name) is not None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def derive_seed(*values: Any) -> int:
    """A 31-bit seed for the random stream that `values` name."""
    return int(digest(*values), 16) % 2**31

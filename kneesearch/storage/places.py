"""The local folder that stands for a sweep's `--out`, which may be an S3 prefix."""

from collections.abc import Callable
from pathlib import Path

from kneesearch.errors import InputError
from kneesearch.storage.files import cache_folder, digest
from kneesearch.storage.s3 import Bucket, is_s3


def working_folder(out: str) -> Path:
    """Where the driver of the sweep `out` reads and writes."""
    if is_s3(out):
        return cache_folder("sweeps") / digest(out.rstrip("/"))
    if "://" in out:
        raise InputError(f"{out}: name a folder or an s3:// prefix")
    return Path(out).expanduser().resolve()


def readable_folder(out: str, wanted: Callable[[str], bool], start: str = "") -> Path:
    """The folder itself, or a copy of the wanted files on S3 that no driver works in."""
    if not is_s3(out):
        return working_folder(out)
    path = cache_folder("fetched") / working_folder(out).name
    Bucket(out).pull(path, wanted, start)
    return path

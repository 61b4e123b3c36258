"""Choosing the storage that an `--out` names."""

import os
from pathlib import Path

from kneesearch.errors import InputError
from kneesearch.storage.base import Storage
from kneesearch.storage.local import LocalFolder
from kneesearch.storage.s3 import Bucket, is_s3


def open_storage(out: str | os.PathLike[str]) -> Storage:
    url = os.fspath(out)
    if is_s3(url):
        return Bucket(url.rstrip("/"))
    if "://" in url:
        raise InputError(f"{url}: name a folder or an s3:// prefix")
    return LocalFolder(str(Path(url).expanduser().resolve()))

"""An S3 prefix, used like a folder."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from kneesearch.errors import StorageError
from kneesearch.storage.base import SmallFile, Storage, Wanted, files_in
from kneesearch.storage.files import atomic, cache_folder, digest

TRANSFERS = 10


def is_s3(place: object) -> bool:
    return str(place).startswith("s3://")


@cache
def s3_client(*settings: object) -> Any:
    """A client takes a tenth of a second to make, so there is one for each state of the AWS variables."""
    import boto3  # Half a second that local work need not pay.

    return boto3.Session().client("s3")


class Stored(NamedTuple):
    size: int
    modified: int
    etag: str

    def is_at(self, path: Path) -> bool:
        """A file takes its object's time when it is fetched or stored, so a later change to either shows."""
        return path.is_file() and (path.stat().st_size, path.stat().st_mtime) == (self.size, self.modified)


@dataclass(frozen=True)
class Bucket(Storage):
    url: str

    @property
    def working_folder(self) -> Path:
        return cache_folder("sweeps") / digest(self.url)

    @property
    def identity(self) -> str:
        return self.url

    def _address(self, name: str, field: str = "Key") -> dict[str, str]:
        bucket, _, prefix = self.url.removeprefix("s3://").rstrip("/").partition("/")
        return {"Bucket": bucket, field: f"{prefix}/{name}" if prefix else name}

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield s3_client(*(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise StorageError(f"{self.url}: {error}") from None

    def objects(self, start: str = "") -> Iterator[tuple[str, Stored]]:
        """The files whose names start like this."""
        root = self._address("")["Key"]
        with self._client() as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(**self._address(start, "Prefix")):
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):
                        modified = int(item["LastModified"].timestamp())
                        yield item["Key"].removeprefix(root), Stored(item["Size"], modified, item["ETag"])

    def download(self, name: str, path: Path) -> None:
        with self._client() as s3:
            s3.download_file(Filename=str(path), **self._address(name))

    def _copy(self, name: str, path: Path, stored: Stored) -> None:
        if not stored.is_at(path):
            with atomic(path) as scratch:
                self.download(name, scratch)
                os.utime(scratch, (stored.modified, stored.modified))

    def fetch(self, name: str, path: Path) -> None:
        if stored := dict(self.objects(name)).get(name):
            self._copy(name, path, stored)

    def store(self, name: str, path: Path) -> None:
        with self._client() as s3:
            s3.upload_file(Filename=str(path), **self._address(name))
            modified = int(s3.head_object(**self._address(name))["LastModified"].timestamp())
        os.utime(path, (modified, modified))

    def _names_under(self, name: str) -> Iterator[str]:
        return (each for each, _ in self.objects(name) if each == name or each.startswith(f"{name}/"))

    def has(self, name: str) -> bool:
        return any(self._names_under(name))

    def remove(self, name: str) -> None:
        with self._client() as s3:
            for each in list(self._names_under(name)):
                s3.delete_object(**self._address(each))

    def local_copy(self, wanted: Wanted, start: str = "") -> Path:
        folder = cache_folder("fetched") / digest(self.url)
        self._mirror(folder, wanted, start)
        return folder

    def pull(self, wanted: Wanted, start: str = "") -> None:
        self._mirror(self.working_folder, wanted, start)

    def _mirror(self, folder: Path, wanted: Wanted, start: str) -> None:
        there = {name: stored for name, stored in self.objects(start) if wanted(name) and ".." not in name.split("/")}
        for name in files_in(folder, start):
            if wanted(name) and name not in there:
                (folder / name).unlink()
        with ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(lambda name: self._copy(name, folder / name.lstrip("/"), there[name]), there))

    def push(self, wanted: Wanted) -> None:
        folder, there = self.working_folder, dict(self.objects())
        changed = [name for name in files_in(folder) if not (name in there and there[name].is_at(folder / name))]
        with ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(lambda name: self.store(name, folder / name), filter(wanted, changed)))

    def read(self, name: str) -> SmallFile | None:
        with self._client() as s3:
            try:
                got = s3.get_object(**self._address(name))
            except s3.exceptions.NoSuchKey:
                return None
            now = parsedate_to_datetime(got["ResponseMetadata"]["HTTPHeaders"]["date"])
            return SmallFile(got["Body"].read(), got["ETag"], (now - got["LastModified"]).total_seconds())

    def replace(self, name: str, content: bytes, before: SmallFile | None) -> bool:
        condition = {"IfMatch": before.version} if before else {"IfNoneMatch": "*"}
        with self._client() as s3:
            try:
                s3.put_object(Body=content, **self._address(name), **condition)
            except s3.exceptions.ClientError as error:
                if error.response["Error"]["Code"] in ("PreconditionFailed", "ConditionalRequestConflict"):
                    return False
                raise
        return True

    def for_workers(self) -> "Bucket":
        return self

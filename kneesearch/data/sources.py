"""Bringing a zip, an S3 prefix or phantoms to a local path. The user's own files are only ever read."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

from kneesearch.data import phantoms
from kneesearch.errors import InputError, StorageError
from kneesearch.storage.files import cache_folder, digest, file_digest
from kneesearch.storage.locks import lock_on
from kneesearch.storage.s3 import TRANSFERS, Bucket, is_s3
from kneesearch.storage.tables import SUFFIXES

MAX_FILES = 500_000
MAX_UNPACKED_BYTES = 200 * 10**9


def check_count(count: int, where: object) -> None:
    if count > MAX_FILES:
        raise InputError(f"{where}: holds more than the limit of {MAX_FILES:,} files. Name a smaller part.")


def cached(key: str, fill: Callable[[Path], None]) -> Path:
    """A cache folder that exists only once it is complete."""
    folder = cache_folder("sources") / key
    with lock_on(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (filling := Path(scratch) / key).mkdir()
                fill(filling)
                filling.rename(folder)
    return folder


def plan_copy(sizes: dict[str, int], folder: Path, where: object) -> dict[str, Path]:
    """A place inside `folder` for each named file, if they keep within the limits."""
    check_count(len(sizes), where)
    total, free = sum(sizes.values()), shutil.disk_usage(folder).free
    if total > min(MAX_UNPACKED_BYTES, free):
        raise InputError(
            f"{where}: unpacks to {total / 1e9:,.1f} GB. The limit is {MAX_UNPACKED_BYTES / 1e9:,.0f} GB, "
            f"and {free / 1e9:,.1f} GB are free in the cache folder (XDG_CACHE_HOME)."
        )
    paths = {name: PureWindowsPath(name) for name in sizes}
    for name, path in paths.items():
        if path.anchor or ".." in path.parts:
            raise InputError(f"{where}: the entry '{name}' points outside its folder")
    targets = {name: folder.joinpath(*path.parts) for name, path in paths.items()}
    for parent in {target.parent for target in targets.values()}:
        parent.mkdir(parents=True, exist_ok=True)
    return targets


def unzip(path: Path) -> Path:
    def fill(folder: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            sizes = {m.filename: m.file_size for m in archive.infolist() if m.filename[-1] not in "/\\"}
            for name, target in plan_copy(sizes, folder, path).items():
                with archive.open(name) as packed, target.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)

    try:
        return cached(file_digest(path), fill)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Download it again, or unpack it yourself.") from None


def download(url: str) -> Path:
    """Mirror an S3 prefix. For one object, such as a manifest, mirror what it needs and return its path."""
    parent, _, name = url.rpartition("/")
    is_file = parent != "s3:/" and Path(name).suffix.lower() in (".zip", *SUFFIXES)
    bucket = Bucket(parent if is_file else url)
    objects: dict[str, tuple[int, str]] = {}

    def fill(folder: Path) -> None:
        targets = plan_copy({name: size for name, (size, _) in objects.items()}, folder, url)
        with ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(bucket.download, targets, targets.values()))

    try:
        for key, stored in bucket.objects(name if is_file and name.lower().endswith(".zip") else ""):
            objects[key] = stored.size, stored.etag
            check_count(len(objects), url)
        if not objects:
            raise InputError(f"{url}: there is nothing under this prefix")
        return cached(digest(objects), fill) / (name if is_file else "")
    except StorageError as error:
        raise InputError(str(error)) from None


def local_path(source: str, key: str = "data.path") -> Path:
    """The folder or file that a source stands for."""
    if source.startswith("phantoms:"):
        count, spots = source.removeprefix("phantoms:").removesuffix(":spots"), source.endswith(":spots")
        if not count.isdecimal() or not int(count):
            raise InputError(f"{key}: write a number of patients, as in phantoms:200, not {source}")
        check_count(2 * int(count), source)
        name = f"{'spotted-' if spots else ''}phantoms-{phantoms.VERSION}-{count}"
        return cached(name, lambda to: phantoms.write(to, int(count), spots))
    path = download(source) if is_s3(source) else Path(source).expanduser()
    if not source or not path.exists():
        raise InputError(f"{key}: there is no folder or file {source}. Check the path.")
    return unzip(path) if path.is_file() and path.suffix.lower() == ".zip" else path

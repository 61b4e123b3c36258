"""Which files in a folder are a report's, and replacing only those."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from kneesearch.errors import InputError, StorageError
from kneesearch.storage.base import files_in
from kneesearch.storage.files import copy_file, read_json
from kneesearch.storage.ownership import check_replaceable

INDEX = "report.json"


def report_files(folder: Path) -> list[str]:
    """The names that an earlier report in this folder lists, its own last. Another program's report.json lists none."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = read_json(folder / INDEX)
        if earlier["format"] and earlier["metric"] and isinstance(earlier["contrasts"], list):
            paths = map(PurePosixPath, earlier["files"])
            return [*(str(path) for path in paths if not path.is_absolute() and ".." not in path.parts), INDEX]
    return []


def replace_report(new: Path, out: Path) -> None:
    """Copy a report's files in place of an earlier report's. A file of the user's is never in their way."""
    earlier, names = report_files(out), files_in(new)
    check_replaceable((out / name for name in names), lambda path: path.relative_to(out).as_posix() in earlier)
    try:
        for name in set(earlier) - set(names):
            (out / name).unlink(missing_ok=True)
        for name in sorted(names, key=lambda name: name != INDEX):  # After a crash, the index still claims the others.
            copy_file(new / name, out / name)
    except (OSError, StorageError) as error:
        raise InputError(f"--out {out}: cannot be written ({error})") from None

"""Clearing away what a crash or a failing disk has left among the records, so that only that work is redone."""

import zipfile
from pathlib import Path

from safetensors import SafetensorError, safe_open

from kneesearch.progress import Progress
from kneesearch.search.folder import SweepFolder
from kneesearch.storage.files import read_json
from kneesearch.training.jobs import PREDICTIONS, RECORD


def is_whole(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            read_json(path)
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".npz":
            with zipfile.ZipFile(path) as file:
                return file.testzip() is None
    except (ValueError, FileNotFoundError, SafetensorError, zipfile.BadZipFile):
        return False
    return True


def repair(folder: SweepFolder, progress: Progress) -> None:
    """kneesearch writes files whole or not at all, but a copy or a disk may not."""
    records = folder.path / "records"
    for path in [path for path in records.rglob("*") if path.is_file()]:
        if path.name.startswith("."):  # The scratch file of a writer that was killed.
            path.unlink(missing_ok=True)
        elif not is_whole(path):
            progress.say(f"{path.relative_to(folder.path)} is damaged, and was removed.")
            folder.discard(path)
            if path.parent.parent.name == "runs":
                folder.discard(path.with_name(RECORD))
    for record in list(records.glob(f"runs/*/{RECORD}")):
        if not record.with_name(PREDICTIONS).exists():
            folder.discard(record)

"""Clearing away what a crash or a failing disk has left among the records, so that only that work is redone."""

import zipfile
from pathlib import Path

from safetensors import SafetensorError, safe_open

from kneesearch.planning.plan import Plan
from kneesearch.progress import Progress
from kneesearch.records.folder import SweepFolder
from kneesearch.records.seeds import resume_seeds
from kneesearch.storage.files import is_key, read_json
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


def own_files(records: Path) -> list[Path]:
    """Those in the folders that a sweep makes, whose names are keys. Any others are the user's."""
    folders = (folder for kind in ("studies", "trainings", "runs") for folder in records.glob(f"{kind}/*"))
    keyed = (folder for folder in folders if is_key(folder.name))
    return [path for folder in keyed for path in folder.rglob("*") if path.is_file()]


def repair(plan: Plan, folder: SweepFolder, progress: Progress) -> None:
    """kneesearch writes files whole or not at all, but a copy or a disk may not. It also finds the plan's seeds."""
    for path in own_files(plan.records):
        if path.name.startswith("."):  # The scratch file of a writer that was killed.
            path.unlink(missing_ok=True)
        elif not is_whole(path):
            progress.say(f"{path.relative_to(folder.path)} is damaged, and was removed.")
            folder.discard(path)
            if path.parent.parent.name == "runs":
                folder.discard(path.with_name(RECORD))
    for record in [path for path in own_files(plan.records) if path.name == RECORD]:
        if not record.with_name(PREDICTIONS).exists():
            folder.discard(record)
    resume_seeds(plan)
    for study in plan.studies:
        if (
            study.space
            and study.ranking() is not None
            and not all(study.trial_file(n).exists() for n in range(study.budget))
        ):
            folder.discard(study.conclusion_file)

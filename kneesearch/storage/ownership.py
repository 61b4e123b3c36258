"""The one rule for every command's output: kneesearch changes only the files that it wrote."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from kneesearch.errors import InputError

START_BYTES = 4096
SWEEP_FILES = frozenset(
    {"sweep.json", "pseudonym.key", "status.json", "stop", "looks.json", "runs.json", "records", "published", "report"}
    | {"split.csv", "exclusions.csv", "predictions.csv", "validation.csv", "mlflow.db", "artifacts"}
)
"""All that a sweep writes at the top of its folder. Anything else there is the user's."""
OF_SLURM = re.compile(r"slurm-(job\.json|spec-\w+\.json|\d+\.log)")


def is_sweeps(name: str) -> bool:
    """Whether a sweep has written the file or folder of this name, at the top of its folder."""
    return name in SWEEP_FILES or name.startswith("split-edited-") or bool(OF_SLURM.fullmatch(name))


def check_replaceable(paths: Iterable[Path], is_ours: Callable[[Path], bool], option: str = "--out") -> None:
    """Call this with all the files that a command will write, before it writes the first."""
    for path in paths:
        if (path.exists() or path.is_symlink()) and not (path.is_file() and is_ours(path)):
            raise InputError(
                f"{option}: {path} exists, and this command did not write it. Name another place, or move that file."
            )


def marked_with(mark: bytes) -> Callable[[Path], bool]:
    """Recognises the files that have this text near their start."""

    def is_marked(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(START_BYTES)

    return is_marked

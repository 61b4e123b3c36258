"""The sweep folder. Its records are the truth; Optuna's studies and MLflow are rebuilt from them."""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kneesearch.errors import InputError
from kneesearch.files import atomic, read_json, write_json
from kneesearch.tracking.stores import Store

FORMAT = 1
STATE = "sweep.json"
KEY = "pseudonym.key"


def read_state(path: Path) -> dict[str, Any]:
    if not (path / STATE).is_file():
        raise InputError(f"{path} is no sweep folder: it has no {STATE}")
    state = read_json(path / STATE)
    if state["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer kneesearch (format {state['format']}). Upgrade.")
    return state


def store_of(path: Path) -> Store:
    """Where the sweep in this folder is logged."""
    state = read_state(path)
    if "experiment" not in state or not (state["tracking_uri"] or (path / "mlflow.db").exists()):
        raise InputError(f"{path} has no mlflow.db. Run its sweep again, which rebuilds that from the records.")
    return Store(state["tracking_uri"], state["experiment"], path, state["id"])


class SweepFolder:
    def __init__(self, path: Path):
        self.path = path
        if not (path / KEY).exists():
            with atomic(path / KEY) as scratch:
                scratch.touch(0o600)
                scratch.write_text(secrets.token_hex(32))
        self._key = (path / KEY).read_bytes()
        if not (path / STATE).exists():
            write_json(path / STATE, {"format": FORMAT, "id": secrets.token_hex(8), "looks": {}})
        self.state = read_state(path)

    def remember(self, **values: Any) -> None:
        self.state |= values
        write_json(self.path / STATE, self.state)

    def pseudonym(self, kind: str, name: str) -> str:
        """Without the folder's key, not even a guessed name can be checked against it."""
        return f"{kind}-{hmac.digest(self._key, f'{kind}:{name}'.encode(), 'sha256').hex()[:14]}"

    def look(self, test_set: str, question: str) -> tuple[int, int]:
        """Count a look at a test set. Returns its number, and how many different ones there have been."""
        looks = list(dict.fromkeys([*self.state["looks"].get(test_set, []), question]))
        self.remember(looks=self.state["looks"] | {test_set: looks})
        return looks.index(question) + 1, len(looks)


@contextmanager
def open_folder(path: Path) -> Iterator[SweepFolder]:
    """Hold the folder for one driver."""
    outputs = [name for name in ("split.csv", "predictions.csv", "report") if (path / name).exists()]
    if outputs and not (path / STATE).exists():
        raise InputError(f"--out {path}: a sweep would overwrite its {outputs[0]}. Name another folder.")
    lock = FileLock(path / ".lock", timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"--out {path}: another sweep is running in it") from None
    except OSError as error:
        raise InputError(f"--out {path}: cannot be written ({error.strerror})") from None
    try:
        yield SweepFolder(path)
    finally:
        lock.release()

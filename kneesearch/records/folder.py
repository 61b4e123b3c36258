"""The sweep folder. Its records are the truth; the searches and MLflow are rebuilt from them."""

import hmac
import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import Timeout

from kneesearch.errors import InputError, StorageError
from kneesearch.planning.plan import METHOD
from kneesearch.records.heartbeat import Heartbeat, driver_id
from kneesearch.records.looks import LOOKS
from kneesearch.records.state import FORMAT, STATE, State, read_state
from kneesearch.records.status import STATUS, STOP, parse_status
from kneesearch.storage.base import LOCK, Storage
from kneesearch.storage.files import atomic, write_json
from kneesearch.storage.local import LocalFolder
from kneesearch.storage.locks import free_database
from kneesearch.storage.ownership import SWEEP_FILES

KEY = "pseudonym.key"


def is_mirrored(name: str) -> bool:
    """Whether a file is both in the storage and in the driver's working folder. Checkpoints are the workers' own."""
    hidden = Path(name).name.startswith((".", "checkpoint."))
    return name.partition("/")[0] in SWEEP_FILES - {STATUS, STOP, LOOKS} and not hidden


class SweepFolder:
    def __init__(self, storage: Storage, heartbeat: Heartbeat, state: State):
        self.storage, self.heartbeat, self.state = storage, heartbeat, state
        self.path, self.status = storage.working_folder, heartbeat.status
        self.tracking: dict[str, Any] = {}
        """What the state is to say of MLflow, once the sweep has begun."""
        self.has_begun = False
        """Until then, refused input leaves the folder as it was."""
        self.remember()
        if not (self.path / KEY).exists():
            with atomic(self.path / KEY) as scratch:
                scratch.touch(0o600)
                scratch.write_text(secrets.token_hex(32))
            self.keep(self.path / KEY)
        self._key = (self.path / KEY).read_bytes()

    def __str__(self) -> str:
        return self.storage.url

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def keep(self, path: Path) -> None:
        """Call this for each record that the driver writes."""
        self.storage.store(self.name_of(path), path)

    def keep_all(self) -> None:
        """MLflow's database goes last, so that it never names an artifact that is not there."""
        self.heartbeat.write()
        self.storage.push(lambda name: is_mirrored(name) and name != "mlflow.db")
        self.storage.push(lambda name: name == "mlflow.db")

    def collect(self, folder: Path) -> None:
        """Call this for each folder that a worker has written."""
        self.storage.pull(is_mirrored, f"{self.name_of(folder)}/")

    def discard(self, path: Path) -> None:
        for storage in {self.storage, LocalFolder(str(self.path))}:
            storage.remove(self.name_of(path))

    def remember(self, **values: Any) -> None:
        self.state = replace(self.state, **values)
        write_json(self.path / STATE, asdict(self.state))
        self.keep(self.path / STATE)

    def pseudonym(self, kind: str, name: str) -> str:
        """Without the folder's key, not even a guessed name can be checked against it."""
        return f"{kind}-{hmac.digest(self._key, f'{kind}:{name}'.encode(), 'sha256').hex()[:14]}"


def stored_state(storage: Storage) -> State | None:
    """None for a place that is no sweep folder yet. One that has files of the user's in a sweep's way is refused."""
    if not storage.has(STATE):
        if taken := next(filter(storage.has, sorted(SWEEP_FILES)), None):
            raise InputError(f"--out {storage.url}: a sweep would overwrite its {taken}. Name another folder.")
        return None
    state = read_state(storage.local_copy(lambda name: name == STATE), storage.url)
    if state.format == 1:  # It does not know where it began, but its last driver does. A copy has another.
        status = storage.read(STATUS)
        copied = status and not storage.for_workers() and parse_status(status.content).driver != driver_id(storage)
        state = replace(state, format=FORMAT, made_in="elsewhere" if copied else storage.identity)
    return state


def undo_opening(storage: Storage, was_sweep: bool, status_before: bytes | None, made: list[Path]) -> None:
    if status_before:
        storage.replace(STATUS, status_before, storage.read(STATUS))
    for name in () if was_sweep else (*SWEEP_FILES, LOCK):
        storage.remove(name)
    with suppress(OSError):
        for folder in made:
            folder.rmdir()


@contextmanager
def open_folder(storage: Storage, name: str, max_hours: float | None) -> Iterator[SweepFolder]:
    """Hold the folder for one driver."""
    path = storage.working_folder
    made = [folder for folder in (path, *path.parents) if not folder.exists()]
    with ExitStack() as held:
        try:
            stored_state(storage)  # A refusal comes before even the lock is written.
            path.mkdir(parents=True, exist_ok=True)
            held.enter_context(storage.lock())
            stored, status = stored_state(storage), storage.read(STATUS)
            state = stored or State(method=METHOD, made_in=storage.identity)
            if not stored:
                storage.replace(STATE, json.dumps(asdict(state)).encode(), None)
            heartbeat = Heartbeat(storage, name, max_hours)
            heartbeat.write()
            free_database(path / "mlflow.db")
        except Timeout:
            raise InputError(f"--out {storage.url}: another sweep is running in it") from None
        except OSError as error:
            raise InputError(f"--out {storage.url}: cannot be written ({error.strerror})") from None
        except StorageError as error:
            raise InputError(f"--out: {error}") from None
        folder = None
        try:
            with heartbeat:
                storage.pull(is_mirrored)
                folder = SweepFolder(storage, heartbeat, state)
                yield folder
        except InputError:
            if folder and not folder.has_begun:
                undo_opening(storage, bool(stored), status.content if status else None, made)
            raise

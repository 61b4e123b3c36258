"""The sweep folder. Its records are the truth; Optuna's studies and MLflow are rebuilt from them.

For a sweep on S3, the driver works in a copy in its cache folder, and stores each record as it is written.
"""

import hmac
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kneesearch.errors import InputError, StorageError
from kneesearch.search.heartbeat import Heartbeat
from kneesearch.search.status import LOCK, STATUS, STOP
from kneesearch.storage.files import atomic, read_json, write_json
from kneesearch.storage.places import readable_folder, working_folder
from kneesearch.storage.s3 import Bucket, is_s3
from kneesearch.tracking.stores import Store

FORMAT = 1
STATE = "sweep.json"
KEY = "pseudonym.key"
OUTPUTS = ("split.csv", "predictions.csv", "validation.csv", "runs.json", "report", STATUS, STOP)


def read_state(path: Path, called: object) -> dict[str, Any]:
    if not (path / STATE).is_file():
        raise InputError(f"{called} is no sweep folder: it has no {STATE}")
    try:
        state = read_json(path / STATE)
    except ValueError:
        raise InputError(f"{called}: its {STATE} is damaged. Restore it; the records are not affected.") from None
    if state["format"] > FORMAT:
        raise InputError(f"{called} was written by a newer kneesearch (format {state['format']}). Upgrade.")
    return state


def store_of(out: str | Path) -> Store:
    """Where this sweep is logged."""
    path = readable_folder(str(out), lambda name: name in (STATE, "mlflow.db") or name.startswith("artifacts/"))
    state = read_state(path, out)
    if "experiment" not in state or not (state["tracking_uri"] or (path / "mlflow.db").exists()):
        raise InputError(f"{out} has no mlflow.db. Let its sweep end, or run it again: it builds that.")
    return Store(state["tracking_uri"], state["experiment"], path, state["id"])


def mirrored(name: str) -> bool:
    """Whether a file is both on S3 and in the driver's copy. Checkpoints are the workers' business."""
    return name not in (STATUS, STOP) and not Path(name).name.startswith((".", "checkpoint."))


class SweepFolder:
    def __init__(self, path: Path, bucket: Bucket | None, heartbeat: Heartbeat):
        self.path, self.bucket, self.heartbeat, self.status = path, bucket, heartbeat, heartbeat.status
        if not (path / KEY).exists():
            with atomic(path / KEY) as scratch:
                scratch.touch(0o600)
                scratch.write_text(secrets.token_hex(32))
            self.keep(path / KEY)
        self._key = (path / KEY).read_bytes()
        self.state = read_state(path, self)

    def __str__(self) -> str:
        return self.bucket.url if self.bucket else str(self.path)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def keep(self, path: Path) -> None:
        """Call this for each record that the driver writes."""
        if self.bucket:
            self.bucket.store(self._name(path), path)

    def keep_all(self) -> None:
        """MLflow's database goes last, so that it never names an artifact that is not there."""
        if self.bucket:
            self.heartbeat.write()
            self.bucket.push(self.path, lambda name: mirrored(name) and name != "mlflow.db")
            self.bucket.push(self.path, lambda name: name == "mlflow.db")

    def collect(self, folder: Path) -> None:
        """Call this for each folder that a worker has written."""
        if self.bucket:
            self.bucket.pull(self.path, mirrored, f"{self._name(folder)}/")

    def discard(self, path: Path) -> None:
        if self.bucket:
            self.bucket.remove(self._name(path))
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)

    def remember(self, **values: Any) -> None:
        self.state |= values
        write_json(self.path / STATE, self.state)
        self.keep(self.path / STATE)

    def pseudonym(self, kind: str, name: str) -> str:
        """Without the folder's key, not even a guessed name can be checked against it."""
        return f"{kind}-{hmac.digest(self._key, f'{kind}:{name}'.encode(), 'sha256').hex()[:14]}"

    def look(self, test_set: str, question: str) -> tuple[int, int]:
        """Count a look at a test set. Returns its number, and how many different ones there have been."""
        looks = list(dict.fromkeys([*self.state["looks"].get(test_set, []), question]))
        self.remember(looks=self.state["looks"] | {test_set: looks})
        return looks.index(question) + 1, len(looks)


def found(path: Path, bucket: Bucket | None) -> None:
    """Make this a sweep folder, unless it is one or holds files of the user's that a sweep would overwrite."""

    def has(name: str) -> bool:
        if bucket:
            return any(name == each.partition("/")[0] for each, _ in bucket.objects(name))
        return (path / name).exists()

    if has(STATE):
        return
    if taken := next(filter(has, OUTPUTS), None):
        raise InputError(f"--out {bucket.url if bucket else path}: a sweep would overwrite its {taken}. Name another.")
    write_json(path / STATE, {"format": FORMAT, "id": secrets.token_hex(8), "looks": {}})
    if bucket:
        bucket.replace(STATE, (path / STATE).read_bytes(), None)


@contextmanager
def open_folder(out: str, name: str, max_hours: float | None) -> Iterator[SweepFolder]:
    """Hold the folder for one driver."""
    path, bucket = working_folder(out), Bucket(out) if is_s3(out) else None
    with ExitStack() as held:
        try:
            path.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path / LOCK, timeout=1))  # `status` takes it for a moment.
            found(path, bucket)
            heartbeat = held.enter_context(Heartbeat(path, bucket, name, max_hours))
        except Timeout:
            raise InputError(f"--out {out}: another sweep is running in it") from None
        except OSError as error:
            raise InputError(f"--out {out}: cannot be written ({error.strerror})") from None
        except StorageError as error:
            raise InputError(f"--out: {error}") from None
        if bucket:
            bucket.pull(path, mirrored)
        yield SweepFolder(path, bucket, heartbeat)

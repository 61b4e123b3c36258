"""The driver's thread that writes the sweep's status and listens for a reason to stop.

On S3, which has no locks, that status is also the driver's claim to the sweep.
"""

import json
import math
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

from kneesearch.errors import InputError, StorageError, SweepStoppedError
from kneesearch.search.status import SILENT_SECONDS, STATUS, STOP, Status, status_of_note
from kneesearch.storage.files import digest, write_json
from kneesearch.storage.s3 import Bucket

SECONDS_BETWEEN_BEATS = 2


class Heartbeat:
    """Enter it while holding the folder's lock. An earlier driver in this very folder is then known to be dead."""

    def __init__(self, path: Path, bucket: Bucket | None, name: str, max_hours: float | None):
        self.path, self.bucket, self.max_hours = path, bucket, max_hours
        self.status = Status(name, driver=digest(socket.gethostname(), str(path)))
        self._deadline = time.monotonic() + 3600 * (max_hours or math.inf)
        self._error: Exception | None = None
        self._writing = threading.Lock()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self.write()
        (self.path / STOP).unlink(missing_ok=True)
        if self.bucket:
            self.bucket.remove(STOP)
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._ending.set()
        self._thread.join()
        stopped = isinstance(error, SweepStoppedError | KeyboardInterrupt)
        self.status.state = "stopped" if stopped else "failed" if error else "finished"
        self.status.message, self.status.slots, self.status.seconds_left = str(error or ""), 0, None
        with suppress(InputError, StorageError):
            self.write()

    def check(self) -> None:
        """Raise if the sweep has to stop."""
        if self._error:
            raise self._error
        if time.monotonic() > self._deadline:
            raise SweepStoppedError(f"The sweep has used its max_hours of {self.max_hours:g}.")

    def write(self) -> None:
        """Raises an InputError if another driver has the sweep."""
        with self._writing:
            if not self.bucket:
                write_json(self.path / STATUS, asdict(self.status))
                return
            content = json.dumps(asdict(self.status)).encode()
            while True:
                note = self.bucket.read(STATUS)
                if note and (last := status_of_note(note)).state == "running" and last.driver != self.status.driver:
                    raise InputError(
                        f"--out {self.bucket.url}: another sweep is running in it. "
                        f"If its machine is gone, try again in {SILENT_SECONDS - note.age + 1:.0f} s."
                    )
                if self.bucket.replace(STATUS, content, note):
                    return

    def _beat(self) -> None:
        while not self._ending.wait(SECONDS_BETWEEN_BEATS):
            try:
                if self.bucket.read(STOP) if self.bucket else (self.path / STOP).exists():
                    self._error = SweepStoppedError("The sweep was asked to stop.")
                self.write()
            except InputError as error:
                self._error = error
            except StorageError:  # If it lasts, the next record will fail too, and end the sweep.
                continue

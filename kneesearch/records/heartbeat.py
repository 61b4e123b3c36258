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
from typing import Self

from kneesearch.errors import InputError, StorageError, SweepStoppedError
from kneesearch.records.status import STATUS, STOP, Status, parse_status
from kneesearch.storage.base import Storage
from kneesearch.storage.files import digest

SECONDS_BETWEEN_BEATS = 2


def driver_id(storage: Storage) -> str:
    return digest(socket.gethostname(), str(storage.working_folder))


class Heartbeat:
    """Use it while holding the working folder's lock. An earlier driver in that folder is then known to be dead."""

    def __init__(self, storage: Storage, name: str, max_hours: float | None):
        self.storage, self.max_hours = storage, max_hours
        self.status = Status(name, message="It is reading the data.", driver=driver_id(storage))
        self._deadline = time.monotonic() + 3600 * (max_hours or math.inf)
        self._error: Exception | None = None
        self._writing = threading.Lock()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self.storage.remove(STOP)
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._ending.set()
        self._thread.join()
        status, stopped = self.status, isinstance(error, SweepStoppedError | KeyboardInterrupt)
        status.state = "stopped" if stopped else "failed" if error else "finished"
        status.message, status.slots, status.seconds_left, status.training = str(error or ""), 0, None, []
        with suppress(InputError, StorageError):
            self.write()

    def reason_to_stop(self) -> Exception | None:
        if time.monotonic() > self._deadline:
            return SweepStoppedError(f"The sweep has used its max_hours of {self.max_hours:g}.")
        return self._error

    def write(self) -> None:
        """Raises an InputError if another driver has the sweep."""
        with self._writing:
            content = json.dumps(asdict(self.status)).encode()
            while True:
                before = self.storage.read(STATUS)
                last = parse_status(before.content) if before else self.status
                if last.state == "running" and last.driver != self.status.driver and self.storage.is_claimed(before):
                    raise InputError(
                        f"--out {self.storage.url}: another sweep is running in it. "
                        "If its machine is gone, try again in a minute."
                    )
                if self.storage.replace(STATUS, content, before):
                    return

    def _beat(self) -> None:
        while not self._ending.wait(SECONDS_BETWEEN_BEATS):
            try:
                if self.storage.read(STOP):
                    self._error = SweepStoppedError("The sweep was asked to stop.")
                self.write()
            except InputError as error:
                self._error = error
            except StorageError:  # If it lasts, the next record will fail too, and end the sweep.
                continue

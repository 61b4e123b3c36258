"""The driver's thread that writes the sweep's status and listens for a reason to stop.

Where there are no locks, as on S3 and on some shared disks, that status is also the driver's claim to the sweep.
"""

import json
import math
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Self

from kneesearch.errors import InputError, StorageError, SweepStoppedError
from kneesearch.machine import machine_name
from kneesearch.records.status import STATUS, STOP, Status, parse_status
from kneesearch.storage.base import SmallFile, Storage
from kneesearch.storage.files import digest
from kneesearch.storage.locks import can_lock

SECONDS_BETWEEN_BEATS = 2


def driver_id(storage: Storage) -> str:
    return digest(machine_name(), str(storage.working_folder))


class Heartbeat:
    """Use it while holding the storage's lock."""

    def __init__(self, storage: Storage, name: str, max_hours: float | None):
        self.storage, self.max_hours = storage, max_hours
        self.status = Status(name, message="It is reading the data.", driver=driver_id(storage), machine=machine_name())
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

    def _is_another_drivers(self, stored: SmallFile) -> bool:
        last, own = parse_status(stored.content), self.status
        if last.driver == own.driver and (last.started == own.started or can_lock(self.storage.working_folder)):
            return False  # It is this driver's, or that of one which no longer holds the lock.
        return last.state == "running" and self.storage.is_claimed(stored, last.machine)

    def write(self) -> None:
        """Raises an InputError if another driver has the sweep."""
        with self._writing:
            content = json.dumps(asdict(self.status)).encode()
            while True:
                before = self.storage.read(STATUS)
                if before and self._is_another_drivers(before):
                    raise InputError(
                        f"--out {self.storage.url}: another sweep is running in it. "
                        "If that sweep was killed, or its machine is gone, try again in a minute."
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

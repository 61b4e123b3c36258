"""Sending a large file to a cluster's head. Ray takes at most 100 MiB with a job, so it travels in several jobs."""

import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

from kneesearch.errors import SweepError
from kneesearch.storage.files import file_digest

PART = 64 * 2**20
KEPT_IN = '"${XDG_CACHE_HOME:-$HOME/.cache}"/kneesearch/sent'
RunJob = Callable[[str, Path | None], int]
"""Runs a shell command on the head, in a copy of a folder, and returns its exit status."""


def upload(path: Path, run: RunJob) -> str:
    """Returns a shell word for the file's place on the head. It is named by its content, so it travels once."""
    kept = f"{KEPT_IN}/{file_digest(path)}"
    if run(f"test -f {kept}", None) == 0:
        return kept
    partial = f"{kept}.{secrets.token_hex(4)}"
    with path.open("rb") as file, tempfile.TemporaryDirectory() as scratch:
        while part := file.read(PART):
            Path(scratch, "part").write_bytes(part)
            command = f"umask 077 && mkdir -p {KEPT_IN} && cat part >> {partial}"
            if not file.peek(1):
                command += f" && mv {partial} {kept}"
            if run(command, Path(scratch)):
                raise SweepError(f"{path} could not be saved on the cluster's head. Its disk may be full.")
    return kept

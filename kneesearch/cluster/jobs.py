"""Running kneesearch on a cluster's head, through the Ray Jobs API."""

import json
import logging
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kneesearch.cluster.uploads import upload
from kneesearch.errors import InputError, SweepError
from kneesearch.progress import Progress
from kneesearch.records.status import Status, parse_status
from kneesearch.spec import plugins
from kneesearch.spec.designs import design_of
from kneesearch.spec.schema import Spec
from kneesearch.tracking.stores import Store

OUT = "kneesearch.out"
MOST_WITH_A_JOB = 64 * 2**20
RAYS_OWN_LINE = re.compile(r"\d{4}-\d\d-\d\d \S+\s+INFO |Running entrypoint for job ")


def on_head(place: str) -> str:
    """A shell word for a path. A relative one starts from the cluster's home, since a job's own folder is deleted."""
    if re.match(r"/|~|\w+:", place):
        return shlex.quote(place)
    return '"${KNEESEARCH_HOME:-$HOME}"/' + shlex.quote(Path(place).as_posix())


def pack(spec: Spec, folder: Path) -> dict[str, Path]:
    """Write spec.json, beside the plug-ins, weights and split that it names on this machine.

    Returns the files that are too large for that, by the names that spec.json gives them.
    """
    named = [name for variant in design_of(spec).variants.values() for name in variant.settings.plug_ins()]
    plugins.copy_code(plugins.sources(named), folder)
    sent: dict[str, str] = {}

    def travelling(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: travelling(each, name) for name, each in value.items()}
        if (
            key.endswith(("weights", "split", "corrections"))
            and isinstance(value, str)
            and Path(value).expanduser().is_file()
        ):
            return sent.setdefault(value, f"file-{len(sent)}{Path(value).suffix}")
        return value

    (folder / "spec.json").write_text(json.dumps(travelling(spec.model_dump(mode="json"))), encoding="utf-8")
    files, room, large = {name: Path(value).expanduser() for value, name in sent.items()}, MOST_WITH_A_JOB, {}
    for name, path in sorted(files.items(), key=lambda item: item[1].stat().st_size):
        if (room := room - path.stat().st_size) > 0:
            shutil.copy(path, folder / name)
        else:
            large[name] = path
    return large


class RemoteSweep:
    """The sweep `out`, on the cluster whose dashboard is at `address`."""

    def __init__(self, address: str, out: str):
        if not re.match("https?://", address):
            raise InputError(f"--address {address}: give the URL of Ray's dashboard, as in http://127.0.0.1:8265")
        self.address, self.out = address.rstrip("/"), out
        self._place = on_head(out.rstrip("/") or out)
        from ray.job_submission import JobSubmissionClient

        for name in ("dashboard_sdk", "job.sdk"):  # Each sets its own level.
            logging.getLogger(f"ray.dashboard.modules.{name}").setLevel(logging.ERROR)
        logging.getLogger("ray").setLevel(logging.WARNING)  # It would tell of each folder that it packs.
        with self._reached(InputError):
            self._client = JobSubmissionClient(self.address)
            self._client.list_jobs()

    @contextmanager
    def _reached(self, kind: type[Exception] = SweepError) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"--address {self.address}: the cluster wants its token. `ray up` left it in ~/.ray/auth_token "
                "on the machine where it ran; copy that file, or set RAY_AUTH_TOKEN."
            ) from None
        except (OSError, RuntimeError) as error:
            raise kind(
                f"Ray at {self.address} does not answer as it should ({error!s:.200}). Is the tunnel open? "
                "A sweep that was submitted goes on without it."
            ) from None

    def active_job(self) -> Any:
        """Ray's details of the job that runs this sweep now, or None."""
        with self._reached():
            jobs = [job for job in self._client.list_jobs() if not job.status.is_terminal()]
        return next((job for job in jobs if (job.metadata or {}).get(OUT) == self._place), None)

    def _run(self, command: str, folder: Path | None) -> int:
        with self._reached():
            job = self._client.submit_job(
                entrypoint=command, runtime_env={"working_dir": str(folder)} if folder else {}
            )
        status = self.follow(job, lambda line: None)
        self._client.delete_job(job)
        return status

    def submit(self, spec: Spec, dry_run: bool, progress: Progress) -> str:
        command = f"kneesearch sweep spec.json --data {on_head(spec.data.path)} --out {self._place}"
        if dry_run:
            command += " --dry-run"
        with tempfile.TemporaryDirectory() as scratch:
            for name, path in pack(spec, Path(scratch)).items():
                progress.say(f"Sending {path.name} ({path.stat().st_size / 1e6:,.0f} MB), unless the cluster has it")
                command = f"ln -sf {upload(path, self._run)} {shlex.quote(name)} && {command}"
            with self._reached():
                return self._client.submit_job(
                    entrypoint=command, runtime_env={"working_dir": scratch}, metadata={OUT: self._place}
                )

    def follow(self, job: str, on_line: Callable[[str], None]) -> int:
        """Pass on what a job prints until it ends. Returns its exit status."""
        shown = 0
        while True:
            with self._reached():
                info = self._client.get_job_info(job)
                *lines, _ = self._client.get_job_logs(job).split("\n")
            for line in lines[shown:]:
                if not RAYS_OWN_LINE.match(line):
                    on_line(line)
            shown = max(shown, len(lines))
            if info.status.is_terminal():
                if info.driver_exit_code not in (0, 1, 2):
                    raise SweepError(f"the job on the cluster ended as {info.status}: {info.message!s:.300}")
                return info.driver_exit_code
            time.sleep(0.5)

    def _ask(self, command: str) -> Status:
        lines: list[str] = []
        with self._reached():
            job = self._client.submit_job(entrypoint=f"kneesearch {command} {self._place} --json")
        if failed := self.follow(job, lines.append):
            raise (InputError if failed == 2 else SweepError)("".join(lines[-1:]).removeprefix("Error: "))
        self._client.delete_job(job)
        return parse_status(lines[-1].encode())

    def status(self) -> Status:
        """A driver writes its first status once it has read the data. Until then there is only its job."""
        job, starting = self.active_job(), Status(self.out, message="It is still reading the data.")
        try:
            status = self._ask("status")
        except InputError:
            if job:
                return starting
            raise
        return starting if job and status.state != "running" and 1000 * status.started < job.start_time else status

    def stop(self) -> Status:
        if self.status().driver:
            status = self._ask("stop")
        else:
            status = Status(self.out, "stopped", "It had not begun to train.")
        if job := self.active_job():
            self._client.stop_job(job.submission_id)
        while self.active_job():
            time.sleep(0.5)
        return status

    def store(self) -> Store:
        """Its MLflow server, at the address that the head knows it by, which the tunnel makes valid here too."""
        logged = self._ask("status").store
        store = Store(logged.get("uri"), str(logged.get("experiment")), None, logged.get("sweep"))
        if not store.served:
            raise InputError(f"{self.out} is not logged to an MLflow server. Copy its folder here, and name that.")
        return store

"""Running Slurm's own commands."""

import os
import subprocess
from collections.abc import Mapping

from kneesearch.errors import SweepError

SECONDS_TO_ANSWER = 120
LEFT_OUT = ("SQUEUE_", "SINFO_", "SLURM_STEP")
"""The first two choose what is listed. With the last, a job submitted from another job would seem to be a step."""


def slurm(*command: str, script: str = "", variables: Mapping[str, str] | None = None) -> str:
    """What the command prints, with times in seconds since 1970. Raises a SweepError with Slurm's own words."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(LEFT_OUT)}
    own |= {} if command[0] == "sbatch" else {"SLURM_TIME_FORMAT": "%s"}
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            env=own | dict(variables or {}),
            timeout=SECONDS_TO_ANSWER,
        )
    except FileNotFoundError:
        raise SweepError(f"Slurm's command `{command[0]}` was not found on this machine.") from None
    except subprocess.TimeoutExpired:
        raise SweepError(f"Slurm's command `{command[0]}` did not answer within {SECONDS_TO_ANSWER} s.") from None
    if done.returncode:
        raise SweepError(f"Slurm's command `{command[0]}` failed and said:\n{done.stderr.strip()}")
    return done.stdout

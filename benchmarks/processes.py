"""Timing a whole `kneesearch` process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_mb: float
    printed: str


def timed(*arguments, **options):
    return timed_python("-m", "kneesearch", *arguments, **options)


def timed_python(*arguments, cache=None, status=0):
    environment = os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {})
    with tempfile.TemporaryFile("w+") as printed:
        started = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=printed, env=environment)
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(ended) != status:
            sys.exit(f"failed: {command}")
        printed.seek(0)
        return Timed(seconds, usage.ru_maxrss / 1024, printed.read())


def check(name, value, most):
    """Print a figure beside its target, and return whether it was met."""
    print(f"{name}: {value:.3g} (target: at most {most:g}){'' if value <= most else '  MISSED'}", flush=True)
    return value <= most


def at_least(name, value, least):
    print(f"{name}: {value:.3g} (target: at least {least:g}){'' if value >= least else '  MISSED'}", flush=True)
    return value >= least

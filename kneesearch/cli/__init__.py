"""The `kneesearch` command: parse, call the library, print."""

import os
import signal
import sys
from pathlib import Path

from kneesearch.cli import cluster_commands, commands, compare_command, data_commands, evaluate_command, model_commands  # noqa: F401  Each adds its commands.
from kneesearch.cli.app import app
from kneesearch.errors import InputError, SweepError, SweepStoppedError


def run(arguments: list[str]) -> None:
    try:
        app(arguments, prog_name="kneesearch")
    except (InputError, SweepError) as error:
        print(error if isinstance(error, SweepStoppedError) else f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def main() -> None:
    import kneesearch.quick_start  # noqa: F401

    if sys.argv[1:2] in (["predict"], ["explain"], ["evaluate"]):
        # Threads that spin while they wait for each other are many times slower on a busy machine.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    sys.path.append(str(Path.cwd()))  # So that a spec can name a model in the current folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run(sys.argv[1:])

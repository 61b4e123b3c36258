"""Ray on the other nodes of a Slurm job, when it fails to start."""

import os
import sys

import pytest

from kneesearch import SweepError
from kneesearch.machine import TRIES_TO_START
from kneesearch.workers.slurm_nodes import run_until_input_ends


def run_node(failures, folder, monkeypatch):
    """A stand-in that fails so many times. Once it runs, it tells the node to leave."""
    os.mkfifo(pipe := folder / "input")
    script = 'echo >>"$0/starts"; [ $(wc -l <"$0/starts") -gt $1 ] || { echo too slow; exit 1; }; touch "$0/ran"'
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(reader) as standard_input:
        monkeypatch.setattr(sys, "stdin", standard_input)
        command = ["sh", "-c", f'{script}; : >"$0/input"; exec sleep 600', str(folder), str(failures)]
        run_until_input_ends(command, dict(os.environ))


def test_a_failed_start_is_tried_again(tmp_path, monkeypatch):
    run_node(TRIES_TO_START - 1, tmp_path, monkeypatch)
    assert (tmp_path / "ran").exists()


def test_the_last_failure_ends_in_a_message(tmp_path, monkeypatch):
    with pytest.raises(SweepError, match="last words were:\ntoo slow"):
        run_node(TRIES_TO_START, tmp_path, monkeypatch)

import os
from pathlib import Path

import pytest
from helpers import run_cli, write_spec
from ray._common.utils import get_system_memory
from ray._private.utils import get_used_memory

from kneesearch.machine import cores


def test_a_sweep_goes_on_with_fewer_slots_when_memory_runs_low(tmp_path):
    """Ray's real monitor ends the worker. Its threshold leaves room for two modest ones, and not for two hogs."""
    total, limit = get_system_memory(), get_used_memory() + 4 * 2**30
    if cores() < 2 or total < limit + 5 * 2**30:
        pytest.skip("needs two cores and 9 GB of free memory")
    (room := tmp_path / "room").mkdir()
    spec = {
        "data": {"path": "phantoms:90", "image_size": 32},
        "model": {"family": "plugged_in:Hog", "room": str(room)},
        "train": {"epochs": 1},
        "seeds": [1, 2],
        "resources": {"gpus": 0},
    }
    done = run_cli(
        *("sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", tmp_path / "out"),
        cwd=Path(__file__).parent,
        env=os.environ | {"RAY_memory_usage_threshold": str(limit / total)},
    )
    assert "Memory ran low, so the sweep goes on with 1 slot(s)." in done.stderr
    assert len(list(tmp_path.glob("out/records/runs/*/record.json"))) == 2

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock
from helpers import TINY, run_cli, without_figures, write_spec
from hypothesis import settings

import kneesearch.quick_start  # noqa: F401

# The tests call MLflow, boto3 and the hub's client themselves, too. None may reach outside.
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", "HF_HUB_OFFLINE": "1"}
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "ORT_DISABLE_TELEMETRY": "1"}
torch.set_num_threads(1)  # Tiny models gain nothing from more, and on a busy machine threads wait for each other.
os.environ.setdefault("HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "huggingface"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ORDER = {"cluster": 0, "machines": 2, "tune": 3, "sweeps": 4}
"""Of the folders of tests. The others count as 1."""


@pytest.hookimpl(tryfirst=True)  # pytest-xdist reads the groups in the same hook.
def pytest_collection_modifyitems(items):
    """Each file runs on one of pytest's workers, and all tests of clusters share one worker.

    A cluster of several nodes starves any other Ray on a small machine. So the clusters go first, beside the tests
    that mostly start no Ray.
    """
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder == "cluster" else f"{folder}-{item.path.stem}"))
    items.sort(key=lambda item: ORDER.get(item.path.parent.name, 1))


@pytest.fixture
def no_figures():
    with without_figures():
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def subnormal_floats():
    """Commands that train in this process switch them off, and Hypothesis draws them."""
    torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("KNEESEARCH_TEST_DATA"):
        pytest.skip("KNEESEARCH_TEST_DATA does not name the folder of real radiographs")
    return Path(os.environ["KNEESEARCH_TEST_DATA"])


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """One tuned sweep through the command line: its spec file, its folder and what it printed."""
    base = tmp_path_factory.getbasetemp()
    folder = (
        base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    ) / "swept"  # One for all of pytest's workers.
    folder.mkdir(exist_ok=True)
    spec, out, printed = folder / "tiny.yaml", folder / "out 100%", folder / "printed.json"
    with FileLock(folder / "lock"):
        if not printed.exists():
            done = run_cli("sweep", write_spec(spec, TINY), "--out", out)
            printed.write_text(json.dumps({"stdout": done.stdout, "stderr": done.stderr}))
    return spec, out, SimpleNamespace(**json.loads(printed.read_text()))

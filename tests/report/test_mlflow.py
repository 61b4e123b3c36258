import json
import re
import shutil
import subprocess

import psutil
import pytest
from helpers import ODD_NAMES, QUIET, browser_page, call_cli, command
from testbed import free_port

from kneesearch import SweepError
from kneesearch.tracking.mending import store_of
from kneesearch.tracking import layout
from kneesearch.tracking.reading import read_sweep
from kneesearch.tracking.stores import Store
from kneesearch.tracking.writing import Entry, Tracker


@pytest.fixture(scope="module")
def ui(swept, tmp_path_factory):
    """`kneesearch ui` on a copy of the sweep: its address, and the links that it printed."""
    out, port = shutil.copytree(swept[1], tmp_path_factory.mktemp("ui") / "a copy"), free_port()
    with subprocess.Popen(
        command("ui", out, "--port", port, "--no-browser"), stdout=subprocess.PIPE, text=True
    ) as process:
        links = {}
        while (title := process.stdout.readline()).endswith(":\n"):
            links[title[:-2]] = process.stdout.readline().strip()
        started = psutil.Process(process.pid).children(recursive=True)
        yield f"http://127.0.0.1:{port}", links
        process.terminate()
    assert psutil.wait_procs(started, timeout=20)[1] == []


def test_the_prepared_views_in_a_browser(ui, tmp_path):
    with browser_page() as page:
        page.set_default_timeout(60_000)
        page.goto(ui[1]["Variants"])
        page.get_by_role("link", name=ODD_NAMES[0]).wait_for()
        page.get_by_role("columnheader", name=re.compile("^test_macro_f1$")).first.wait_for()
        page.screenshot(path=tmp_path / "variants.png")
        page.goto(ui[1]["Compare the variants"])
        page.get_by_text("Comparing 4 Runs").first.wait_for()
        page.get_by_text("test_macro_f1", exact=True).first.wait_for(state="attached")
        page.screenshot(path=tmp_path / "compare.png")
        assert all(name in page.inner_text("body") for name in ("full", *ODD_NAMES, "model.se"))


def test_a_report_from_the_server_alone_has_the_same_numbers(ui, swept, tmp_path):
    call_cli("report", "--tracking-uri", ui[0], "--experiment", store_of(swept[1]).experiment, cwd=tmp_path)
    assert (tmp_path / "report/report.json").read_text() == (swept[1] / "report/report.json").read_text()
    assert "has no experiment" in call_cli("report", "--tracking-uri", ui[0], "--experiment", "' or 1", status=2).stderr


def test_a_sweep_logs_to_a_server(ui, swept, tmp_path):
    out = shutil.copytree(swept[1], tmp_path / "out", ignore=shutil.ignore_patterns("mlflow.db", "artifacts"))
    call_cli("sweep", swept[0], "--out", out, "--set", f"tracking={{uri: '{ui[0]}', experiment: served}}")
    served, local = (json.loads((folder / "report/report.json").read_text()) for folder in (out, swept[1]))
    assert served["contrasts"] == local["contrasts"]
    assert not (out / "mlflow.db").exists()


def test_more_than_a_thousand_runs_are_all_read(swept, tmp_path):
    store = store_of(shutil.copytree(swept[1], tmp_path / "out"))
    client = store.client()
    experiment = client.get_experiment_by_name(store.experiment).experiment_id
    for number in range(100, 1120):
        trial = json.dumps({"fold": 0, "number": number})
        tags = {layout.ROLE: "trial", layout.SWEEP: store.sweep, layout.VARIANT: "full", layout.WHOLE: "x"}
        client.create_run(experiment, tags=tags | {layout.TRIAL: trial})
    logged = read_sweep(client, store)
    assert (len(logged.trials), len(logged.runs)) == (1032, 12)


def test_an_unreachable_server_is_named_at_the_end_and_stops_nothing_before(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    tracker = Tracker(Store(f"http://127.0.0.1:{free_port()}", "study", sweep="a"), QUIET)
    tracker.log(Entry("sweep", "study", "a", None))
    with pytest.raises(SweepError, match="MLflow could not be written"), tracker:
        pass

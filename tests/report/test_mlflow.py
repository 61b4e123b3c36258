import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import (
    ODD_NAMES,
    QUIET,
    TINY,
    browser_page,
    call_cli,
    changed,
    mlflow_runs,
    sweep_in_process,
)
from mlflow_ui import links_in, running_ui
from testbed import free_port, moto_server

from kneesearch import SweepError, load_spec
from kneesearch.environment import environment
from kneesearch.storage.s3 import Bucket
from kneesearch.tracking import layout
from kneesearch.tracking.entries import Entry
from kneesearch.tracking.experiments import find_experiment
from kneesearch.tracking.mending import mended_store, store_of
from kneesearch.tracking.reading import read_sweep
from kneesearch.tracking.server import view_links
from kneesearch.tracking.stores import Store
from kneesearch.tracking.writing import Tracker
from kneesearch.tune.opening import open_plan


@pytest.fixture(scope="module")
def ui(swept, tmp_path_factory):
    """`kneesearch ui` on a copy of the sweep: its address, the links that it printed, and the copy."""
    out, port = shutil.copytree(swept[1], tmp_path_factory.mktemp("ui") / "a copy"), free_port()
    with running_ui(out, port) as links:
        yield f"http://127.0.0.1:{port}", links, out


@pytest.fixture
def page():
    with browser_page() as page:
        page.set_default_timeout(120_000)
        yield page


def see_table(page, link, run, columns):
    page.goto(link)
    for column in columns:
        page.get_by_role("columnheader", name=re.compile(f"^{re.escape(column)}$")).first.wait_for()
    page.get_by_role("link", name=run).first.wait_for()


def test_the_prepared_views_in_a_browser(ui, page):
    see_table(page, ui[1]["Variants"], ODD_NAMES[0], ["test_macro_f1", "se"])
    trials = ui[1]["Tuning trials"], "trial", ["val_selected_macro_f1", "val_first_pause_loss", "train.lr"]
    see_table(page, *trials)
    page.reload()
    page.get_by_role("link", name="trial").first.wait_for()
    see_table(page, *trials)  # MLflow has forgotten the columns, and the link brings them back.
    page.goto(ui[1]["Compare the variants"])
    page.get_by_text("Comparing 4 Runs").first.wait_for()
    page.get_by_text("test_macro_f1", exact=True).first.wait_for(state="attached")
    assert all(name in page.inner_text("body") for name in ("full", *ODD_NAMES, "train.shuffle_labels"))


def test_the_trials_view_shows_what_was_tuned_and_what_chose_it_and_a_component_is_one_parameter(tmp_path):
    spec = changed(
        TINY, ablation={"design": "search", "components": ["se", "class_weights"], "finalists": 1}, seeds=[1]
    )
    spec["tune"] = {"trials_per_variant": 4, "min_epochs": 1, "space": {"model.dropout": {"uniform": [0, 0.5]}}}
    sweep_in_process(spec, out := tmp_path / "out", **{"train.select": "brier", "train.epochs": 2})
    store, trials = store_of(out), mlflow_runs(out, "trial")
    view_links(store, "http://127.0.0.1")
    saved = find_experiment(store.client(), store).tags[f"mlflow.sharedViewState.trial-{store.sweep}"]
    view = json.loads(json.loads(saved)["state"])
    assert (view["orderByKey"], view["orderByAsc"]) == ("metrics.`val_selected_brier`", True)
    assert view["selectedColumns"] == [
        *("metrics.`val_selected_brier`", "metrics.`epochs_trained`"),
        *("params.`model.dropout`", "params.`se`", "params.`class_weights`", "tags.`kneesearch.state`"),
    ]
    assert {run.data.params["se"] for run in trials} == {"on", "off"}
    for run in trials:
        tried = json.loads(run.data.tags[layout.TRIAL])["params"]
        assert run.data.params["se"] == ("on" if tried["model.se"] else "off")
        assert float(run.data.params["model.dropout"]) == tried["model.dropout"]
    assert not any({"model.se", "train.balance"} & set(run.data.params) for run in mlflow_runs(out))


def test_ui_opens_a_sweep_on_s3_and_changes_nothing_there(swept, page):
    with moto_server():
        bucket = Bucket("s3://study/it's mine")
        shutil.copytree(swept[1], bucket.working_folder)
        bucket.push(lambda name: True)
        shutil.rmtree(bucket.working_folder)
        before = dict(bucket.objects())
        with running_ui(bucket.url, free_port()) as links:
            see_table(page, links["Final runs"], "full seed 2", ["test_macro_f1", "train.lr"])
            page.goto(links["Report"])
            page.frame_locator("iframe").get_by_text(TINY["name"]).first.wait_for()
        assert dict(bucket.objects()) == before

        with open_plan(load_spec(TINY), running := "s3://study/running", QUIET) as (_, folder):
            assert mended_store(running).database == folder.path / "mlflow.db"
            with environment({"XDG_CACHE_HOME": str(folder.path.parent / "another machine")}):
                assert "is running on another machine" in call_cli("ui", running, status=2).stderr


def test_a_report_from_the_server_alone_has_the_same_numbers(ui, swept, tmp_path):
    call_cli("report", "--tracking-uri", ui[0], "--experiment", store_of(swept[1]).experiment, cwd=tmp_path)
    assert (tmp_path / "report/report.json").read_text() == (swept[1] / "report/report.json").read_text()
    assert "has no experiment" in call_cli("report", "--tracking-uri", ui[0], "--experiment", "' or 1", status=2).stderr


def test_a_sweep_and_its_copy_log_to_a_server_side_by_side_and_its_password_goes_nowhere(ui, swept, page, tmp_path):
    out = shutil.copytree(swept[1], tmp_path / "out", ignore=shutil.ignore_patterns("mlflow.db", "artifacts"))
    tracking = f"tracking={{uri: '{ui[0].replace('//', '//anna:hunter2@')}', experiment: served}}"
    said = call_cli("sweep", swept[0], "--out", out, "--set", tracking)
    served, local = (json.loads((folder / "report/report.json").read_text()) for folder in (out, swept[1]))
    assert served["contrasts"] == local["contrasts"]
    assert not (out / "mlflow.db").exists()
    printed = call_cli("ui", out, "--no-browser").stdout
    links = links_in(printed.splitlines(keepends=True))
    assert all(link.startswith(f"{ui[0]}/#/") for link in links.values())
    see_table(page, links["Variants"], ODD_NAMES[0], ["test_macro_f1", "se"])
    assert "hunter2" not in said.stdout + said.stderr + printed
    assert [path for at in (out, ui[2]) for path in at.rglob("*.*") if b"hunter2" in path.read_bytes()] == []

    before = {run.info.run_id for run in mlflow_runs(out)}
    copy = shutil.copytree(out, tmp_path / "copy")
    call_cli("sweep", swept[0], "--out", copy, "--set", tracking, "--set", "seeds=[1]")
    assert before < {run.info.run_id for run in mlflow_runs(out)}
    call_cli("report", out)
    assert json.loads((out / "report/report.json").read_text()) == served


@pytest.mark.parametrize("harm", ["a deleted run", "lost artifacts", "a renamed experiment", "a lost database"])
def test_report_mends_mlflow_from_the_records(swept, tmp_path, harm):
    store = store_of(out := shutil.copytree(swept[1], tmp_path / "out"))
    runs, client = mlflow_runs(out), store.client()
    if harm == "a deleted run":
        client.delete_run(next(run.info.run_id for run in runs if run.info.run_name == "full seed 2"))
    elif harm == "lost artifacts":
        shutil.rmtree(out / "artifacts")
    elif harm == "a renamed experiment":
        client.rename_experiment(runs[0].info.experiment_id, "for the paper")
    else:
        (out / "mlflow.db").unlink()
        out = out.rename(tmp_path / "elsewhere")  # This process still has the old file open.
    call_cli("report", out)
    assert (out / "report/report.json").read_text() == (swept[1] / "report/report.json").read_text()
    assert sorted(run.info.run_name for run in mlflow_runs(out)) == sorted(run.info.run_name for run in runs)


def test_a_moved_weights_file_trains_nothing_and_is_logged_under_its_new_name(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "sweeps")
    spec = changed(TINY, model={"family": "plugged_in:Model"}, tune=None, ablation={"components": []}, seeds=[1])
    (weights := tmp_path / "a.bin").write_bytes(b"weights")
    first = sweep_in_process(spec, tmp_path / "out", **{"model.weights": str(weights)}).runs
    weights = weights.rename(tmp_path / "b.bin")
    assert sweep_in_process(spec, tmp_path / "out", **{"model.weights": str(weights)}).runs.equals(first)
    assert [run.data.params["model.weights"] for run in mlflow_runs(tmp_path / "out", "variant")] == [str(weights)]


def test_a_rejected_entry_holds_up_no_other(tmp_path):
    store = Store(None, "study", tmp_path, "a")
    with pytest.raises(SweepError, match=r"could not write to MLflow: bad"), Tracker(store, QUIET) as tracker:
        tracker.log(Entry("variant", "bad", "1", None, params={"no*name": "1"}))
        tracker.log(Entry("variant", "good", "2", None))
    runs = store.client().search_runs([store.client().get_experiment_by_name("study").experiment_id])
    assert [run.info.run_name for run in runs if layout.WHOLE in run.data.tags] == ["good"]


def test_an_unfinished_sweeps_report_says_what_is_missing(swept, tmp_path):
    store = store_of(out := shutil.copytree(swept[1], tmp_path / "out"))
    store.client().delete_run(next(run.info.run_id for run in mlflow_runs(out) if run.info.run_name == "full seed 2"))
    printed = call_cli("report", "--tracking-uri", store.address, "--experiment", store.experiment, cwd=tmp_path).stdout
    assert "The results lack 1 planned run (full seed 2)" in printed
    assert "the sweep is unfinished" in printed


def test_more_than_a_thousand_runs_are_all_read(swept, tmp_path):
    store = store_of(shutil.copytree(swept[1], tmp_path / "out"))
    client = store.client()
    experiment = find_experiment(client, store).experiment_id
    for number in range(100, 1120):
        trial = json.dumps({"fold": 0, "number": number})
        tags = {layout.ROLE: "trial", layout.SWEEP: store.sweep, layout.VARIANT: "full", layout.WHOLE: "x"}
        client.create_run(experiment, tags=tags | {layout.TRIAL: trial})
    logged = read_sweep(client, store)
    assert (len(logged.trials), len(logged.runs)) == (1047, 12)


def test_an_unreachable_server_is_named_at_the_end_and_stops_nothing_before(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    tracker = Tracker(Store(f"http://127.0.0.1:{free_port()}", "study", sweep="a"), QUIET)
    with pytest.raises(SweepError, match="could not write to MLflow"), tracker:
        tracker.log(Entry("sweep", "study", "a", None))

"""kneesearch changes only the files that it wrote, and never answers with stale results."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import TINY, call_cli, changed, sweep_in_process, write_spec

import kneesearch
from kneesearch.data.sources import local_path
from kneesearch.spec.plugins import code_digest

pytestmark = pytest.mark.usefixtures("no_figures")
ONE_RUN = changed(TINY, tune=None, ablation={"components": []}, seeds=[1], train={"epochs": 1})


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def users_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("The user's own.")
    return path


@pytest.mark.parametrize("name", ["records/.notes", "exclusions.csv", "mlflow.db", "report/draft.md", "status.json"])
def test_a_sweep_refuses_a_folder_in_which_it_would_replace_a_users_file(swept, tmp_path, name):
    users_file(tmp_path / name)
    before = contents(tmp_path)
    assert name.split("/")[0] in call_cli("sweep", swept[0], "--out", ".", cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_a_sweep_leaves_the_users_files_in_its_own_folder(tmp_path):
    users_file(tmp_path / "notes.txt")
    sweep_in_process(ONE_RUN, tmp_path)
    names = ["notes.txt", "records/.notes", "records/runs/mine/a.json", "report/draft.md", "published/paper.txt"]
    paths = [users_file(tmp_path / name) for name in names]
    sweep_in_process(ONE_RUN, tmp_path, seeds=[2])
    assert {path.read_text() for path in paths} == {"The user's own."}


def test_the_data_folder_is_no_sweep_folder(tmp_path):
    data = shutil.copytree(local_path(TINY["data"]["path"]), tmp_path / "knees")
    before = contents(data)
    spec = write_spec(tmp_path / "spec.yaml", ONE_RUN)
    assert "this is the data folder" in call_cli("sweep", spec, "--data", data, "--out", data, status=2).stderr
    assert contents(data) == before


@pytest.mark.parametrize("command", ["report", "compare", "audit"])
def test_no_other_command_replaces_a_users_file_but_each_replaces_its_own(swept, tmp_path, command):
    arguments = {
        "report": [shutil.copytree(swept[1], tmp_path / "sweep"), "--out", tmp_path / "out"],
        "compare": [swept[1] / "predictions.csv", "--out", tmp_path / "out"],
        "audit": [TINY["data"]["path"], "--html", tmp_path / "out/report.html"],
    }[command]
    mine = users_file(tmp_path / "out/report.html")
    assert "did not write it" in call_cli(command, *arguments, status=2).stderr
    assert contents(mine.parent) == {mine: b"The user's own."}
    mine.unlink()
    call_cli(command, *arguments)
    call_cli(command, *arguments)


def test_after_labels_change_and_no_run_finishes_the_old_results_do_not_answer(tmp_path, monkeypatch):
    data, out = shutil.copytree(local_path(TINY["data"]["path"]), tmp_path / "knees"), tmp_path / "out"
    spec = changed(ONE_RUN, data={"path": str(data), "image_size": 32})
    sweep_in_process(spec, out)
    sheet = pd.read_csv(data / "manifest.csv")
    sheet.assign(label=sheet.label.iloc[::-1].to_numpy()).to_csv(data / "manifest.csv", index=False)
    monkeypatch.setattr("kneesearch.training.loop.Training.run_epoch", lambda *_: 1 / 0)
    with pytest.raises(kneesearch.SweepError, match="ZeroDivisionError"):
        sweep_in_process(spec, out)
    assert [name for name in ("predictions.csv", "report/report.html") if (out / name).exists()] == []
    with pytest.raises(kneesearch.InputError):
        kneesearch.load_model(out)
    call_cli("report", out)
    results = kneesearch.SweepResult(out).results
    assert ([run["variant"] for run in results["missing"]], results.get("contrasts", [])) == (["full"], [])
    assert not any(variant.get("metrics") for variant in results["variants"])


def test_any_module_of_an_installed_plug_ins_package_is_part_of_its_key(tmp_path, monkeypatch):
    (package := tmp_path / "site-packages/their_models").mkdir(parents=True)
    (package / "__init__.py").write_text("from their_models.layers import Model")
    (package / "layers.py").write_text("Model = 1")
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.delitem(sys.modules, "their_models", raising=False)
    before = code_digest("their_models:Model")
    (package / "layers.py").write_text("Model = 2")
    assert code_digest("their_models:Model") != before


def test_torn_records_are_made_again_and_whole_ones_stay(swept, tmp_path):
    out = Path(shutil.copytree(swept[1], tmp_path / "out"))
    first, second, *whole = out.glob("records/runs/*")
    one, two, *_ = out.glob("records/studies/*")
    for path in (first / "record.json", second / "predictions.npz", next(one.glob("chosen*")), two / "trial-1.json"):
        path.write_bytes(path.read_bytes()[:40])
    kept = [(folder / "record.json").read_bytes() for folder in whole]
    result = sweep_in_process(swept[0], out)
    assert (out / "predictions.csv").read_text() == (swept[1] / "predictions.csv").read_text()
    assert [(folder / "record.json").read_bytes() for folder in whole] == kept
    assert result.trials.state.tolist() == kneesearch.SweepResult(swept[1]).trials.state.tolist()

"""docs/results.md against the reports that it is written from."""

import re
from pathlib import Path

import pytest
import result_tables

from kneesearch import load_spec
from kneesearch.report.kinds import load_report
from kneesearch.report.sweep_figures import cost_against_score, tuning_history

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "results.md").read_text()
REPORTS = {name: load_report(DOCS / f"results/{name}.json") for name in ("kl-se-ladder", "kl-swin-ladder")}


@pytest.mark.parametrize("name", REPORTS)
def test_the_tables_are_those_of_the_built_in_specs_first_look(name):
    report = REPORTS[name]
    assert result_tables.scores(report) in PAGE
    assert result_tables.contrasts(report) in PAGE
    assert (report.look, report.exploratory, report.missing) == (1, [], [])
    assert load_spec(report.spec) == load_spec(name, report.spec["data"]["path"])


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_every_run_beats_the_most_common_grade(report):
    assert min(run.test_qwk for run in report.runs) > 0.5
    assert f"accuracy of {max(report.test_class_counts) / report.test_images:.3f}" in PAGE


def test_every_difference_in_the_prose_is_a_reports():
    contrasts = [c for report in REPORTS.values() for c in report.contrasts + report.exploratory_contrasts]
    known = {"{difference:+.3f} ({ci_low:+.3f} to {ci_high:+.3f})".format(**dict(c)) for c in contrasts}
    quoted = re.findall(r"[+-]0\.\d+ \([^)]*\)", " ".join(PAGE.split()))
    assert quoted
    assert set(quoted) <= known


def test_one_tuned_number_is_plotted_by_its_value_and_several_by_their_importance():
    report = REPORTS["kl-se-ladder"]
    axes = tuning_history(report).axes[1]
    assert (axes.get_xlabel(), axes.get_xscale()) == ("train.lr", "log")
    trials = [trial.model_copy(update={"params": trial.params | {"model.dropout": 0.1}}) for trial in report.trials]
    assert "Importance" in tuning_history(report.model_copy(update={"trials": trials})).axes[1].get_title()


def test_only_widely_spread_costs_get_a_logarithmic_axis():
    assert [axes.get_xscale() for axes in cost_against_score(REPORTS["kl-se-ladder"]).axes] == ["log", "log", "linear"]

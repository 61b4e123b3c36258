"""docs/results.md against the reports that it is written from."""

import re
from pathlib import Path

import pytest
import result_tables

from kneesearch import load_spec
from kneesearch.report.kinds import load_report
from kneesearch.report.methods import methods
from kneesearch.report.plotting import Highlights
from kneesearch.report.sweep_figures import cost_against_score
from kneesearch.report.tuning_figures import tuning_history, tuning_settings

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "results.md").read_text()
REPORTS = {name: load_report(DOCS / f"results/{name}.json") for name in ("kl-se-ladder", "kl-swin-ladder")}
RELEASED = load_report(Path(__file__).parent / "report/report-of-0.1.0.json")
STORED = {path.stem: load_report(path) for path in DOCS.glob("results/*.json")}


@pytest.mark.parametrize("name", REPORTS)
def test_the_tables_are_those_of_the_built_in_specs_first_look(name):
    report = REPORTS[name]
    assert result_tables.contrasts(report) in PAGE
    assert (report.look, report.exploratory, report.missing) == (1, [], [])
    then, now = load_spec(report.spec), load_spec(name, report.spec["data"]["path"])
    assert then.model_dump(exclude={"resources"}) == now.model_dump(exclude={"resources"})


@pytest.mark.parametrize(
    ("name", "title"),
    [("digital-knee-across-sites", "Digital Knee set"), ("osteoporosis-ladder", "osteoporosis films")],
)
def test_the_other_tables_are_the_reports(name, title):
    assert result_tables.main_scores(STORED[name], title) in PAGE
    (section,) = (part for part in PAGE.split("\n## ") if f"| {title} |" in part)
    assert bool(STORED[name].exploratory) == ("The verdicts are exploratory" in section)


@pytest.mark.parametrize("name", ["kl-across-sites", "osteoporosis-ladder", "kl-best"])
def test_the_other_sweeps_are_of_the_built_in_specs(name):
    stored = STORED[name].spec
    then = load_spec(stored | {"preprocess": {"standard_proportions": False} | stored["preprocess"]})
    now = load_spec(name, stored["data"]["path"])
    assert then.model_dump(exclude={"resources"}) == now.model_dump(exclude={"resources"})


@pytest.mark.parametrize(("name", "rule"), [("kl-best", "quadratic kappa"), ("kl-best-accuracy", "accuracy")])
def test_the_best_models_scores_at_home_are_the_reports(name, rule):
    (variant,) = STORED[name].variants
    scores = " | ".join(f"{variant.metrics[metric].mean:.3f}" for metric in ("qwk", "accuracy", "macro_f1"))
    assert f"| {rule} | {scores} |" in PAGE
    assert f"for {STORED[name].described[0].costs['train_seconds'] / 60:.0f} minutes" in PAGE


def test_the_best_models_scores_at_another_hospital_are_the_reports():
    kappa, f1 = (STORED["digital-knee-best"].variants[0].metrics[metric].mean for metric in ("qwk", "macro_f1"))
    assert f"a kappa of {kappa:.3f} on the Digital Knee set, with a macro F1 of {f1:.3f}." in PAGE


def test_the_score_of_the_split_by_image_is_the_reports():
    report = STORED["osteoporosis-by-image"]
    assert f"all {report.test_images} files" in PAGE
    assert "of {mean:.3f} ({ci_low:.3f} to {ci_high:.3f}).".format(**dict(report.variants[0].metrics["auc"])) in PAGE


def test_the_warnings_counts_are_the_reports():
    away, home = (STORED[name].unlike_training.values() for name in ("digital-knee-across-sites", "kl-test-warning"))
    assert "marks {} of the 802 images without the steps, and {} with them".format(*away) in PAGE
    assert "it marks {} and {}.".format(*home) in PAGE


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_every_run_beats_the_most_common_grade(report):
    assert min(run.test_qwk for run in report.runs) > 0.5
    assert f"accuracy of {max(report.test_class_counts) / report.test_images:.3f}" in PAGE


def test_every_difference_in_the_prose_is_a_reports():
    contrasts = [c for r in STORED.values() for c in r.contrasts + r.exploratory_contrasts + r.controls.contrasts]
    known = {"{difference:+.3f} ({ci_low:+.3f} to {ci_high:+.3f})".format(**dict(c)) for c in contrasts}
    quoted = re.findall(r"[+-]0\.\d+ \([^)]*\)", " ".join(PAGE.split()))
    assert quoted
    assert set(quoted) <= known


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_the_methods_can_still_be_written(report):
    assert "of 828 patients" in methods(report)["Statistical analysis"]


def test_one_tuned_number_is_plotted_by_its_value_and_has_no_plot_of_importance():
    report = REPORTS["kl-se-ladder"]
    (axes,) = tuning_settings(report, Highlights(report)).figure.axes
    assert (axes.get_title(), axes.get_xscale()) == ("train.lr", "log")
    assert len(tuning_history(report, Highlights(report)).figure.axes) == 1


def test_only_widely_spread_costs_get_a_logarithmic_axis():
    figure = cost_against_score(RELEASED, Highlights(RELEASED)).figure
    assert [axes.get_xscale() for axes in figure.axes] == ["log", "log", "linear"]

"""Predicted classes, folds, sites and non-inferiority, through `compare`."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from helpers import call_cli, predictions_table
from pooled_folds import LEARNERS, fold_rejections, site_rejections
from pydantic import TypeAdapter

from kneesearch import InputError
from kneesearch.stats import compare
from kneesearch.stats.analysis import METHOD, Analysis
from kneesearch.stats.comparison import declare
from kneesearch.stats.results import analyse

TABLE = predictions_table({"base": 1.0, "better": 2.5, "worse": 0.0, "alike": 1.0})
FOLDS = TABLE.assign(fold=TABLE.patient.str[1:].astype(int) % 5)
LARGEST = TABLE[["p_0", "p_1", "p_2"]].to_numpy().argmax(1)


def results_of(table, subgroups=(), **changes):
    predictions, analysis = declare(table, "macro_f1", None, 0.02, 0.05, subgroups)
    return analyse(predictions, replace(analysis, **changes))


def test_the_prediction_column_decides_the_classes_and_leaves_the_auc():
    results = results_of(TABLE.assign(prediction=TABLE.label.where(TABLE.variant == "worse")))
    worse, plain = results.variants[-1], results_of(TABLE).variants[-1]
    assert (worse.name, worse.metrics["accuracy"].mean, worse.metrics["qwk"].mean) == ("worse", 1, 1)
    assert np.trace(worse.confusion) == results.test_images
    assert worse.metrics["auc"] == plain.metrics["auc"]
    assert results.contrasts[-1].verdict == "helps"
    assert results.variants[0] == results_of(TABLE).variants[0]


def test_equal_probabilities_with_other_predictions_are_tested():
    base = TABLE[TABLE.variant == "base"]
    assert compare(pd.concat([base, base.assign(variant="ruled", prediction=base.label)])).verdict[0] == "helps"


@pytest.mark.parametrize("header", ["prediction", " Predicted", "PREDICTIONS"])
def test_predictions_as_a_spreadsheet_writes_them(header):
    turned = (LARGEST + 1) % 3
    expected = compare(TABLE.assign(prediction=turned))
    assert not expected.difference.equals(compare(TABLE).difference)
    pd.testing.assert_frame_equal(compare(TABLE.assign(**{header: turned.astype(float)})), expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            TABLE.assign(prediction=TABLE.label.mask(TABLE.index == 7, "9")),
            "the prediction '9' has no column of probabilities",
        ),
        (TABLE.assign(prediction=TABLE.label.mask(TABLE.index == 7)), "row 7: the prediction is empty"),
        (FOLDS.assign(fold=FOLDS.fold.mask(FOLDS.patient == "p1")), "row 2: the fold is empty"),
    ],
)
def test_a_faulty_prediction_or_fold_is_named(table, message):
    with pytest.raises(InputError, match=message):
        compare(table)


def test_folds_are_confirmatory_and_widen_every_interval():
    def widths(table):
        results = results_of(table.assign(side=table.image.str[1:].astype(int) % 2), ["side"])
        better, group = results.variants[2], results.subgroups[0]
        rows = [better.metrics["auc"], better.per_class["1"]["recall"], better.endpoints[">= 1"]["auc"]]
        rows += [results.contrasts[1], results.exploratory_contrasts[1], group.variants["better"], group.contrasts[1]]
        return np.array([row.ci_high - row.ci_low for row in rows])

    assert not compare(FOLDS).exploratory.any()
    assert (widths(FOLDS) > 1.1 * widths(TABLE)).all()


def test_a_patient_in_two_folds_makes_the_verdicts_exploratory():
    results = results_of(TABLE.assign(fold=TABLE.image.str[-1]))
    assert "patients (60) have images in several folds" in results.exploratory[0]


def test_a_stored_analysis_without_a_method_keeps_its_numbers():
    stored = asdict(declare(FOLDS, "macro_f1", None, 0.02, 0.05)[1])
    assert Analysis.from_json(stored).method == METHOD
    del stored["method"], stored["hypothesis"], stored["folds_are_sites"]
    assert Analysis.from_json(stored).method == TypeAdapter(list[Analysis]).validate_python([stored])[0].method == 1
    old = results_of(FOLDS[FOLDS.seed < 3], method=1)
    assert (old.contrasts[1].se, old.contrasts[1].df) == pytest.approx(
        (0.0325680955, 8.90830316)
    )  # From kneesearch 0.1.0.
    assert "share training data" in old.exploratory[0]


def test_sites_are_the_units_however_they_are_spelt():
    sites = FOLDS.assign(fold="Site " + (FOLDS.fold % 3).astype(str))
    typed = sites.assign(fold=sites.fold.where(sites.index % 7 > 0, sites.fold.str.upper()))
    contrasts = compare(sites, folds_are_sites=True)
    assert (contrasts.df <= 2).all()
    pd.testing.assert_frame_equal(compare(typed, folds_are_sites=True), contrasts)
    with pytest.raises(InputError, match="two sites or more"):
        compare(TABLE, folds_are_sites=True)


@pytest.mark.parametrize("learner", LEARNERS)
def test_false_positives_of_folds_stay_near_alpha(learner):
    corrected, plain, _ = fold_rejections(learner, 200, (0.35, 0.35), replicates=300)
    assert corrected < 0.06 < plain


def test_sites_that_differ_fool_only_the_test_over_patients():
    by_site, by_patient = site_rejections(5, spread=0.5, replicates=300)
    assert by_site < 0.06 < by_patient


@pytest.mark.parametrize("metric", ["macro_f1", "mae"])
def test_non_inferiority_minds_the_margin_and_the_metrics_direction(metric):
    def verdicts(margin):
        return list(compare(TABLE, metric, margin=margin, hypothesis="non_inferiority").verdict)

    assert verdicts(0.001) == ["inconclusive", "non-inferior", "inferior"]
    assert verdicts(0.9) == ["non-inferior"] * 3


def test_one_contrast_is_non_inferior_just_when_its_interval_clears_the_margin():
    pair = TABLE[TABLE.variant.isin(["base", "alike"])]
    edge = -compare(pair).ci_low[0]
    found = [compare(pair, margin=edge * k, hypothesis="Non-inferiority").verdict[0] for k in (0.99, 1.01)]
    assert found == ["inconclusive", "non-inferior"]


def test_the_commands_options_reach_the_report(tmp_path):
    FOLDS.to_csv(tmp_path / "p.csv", index=False)
    options = ["--hypothesis", "non-inferiority", "--folds-are-sites", "--out", tmp_path / "out"]
    assert "- non-inferior: " in call_cli("compare", tmp_path / "p.csv", *options).stdout
    text = (tmp_path / "out/report.md").read_text()
    assert "Using better in place of base did not make macro F1 worse by more than the margin" in text
    assert "leave-one-site-out" in text and "one-sided alpha of 0.025" in text
    assert "dashed: worse by the margin" in (tmp_path / "out/figures/forest.svg").read_text()
    refused = call_cli("compare", tmp_path / "p.csv", "--hypothesis", "noninferior", status=2)
    assert "Did you mean 'non_inferiority'" in refused.stderr

"""A sweep's report, from a made-up log in the form of kneesearch 0.1.0 and with what was added since."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from helpers import predictions_table

from kneesearch.cli.result_printing import show_results
from kneesearch.report import prose, sweep_tables, verdicts
from kneesearch.report.cases import pictured_cases
from kneesearch.report.kinds import ComparisonReport, EvaluationReport, TuningReport, load_report
from kneesearch.report.limits import limits
from kneesearch.report.methods import methods
from kneesearch.report.sweep_results import mean_curve, predictions_of, sweep_results, tuning_results
from kneesearch.report.writing import write_report
from kneesearch.stats.comparison import declare
from kneesearch.stats.results import analyse
from kneesearch.tracking.description import Description
from kneesearch.tracking.reading import Logged

STORED = json.loads(Path(__file__).with_name("report-of-0.1.0.json").read_text())
TABLE = predictions_table({"base": 2.0, "half": 1.0}, seeds=3)
EPOCH = {"train_loss": 1.0, "val_loss": 1.0, "val_qwk": 0.5}
PER_SEED = STORED["tuning"] | {"per_seed": True}


def trial(score, **more):
    return STORED["trials"][0] | {"score": score} | more


def logged_sweep(table=TABLE, at_edge=None, trials=None, **changes):
    kept = ("components", "tuning", "folds", "fingerprint", "versions", "look", "looks", "format")
    variant = {"components": {}, "settings": {}, "chosen": [{"train.lr": 0.003}], "tuned_as": "base", "importance": {}}
    description = {key: STORED[key] for key in kept} | {
        "spec": STORED["spec"] | {"seeds": [0, 1, 2]},
        "audit": STORED["audit"] | {"classes": ["0", "1", "2"]},
        "splits": {name: {"images": 9, "patients": 9, "classes": [3, 3, 3]} for name in ("train", "val", "test")},
        "analysis": {
            "contrasts": [{"variant": "half", "reference": "base", "weights": {"half": 1, "base": -1}}],
            "metric": "qwk",
        },
        "variants": [
            variant | {"name": "base"} | ({"at_edge": at_edge} if at_edge else {}),
            variant | {"name": "half"},
        ],
        "failures": [],
    }
    record = {"fold": 0, "metrics": EPOCH, "costs": {"parameters": 9}, "curve": [EPOCH], "pictures": {"i0": b"jpeg"}}
    runs = [
        record | {"variant": name, "seed": int(seed), "test": rows, "val": rows}
        for (name, seed), rows in table.groupby(["variant", "seed"])
    ]
    described = Description(**description | changes)
    return Logged("id", described, TABLE[["image"]].drop_duplicates(), trials or [trial(0.5)], runs)


def report_of(**changes):
    logged = logged_sweep(**changes)
    return sweep_results(logged, predictions_of(logged))


def methods_text(report):
    return " ".join(methods(report).values())


def first_verdict(report):
    return verdicts.verdict_groups(report)[0].verdicts[0][1]


def test_settings_that_were_chosen_once_are_named_in_each_verdict():
    report = report_of()
    assert (report.method, report.missing, report.decision_rule) == (1, [], False)
    assert first_verdict(report).startswith("With the settings that were chosen, ")
    assert "about the settings that were chosen" in " ".join(limits(report))
    assert "The predicted class was the one with the highest probability" in methods_text(report)


def test_searches_by_seed_are_pooled_and_cover_luck_in_tuning():
    trials = [trial(0.2, seed=0), trial(0.4, seed=0, number=1), trial(0.6, seed=1), trial(0.9, seed=1, state="pruned")]
    report = report_of(tuning=PER_SEED, trials=trials)
    assert sweep_tables.tuning(report).rows == [["base", "2", "3", "1", "0.500"]]
    recommended = sweep_tables.recommended_settings(report)
    assert recommended.title == "Recommended settings"
    assert recommended.frame().to_dict("list") == {"variant": ["base", "half"], "train.lr": [0.003, 0.003]}
    assert "settings" not in first_verdict(report)
    assert all("chance in tuning" in text for text in (" ".join(limits(report)), methods_text(report)))


def test_automatic_seeds_are_those_that_were_used():
    report = report_of(spec=STORED["spec"] | {"seeds": "auto", "max_seeds": 15}, seeds=[0, 1, 2, 3], decision_rule=True)
    assert [(run.variant, run.seed) for run in report.missing] == [("base", 3), ("half", 3)]
    assert all(words in methods_text(report) for words in ("(0, 1, 2 and 3)", "number of seeds", "A decision rule"))


def test_warnings_of_an_edge_and_of_a_second_look():
    look, edge = prose.warnings(report_of(at_edge=["train.lr"], look=2, looks=2))
    assert "near the end of its search range" in edge and "train.lr for base" in edge and "would be exploratory" in edge
    assert "exploratory, because some of these test images were scored before" in look


def test_predicted_classes_reach_the_warnings_and_the_pictures():
    assert TABLE.label[0] == "2"
    logged = logged_sweep(TABLE.assign(prediction=TABLE.label.replace("2", "1")))
    report = sweep_results(logged, predictions := predictions_of(logged))
    (warning,), (case,) = prose.warnings(report), pictured_cases(logged, report, predictions)
    assert "almost never predicted" in warning and "class '2'" in warning and "for all variants" in warning
    assert (case.label, case.called, case.wrong, case.confidence) == ("2", "1", True, TABLE.p_1[0])


def test_scores_by_share_are_drawn_and_tabulated_and_the_report_loads_again(tmp_path):
    logged = logged_sweep(training_shares={"half": {"variant": "base", "share": 0.5}})
    report = sweep_results(logged, predictions := predictions_of(logged))
    assert "figures/score_against_share.svg" in write_report(report, predictions, [], tmp_path)
    table = pd.read_csv(tmp_path / "tables/training_shares.csv")
    assert table.iloc[:, :2].to_numpy().tolist() == [["base", 0.5], ["base", 1.0]]
    assert table.iloc[0, 2] == pytest.approx(report.variants[1].metrics["qwk"].mean)
    assert "Size of the training set" in (tmp_path / "report.html").read_text()
    assert load_report(tmp_path / "report.json").model_dump_json() == report.model_dump_json()


def test_a_mean_curve_is_as_long_as_the_longest_run():
    curve = mean_curve([[{"loss": 1.0}], [{"loss": 3.0}, {"loss": 5.0}]])
    assert curve == [{"loss": 2.0, "runs": 2}, {"loss": 5.0, "runs": 1}]


def test_a_sweep_without_runs_has_a_report_of_its_tuning(tmp_path):
    write_report(tuning_results(logged_sweep(TABLE[:0])), None, [], tmp_path)
    assert "no final run has finished" in (tmp_path / "report.html").read_text()
    assert pd.read_csv(tmp_path / "tables/missing_runs.csv").seeds.tolist() == ["0, 1 and 2"] * 2


def test_an_untuned_sweep_without_runs_prints_its_failure_and_no_empty_table(capsys):
    failures = [{"variant": "base", "seed": 0, "fold": 0, "error": "out of memory"}]
    logged = logged_sweep(TABLE[:0], tuning=None, failures=failures, variants=[{"name": "base"}])
    show_results(tuning_results(replace(logged, trials=[])), None)
    state, failure, _ = capsys.readouterr().out.splitlines()
    assert "no final run has finished" in state and failure == "Training failed with: out of memory."


@pytest.mark.parametrize("kind", [TuningReport, ComparisonReport, EvaluationReport])
def test_a_stored_report_that_names_no_kind_is_recognised(kind, tmp_path):
    results = dict(analyse(*declare(TABLE, "qwk", None, 0.02, 0.05)), name="a", synthetic=False, audit=STORED["audit"])
    report = tuning_results(logged_sweep(TABLE[:0])) if kind is TuningReport else kind(**results)
    (tmp_path / "report.json").write_text(report.model_dump_json(exclude={"kind"}))
    assert type(load_report(tmp_path / "report.json")) is kind

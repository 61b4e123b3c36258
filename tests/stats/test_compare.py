import json
import os

import numpy as np
import pandas as pd
import pytest
from helpers import predictions_table, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st

from kneesearch import InputError
from kneesearch.report.kinds import ComparisonReport
from kneesearch.report.prose import warnings
from kneesearch.stats import compare
from kneesearch.stats.comparison import declare
from kneesearch.stats.results import analyse

TABLE = predictions_table({"base": 1.0, "better": 2.5, "worse": 0.0, "alike": 1.0})


def results_of(table, subgroups=()):
    return ComparisonReport(**dict(analyse(*declare(table, "macro_f1", None, 0.02, 0.05, subgroups))))


def verdicts(table, **options):
    return dict(compare(table, **options)[["variant", "verdict"]].to_numpy())


@pytest.mark.parametrize("metric", ["macro_f1", "auc", "mae", "brier"])
def test_verdicts_mind_the_metrics_direction(metric):
    found = verdicts(TABLE, metric=metric, margin=0.001)
    assert found == {"alike": "inconclusive", "better": "helps", "worse": "hurts"}


def test_small_differences_are_equivalent_or_negligible():
    table = predictions_table({"base": 1.0, "alike": 1.0, "slightly": 1.1}, seeds=10, images=2000)
    assert verdicts(table, margin=0.06) == {"alike": "equivalent", "slightly": "negligible"}


def test_identical_predictions_get_no_interval():
    base = TABLE[TABLE.variant == "base"]
    row = compare(pd.concat([base, base.assign(variant="copy")])).iloc[0]
    assert (row.verdict, row.p_value, np.isnan(row.ci_low)) == ("descriptive", 1, True)
    assert "may do nothing" in row.note


@pytest.mark.parametrize("seeds", [1, 2])
def test_too_few_seeds_are_descriptive(seeds):
    assert set(verdicts(TABLE[TABLE.seed < seeds]).values()) == {"descriptive"}


def test_too_few_differing_patients_are_descriptive():
    base, better = (TABLE[TABLE.variant == name].reset_index(drop=True) for name in ("base", "better"))
    nearly = base.mask(base.patient.isin([f"p{i}" for i in range(9)]), better).assign(variant="nearly")
    assert verdicts(pd.concat([base, nearly]), metric="brier") == {"nearly": "descriptive"}


@pytest.mark.parametrize("seeds", [1, 5])
def test_a_variant_that_has_learnt_nothing_is_named(seeds):
    learnt = TABLE[(TABLE.variant == "better") & (TABLE.seed < seeds)]
    constant = learnt.assign(variant="constant", p_0=0.5, p_1=0.25, p_2=0.25)
    assert warnings(results_of(learnt)) == results_of(learnt).notes
    assert "one class: constant. " in warnings(results_of(pd.concat([learnt, constant])))[0]


def test_a_missing_run_leaves_the_complete_pairs():
    lacking = TABLE[(TABLE.variant != "better") | (TABLE.seed != 1)]
    results = results_of(lacking)
    row = next(c for c in results.contrasts if c.variant == "better")
    assert row.difference == compare(TABLE[TABLE.seed != 1]).set_index("variant").difference["better"]
    assert row.unpaired_seeds == ["1"]


def test_an_absent_class_is_left_out_of_averages_and_named():
    results = results_of(TABLE[TABLE.label != "2"])
    assert "no image of class 2" in results.notes[0]
    base = results.variants[0]
    assert base.metrics["macro_f1"].mean == pytest.approx(np.mean([m["f1"].mean for m in base.per_class.values()]))


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_order_of_rows_and_columns_does_not_matter(seed):
    shuffled = TABLE.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    pd.testing.assert_frame_equal(compare(shuffled, "qwk"), compare(TABLE, "qwk"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(index=727), "variant 'better', seed 1, image 'i7' has no row"),
        (lambda t: pd.concat([t, t.loc[[727]]]), "variant 'better', seed 1, image 'i7' appears twice"),
        (
            lambda t: t.assign(patient=t.patient.mask(t.index == 727, "x")),
            "image 'i7' has two different values for 'patient'",
        ),
        (lambda t: t.assign(label=t.label.mask(t.index == 727, "9")), "the label '9' has no column of probabilities"),
        (lambda t: t.assign(p_0=t.p_0.mask(t.index == 727)), "row 727"),
        (lambda t: t.assign(p_0=t.p_0 * 3), "not probabilities"),
        (lambda t: t.drop(columns="label"), "no column for the label"),
    ],
)
def test_a_faulty_table_is_named(spoil, message):
    with pytest.raises(InputError, match=message):
        compare(spoil(TABLE))


def test_a_file_from_a_european_spreadsheet_reads_the_same(tmp_path):
    text = (
        TABLE.assign(label=TABLE.label.astype(float))
        .rename(columns=str.title)
        .to_csv(sep=";", decimal=",", index=False)
    )
    (tmp_path / "p.csv").write_text(f"Résultats\n\n{text}\n;;;\n", encoding="cp1252", newline="\r\n")
    pd.testing.assert_frame_equal(compare(tmp_path / "p.csv"), compare(TABLE))


def test_classes_of_unknown_order_get_no_ordinal_metrics():
    variant = results_of(predictions_table({"a": 1}, classes=("cat", "dog", "owl"))).variants[0]
    assert "qwk" not in variant.metrics
    assert not variant.endpoints


def test_endpoint_thresholds_come_from_validation_rows_alone():
    def rows(split, risks, labels):
        names = [f"{split}{i}" for i in range(4)]
        columns = {
            "image": names,
            "patient": names,
            "label": labels,
            "p_0": 1 - np.array(risks),
            "p_1": risks,
        }
        return pd.DataFrame({"variant": "a", "seed": 0, "split": split, **columns})

    test = rows("test", [0.1, 0.4, 0.6, 0.9], [0, 0, 1, 1])
    endpoint = (
        results_of(pd.concat([test, rows("val", [0.1, 0.2, 0.3, 0.4], [0, 0, 1, 1])])).variants[0].endpoints[">= 1"]
    )
    assert {name: value.mean for name, value in endpoint.items()} == {
        "auc": 1,
        "sensitivity": 1,
        "specificity": 0.5,
    }
    assert list(results_of(test).variants[0].endpoints[">= 1"]) == ["auc"]


def test_subgroups_by_value_and_by_thirds():
    number = TABLE.image.str[1:].astype(int)
    groups = results_of(TABLE.assign(Sex=np.where(number % 2, "F", "m"), age=number), ["sex", "age"]).subgroups
    assert [(g.value, g.images) for g in groups] == [
        ("F", 60),
        ("m", 60),
        ("0 to 39", 40),
        ("40 to 79", 40),
        ("80 to 119", 40),
    ]
    assert groups[0].contrasts[0].difference == pytest.approx(compare(TABLE[number % 2 == 1]).difference[0])


def test_the_command_writes_the_same_numbers_without_torch_ray_or_mlflow(tmp_path):
    TABLE.to_csv(tmp_path / "p.csv", index=False)
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    log = run_cli("compare", tmp_path / "p.csv", "--out", tmp_path, env=traced).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert imported & {"pandas", "torch", "ray", "mlflow"} == {"pandas"}
    written = json.loads((tmp_path / "report.json").read_text())["contrasts"]
    assert [row["p_adjusted"] for row in written] == pytest.approx(list(compare(TABLE).p_adjusted))
    assert "Did you mean 'base'" in run_cli("compare", tmp_path / "p.csv", "--reference", "bas", status=2).stderr

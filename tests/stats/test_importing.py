"""`compare` on predictions as people have them. Each form must give the numbers of the one tidy table."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import call_cli, predictions_table
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from kneesearch import InputError
from kneesearch.report.kinds import load_report
from kneesearch.stats import compare
from kneesearch.stats.comparison import declare
from kneesearch.stats.importing.run_names import guess_names
from kneesearch.stats.results import analyse
from kneesearch.stats.severity import label_key

TIDY = predictions_table({"base": 1.0, "cnn+se": 2.0, "vit_b_16": 0.5}, seeds=3, images=60)
CHANCES = ["p_0", "p_1", "p_2"]
CALLED = TIDY[CHANCES].to_numpy().argmax(1).astype(str)
THEIRS = {"image": "filename", "label": "y_true", "patient": "Patient ID"} | {f"p_{k}": f"prob_{k}" for k in range(3)}
NUMBERS = ["variant", "reference", "difference", "ci_low", "ci_high", "p_adjusted", "verdict"]
EXPECTED = compare(TIDY, "qwk")


def write_runs(folder, pattern="{variant}_seed{seed}.csv", table=TIDY, change=lambda run, variant: run):
    for (variant, seed), run in table.groupby(["variant", "seed"]):
        path = folder / pattern.format(variant=variant, seed=seed)
        path.parent.mkdir(parents=True, exist_ok=True)
        run = run.drop(columns=["variant", "seed"]).sample(frac=1, random_state=seed)
        change(run.rename(columns=THEIRS), variant).to_csv(path, index=False)
    return folder


def assert_same(found, expected=EXPECTED):
    pd.testing.assert_frame_equal(found[NUMBERS], expected[NUMBERS])


def results_of(tables, metric="qwk", subgroups=()):
    return analyse(*declare(tables, metric, None, 0.02, 0.05, subgroups))


@pytest.mark.parametrize(
    "pattern",
    [
        "{variant}_seed{seed}.csv",
        "preds_{variant}-{seed}.csv",
        "{variant}/seed_{seed}/test_predictions.csv",
        "Seed={seed}/{variant}.CSV",
        "{variant}/{seed}/out/preds.txt",
        "{variant} run {seed}.csv",
    ],
)
def test_a_folder_with_a_file_for_each_run(tmp_path, pattern):
    folder = write_runs(tmp_path / "test_seed9", pattern)
    (folder / "losses.csv").write_text("epoch,loss\n1,0.5\n")
    (folder / "._base.csv").write_bytes(b"\0\5\26")
    assert_same(found := compare(folder, "qwk"))
    assert found.attrs["notes"] == [
        "These files were left out, because they have no columns of predictions: losses.csv."
    ]


def test_lists_and_named_tables(tmp_path):
    files = sorted(write_runs(tmp_path).iterdir())
    assert_same(compare(files[::-1], "qwk"))
    frames = {
        name: [run.drop(columns=["variant", "seed"]) for _, run in own.groupby("seed")]
        for name, own in TIDY.groupby("variant")
    }
    assert_same(compare(frames, "qwk"))
    assert_same(compare([table for _, table in TIDY.groupby("seed")], "qwk"))


@given(
    st.sets(st.from_regex(r"[a-dx-z]{2,5}(_?[1-9][0-9])?", fullmatch=True), min_size=2, max_size=4),
    st.sets(st.integers(0, 9999), min_size=1, max_size=3),
    st.sampled_from(["{0}_seed{1}", "{0}/seed_{1}/predictions", "seed-{1}/{0}", "preds_{0}_s{1}"]),
)
def test_variants_and_seeds_come_back_from_file_names(variants, seeds, pattern):
    runs = [(variant, str(seed)) for variant in sorted(variants) for seed in seeds]
    assert [(name.variant, name.seed) for name in guess_names([pattern.format(*run) for run in runs])] == runs


def test_a_number_that_could_be_a_size_is_not_taken_for_a_seed(tmp_path):
    sizes = ["resnet_18", "resnet_50", "vgg_16", "vgg_19"]
    assert [name.variant for name in guess_names(sizes)] == sizes
    write_runs(tmp_path, "{variant}_{seed}24.csv", TIDY.assign(seed=TIDY.seed + 1))
    with pytest.raises(InputError, match="could be a seed"):
        compare(tmp_path)
    assert_same(compare(tmp_path, "qwk", names="{variant}_{seed}"))
    assert len(compare(tmp_path, names="{variant}.csv")) == 8


def in_another_program(run, variant):
    if variant == "base":
        return run
    names = {"0": "0Normal", "1": "1Doubtful", "2": "2Mild"}
    run = run.assign(filename="C:\\knees\\" + run.filename + ".png", y_true=run.y_true.map(names))
    return (
        run.drop(columns="Patient ID")
        .rename(columns={f"prob_{k}": f"P({name})" for k, name in names.items()})
        .iloc[:, ::-1]
    )


@pytest.mark.parametrize(
    "change",
    [
        in_another_program,
        lambda run, _: run.assign(y_true=run.y_true.map("tensor({})".format)),
        lambda run, _: run.assign(y_true=run.y_true.astype(int).map("{:.18e}".format)),
        lambda run, _: run.rename(columns={"Patient ID": "ID"}),
        lambda run, variant: run.assign(filename=run.filename + ("\u00e9" if variant == "base" else "e\u0301")),
        lambda run, _: run.assign(filename=run["Patient ID"], side=run.filename.str[1:].astype(int) % 2),
        lambda run, _: pd.concat([run.assign(split="Test"), run.assign(split="train"), run[:9].assign(split="val")]),
    ],
)
def test_tables_as_programs_write_them(tmp_path, change):
    assert_same(compare(write_runs(tmp_path, change=change), "qwk"))


@pytest.mark.parametrize(("typed", "grade"), [("2e+00", "2"), ("0E+00", "0"), ("2,00E+00", "2"), ("12E3", "12e3")])
def test_a_grade_in_scientific_notation_is_that_grade(typed, grade):
    assert label_key(typed) == grade


def test_a_header_can_be_named_and_is_never_guessed_among_two():
    table = TIDY.rename(columns={"label": "y_true"}).assign(target="0")
    with pytest.raises(InputError, match="could be in the column 'y_true' or in 'target'"):
        compare(table)
    assert_same(compare(table.rename(columns={"y_true": "Dr Li"}), "qwk", columns={"label": "dr li"}))
    with pytest.raises(InputError, match="no column 'person'"):
        compare(TIDY, columns={"patient": "person"})


def test_classes_without_probabilities_get_no_auc():
    table = TIDY.drop(columns=CHANCES).assign(y_pred=CALLED)
    assert_same(compare(table, "qwk"))
    for results in (results_of(table), results_of([TIDY[TIDY.variant == "base"], table[table.variant != "base"]])):
        base = results.variants[0]
        assert not results.has_probabilities
        assert not {"auc", "weighted_auc", "brier", "ece"} & {*base.metrics, *base.per_class["0"]}
        assert base.endpoints[">= 2"]["sensitivity"].mean == base.per_class["2"]["recall"].mean
        assert "no AUC" in results.notes[0]
    with pytest.raises(InputError, match="needs a probability for each class"):
        compare(table, "auc")


def test_classes_of_no_evident_order_need_to_be_listed_for_kappa():
    words = {"0": "sano", "1": "leve", "2": "grave"}
    table = TIDY.drop(columns=CHANCES).assign(y_pred=CALLED).replace({"label": words, "y_pred": words})
    with pytest.raises(InputError, match="--classes"):
        compare(table, "qwk")
    assert_same(compare(table, "qwk", classes=["Sano", "Leve", "Grave"]))


@pytest.mark.parametrize(("called", "message"), [("0.83", "not classes"), ("Mild", "none of the true"), ("", "empty")])
def test_a_prediction_that_is_no_class_is_refused(called, message):
    with pytest.raises(InputError, match=message):
        compare(TIDY.drop(columns=CHANCES).assign(y_pred=np.where(TIDY.index == 7, called, CALLED)))


def test_one_probability_serves_for_two_classes_unless_it_is_a_confidence():
    two = predictions_table({"base": 1.0, "other": 2.0}, classes=("0", "1"))
    bare = two.drop(columns=["p_0", "p_1"])
    for column in ({"y_prob": two.p_1}, {"prob_1": two.p_1}, {"prob_0": two.p_0}):
        assert_same(compare(bare.assign(**column), "auc"), compare(two, "auc"))
    sure = bare.assign(y_pred=(two.p_1 > 0.5).astype(int), probability=two[["p_0", "p_1"]].max(axis=1))
    assert not results_of(sure).has_probabilities


def test_without_a_patient_column_it_says_what_counts_as_a_patient():
    unknown = results_of(TIDY.drop(columns="patient"))
    assert (unknown.patient_source, unknown.test_patients) == ("unknown", 60)
    assert "each image counts as a different patient" in unknown.notes[0]
    sides = np.where(TIDY.image.str[1:].astype(int) % 2, "L.png", "R.png")
    knees = TIDY.assign(image=TIDY.label + "/900" + TIDY.patient.str[1:] + sides).drop(columns="patient")
    assert results_of(knees).patient_source == "image names"
    assert_same(compare(knees, "qwk"))


def test_one_seed_gets_an_interval_over_patients_and_no_test():
    one = TIDY.assign(right=TIDY.label == CALLED).query("seed == 0 and variant != 'vit_b_16'")
    row = (found := compare(one.drop(columns="seed"), "accuracy")).iloc[0]
    by_patient = one.pivot_table("right", "patient", "variant").astype(float)
    assert (row.ci_low, row.ci_high) == pytest.approx(
        ttest_rel(by_patient["cnn+se"], by_patient.base).confidence_interval()
    )
    assert (row.verdict, row.patients_only, np.isnan(row.p_value)) == ("descriptive", True, True)
    assert "patients only" in found.attrs["notes"][0]
    assert not EXPECTED.patients_only.any()


def test_variants_with_other_seeds_are_paired_in_order():
    found = compare(TIDY.assign(seed=TIDY.seed + 42 * (TIDY.variant == "base")), "qwk")
    assert_same(found)
    assert "no seed in common" in found.attrs["notes"][0]


def test_folds_in_file_names_are_pooled_or_read_as_seeds(tmp_path):
    folds = TIDY.assign(fold=TIDY.patient.str[1:].astype(int) % 2)
    for fold, own in folds.groupby("fold"):
        write_runs(tmp_path / "pooled", f"{{variant}}_fold{fold}_seed{{seed}}.csv", own.drop(columns="fold"))
    assert_same(compare(tmp_path / "pooled", "qwk"), compare(folds, "qwk"))
    write_runs(tmp_path / "one test set", "{variant}_fold{seed}.csv")
    with pytest.raises(InputError, match="read the folds as seeds"):
        compare(tmp_path / "one test set")
    assert_same(compare(tmp_path / "one test set", "qwk", names="{variant}_fold{seed}"))


def test_a_fault_names_its_file_and_row(tmp_path):
    write_runs(tmp_path, change=lambda run, variant: run.assign(y_true="0") if variant == "cnn+se" else run)
    with pytest.raises(InputError, match=r"cnn\+se_seed0.csv: row \d+: .* values for 'label'.*base_seed0.csv: row"):
        compare(tmp_path)


def test_declared_contrasts_are_the_whole_family():
    found = compare(TIDY, "qwk", ladder=["vit_b_16", "base", "cnn+se"], contrasts=[("base", "cnn+se")])
    assert found[["variant", "reference"]].to_numpy().tolist() == [["base", "vit_b_16"], ["cnn+se", "base"]]
    alone = compare(TIDY, "qwk", contrasts=[("cnn+se", "base")]).iloc[0]
    assert alone.p_adjusted == alone.p_value == EXPECTED.p_value[0] < EXPECTED.p_adjusted[0]
    with pytest.raises(InputError, match="Did you mean 'base'"):
        compare(TIDY, ladder=["bas", "cnn+se"])


def test_the_command_takes_names_and_contrasts(tmp_path):
    write_runs(tmp_path, "{variant}/seed{seed}.csv", TIDY.drop(columns=CHANCES).assign(y_pred=CALLED))
    arguments = ["base", "ours=cnn+se", "vit_b_16", "--ladder", "base, ours", "--contrast", "vit_b_16 vs base"]
    printed = call_cli("compare", *arguments, "--metric", "qwk", "--out", "out", cwd=tmp_path).stdout
    written = pd.DataFrame(json.loads((tmp_path / "out" / "report.json").read_text())["contrasts"])
    assert_same(written, EXPECTED.replace("cnn+se", "ours"))
    assert "no AUC" in printed


def test_sweeps_are_compared_with_each_other_by_their_own_metric(swept, tmp_path):
    for name in ("small", "large"):
        shutil.copytree(swept[1], tmp_path / name, ignore=shutil.ignore_patterns("records", "artifacts"))
    own = load_report(swept[1] / "report" / "report.json").contrasts[0]
    pair = (f"large/{own.variant}", f"small/{own.reference}")
    for sweeps in (tmp_path, [tmp_path / "small", tmp_path / "large"]):
        row = compare(sweeps, contrasts=[pair]).iloc[0]
        assert (row.metric, row.exploratory) == (own.metric, True)
        assert (row.difference, row.ci_low) == pytest.approx((own.difference, own.ci_low))
    (tmp_path / "large" / "predictions.csv").unlink()
    with pytest.raises(InputError, match="large: this sweep has no test predictions yet"):
        compare(tmp_path)

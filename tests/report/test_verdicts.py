"""What the first screen says: the summary, the verdicts and the forest plot."""

import math

import pytest
from helpers import predictions_table
from hypothesis import given
from hypothesis import strategies as st
from made_up_sweeps import factorial, made_up_report

from kneesearch.report import prose, tables
from kneesearch.report.changes import named_contrasts
from kneesearch.report.contents import subtitle
from kneesearch.report.forest import forests
from kneesearch.report.kinds import ComparisonReport
from kneesearch.report.lettering import width_of, wrapped
from kneesearch.report.limits import limits
from kneesearch.report.methods import methods
from kneesearch.report.numbers import MINUS, number
from kneesearch.report.verdicts import summary, verdict_groups
from kneesearch.report.writing import contrast_frame
from kneesearch.stats.comparison import declare
from kneesearch.stats.results import analyse

UNTUNED = {"tune": None}


@pytest.fixture(scope="module")
def ladder():
    return made_up_report(UNTUNED)


def with_first(report, **fields):
    return report.model_copy(update={"contrasts": [report.contrasts[0].model_copy(update=fields), report.contrasts[1]]})


def sentences_of(report):
    return [sentence for group in verdict_groups(report) for _, sentence in group.verdicts]


def forest_text(report):
    return " ".join(" ".join(text.get_text() for text in forests(report)["forest"].figure.texts).split())


def compared(table, metric="qwk"):
    return ComparisonReport(**dict(analyse(*declare(table, metric, None, 0.02, 0.05))))


def test_the_summary_names_the_change_and_its_size(ladder):
    helps = ladder.contrasts[0]
    size = f"{helps.difference:.3f} (95% CI {helps.ci_low:.3f} to {helps.ci_high:.3f})"
    assert summary(ladder).startswith(f"Adding the transformer raised quadratic kappa by {size}; ")
    assert "adding squeeze-and-excitation" in summary(ladder)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"se": False}, "removing squeeze-and-excitation"),
        ({"train.lr": 0.01}, "changing the learning rate from 0.001 to 0.01"),
        ({"class_weights": True}, "changing the class balancing from none to weights"),
        ({"model.family": "cnn"}, "using other in place of first"),
    ],
)
def test_the_change_of_a_users_own_variant_is_named(changes, words):
    ablation = {"variants": {"first": {}, "other": changes}}
    report = made_up_report(UNTUNED | {"ablation": ablation, "seeds": [1]}, images=30)
    assert [change for change, _ in named_contrasts(report)] == [words]


def test_main_effects_and_interactions_stand_apart_and_the_summary_leads_with_the_effect():
    report = made_up_report(UNTUNED | factorial(3))
    groups = verdict_groups(report)
    assert [(group.title, len(group.verdicts)) for group in groups] == [("Main effects", 3), ("Interactions", 3)]
    assert all("ombining" in text and "sum of their separate effects" in text for _, text in groups[1].verdicts)
    assert summary(report).startswith("Adding the transformer raised") and "5 other comparisons" in summary(report)


def test_an_equivalence_verdict_quotes_its_own_p(ladder):
    sentence = sentences_of(with_first(ladder, verdict="equivalent", p_adjusted=0.99, p_equivalence=0.012))[0]
    assert "p = 0.012 for equivalence" in sentence and "0.990" not in sentence


def test_a_worse_result_has_its_direction_in_words(ladder):
    lower = with_first(ladder, verdict="hurts", difference=-0.05, ci_low=-0.08, ci_high=-0.02)
    assert "lowered quadratic kappa by 0.050 (95% CI 0.020 to 0.080;" in sentences_of(lower)[0]
    errors = compared(predictions_table({"base": 1, "new": 3}), "mae")
    assert "lowered mean absolute error" in summary(errors) and "which is better" in summary(errors)


def test_an_untested_contrast_shows_no_p():
    report = made_up_report(UNTUNED | {"seeds": [1, 2]}, images=60)
    assert not math.isnan(report.contrasts[0].p_value)
    assert not any("p =" in text or "p <" in text for text in sentences_of(report))
    assert tables.contrasts(report).rows[0][-3:] == ["not tested", "not tested", "descriptive"]
    assert contrast_frame(report.contrasts)[["p_value", "p_adjusted", "p_equivalence"]].isna().all(axis=None)
    assert "papers_method" not in tables.make_tables(report)


def test_the_plot_explains_an_inconclusive_bar_that_clears_zero(ladder):
    lost = with_first(ladder, verdict="inconclusive", ci_low=0.001, p_adjusted=0.08)
    assert "inconclusive*" in forest_text(lost)
    assert all("After Holm's correction for 2" in text for text in (forest_text(lost), sentences_of(lost)[0]))
    assert "Holm" not in forest_text(ladder)


def test_non_inferiority_is_said_and_drawn():
    report = made_up_report(UNTUNED, {"report.hypothesis": "non_inferiority"})
    assert "did not make quadratic kappa worse by more than the margin of 0.02" in sentences_of(report)[0]
    assert "worse by the margin of 0.02" in forest_text(report)
    assert "p for non-inferiority" in tables.contrasts(report).header


def test_a_problem_of_many_variants_is_one_warning():
    report = compared(predictions_table(dict.fromkeys("abcdefg", -1)))
    (warning,) = prose.warnings(report)
    assert warning.startswith("None of the variants is clearly better")


def test_folds_and_an_unfinished_sweep_are_named_at_the_top():
    assert subtitle(made_up_report(UNTUNED, {"data.folds": 3}, images=60)).endswith("by 3-fold cross-validation")
    assert subtitle(made_up_report(UNTUNED, images=60, finished=0.5)).startswith("Unfinished sweep: 2 of 3 variants")


@pytest.mark.parametrize("seeds", [[1], [1, 2]])
def test_intervals_are_described_only_if_there_are_any(seeds):
    report = made_up_report(UNTUNED, {"seeds": seeds}, images=60)
    texts = tables.ablation(report).caption, limits(report)[0], methods(report)["Statistical analysis"]
    is_given = not math.isnan(report.variants[0].metrics[report.metric].ci_low)
    assert is_given == (len(seeds) > 1)
    assert all(("no confidence intervals" in text) != is_given for text in texts)


def test_one_seed_without_probabilities_or_patients_is_said_plainly():
    table = predictions_table({"base": 1, "new": 3}, seeds=1)
    classes = table.filter(like="p_").idxmax(axis=1).str.removeprefix("p_")
    report = compared(table[["variant", "seed", "image", "label"]].assign(prediction=classes))
    assert "using new in place of base" in summary(report) and "over patients only" in summary(report)
    assert "chance may explain the change" in summary(report) and "Holm" not in tables.contrasts(report).caption
    assert "the patients were unknown" in subtitle(report)
    assert "as there is one seed" in limits(report)[0]
    assert "do not cover variation in training" in methods(report)["Statistical analysis"]
    assert not any("AUC" in name for table in tables.make_tables(report).values() for name in table.header)


@given(st.floats(-1, 1), st.sampled_from([".3f", "+.3f"]))
def test_a_number_keeps_its_value_and_zero_has_no_sign(value, form):
    text = number(value, form).typeset
    read = float(text.replace(MINUS, "-"))
    assert "-" not in text and read == pytest.approx(value, abs=0.00051)
    assert read or text == "0.000"


@given(st.text("aW_ +膝", max_size=130), st.integers(6, 50))
def test_a_wrapped_name_fits_and_loses_nothing(name, width):
    lines = wrapped(name, width).split("\n")
    assert max(map(width_of, lines)) <= width
    assert "".join(lines).replace(" ", "") == name.replace(" ", "")

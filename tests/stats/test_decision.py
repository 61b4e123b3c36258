import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from kneesearch import InputError
from kneesearch.stats.decision import DecisionRule, fit_decision_rule
from kneesearch.stats.metrics import ConfusionScores, Scores, score
from kneesearch.stats.names import ON_PROBABILITIES, TITLES, direction

COUNTS = np.array([390, 180, 260, 130, 40])


def graded(images, seed=0, counts=COUNTS):
    """Calibrated probabilities of a model that reads a grade with much noise, and the labels."""
    rng, grades = np.random.default_rng(seed), np.arange(len(counts))
    labels = rng.choice(grades, images, p=counts / counts.sum())
    readings = labels + 1.2 * rng.normal(size=images)
    return softmax(np.log(counts) - ((readings[:, None] - grades) / 1.2) ** 2 / 2, 1), labels


TEST, TEST_LABELS = graded(4000, seed=99)


def gain(metric, images, seed=0, distort=lambda p: p, ordered=True):
    validation, labels = graded(images, seed)
    rule = fit_decision_rule(distort(validation), labels, metric, ordered, COUNTS)
    calibrated = rule.calibrate(distort(TEST))
    fitted = score(calibrated, TEST_LABELS, ordered=ordered, predicted=rule.decide(calibrated))
    return direction(metric) * (fitted[metric] - score(distort(TEST), TEST_LABELS, ordered=ordered)[metric])


@pytest.mark.parametrize(("metric", "least"), [("qwk", 0.01), ("macro_f1", 0.04), ("balanced_accuracy", 0.04)])
def test_thirty_validation_images_are_enough_to_gain(metric, least):
    assert np.mean([gain(metric, 30, seed) for seed in range(10)]) > least


@pytest.mark.parametrize("metric", TITLES)
def test_no_primary_metric_suffers(metric):
    assert np.mean([gain(metric, 1000, seed) for seed in range(3)]) > -0.005


def test_classes_need_no_order_unless_the_metric_does():
    assert gain("macro_f1", 200, ordered=False) > 0.04
    with pytest.raises(InputError, match="needs ordered classes"):
        gain("qwk", 200, ordered=False)


def test_the_grade_that_is_never_the_most_probable_is_predicted_for_kappa():
    rule = fit_decision_rule(*graded(200), "qwk", True, COUNTS)
    assert (TEST.argmax(1) == 1).mean() < 0.01
    assert (rule.decide(rule.calibrate(TEST))[TEST_LABELS == 1] == 1).mean() > 0.2


def test_balanced_training_is_undone_for_accuracy_and_not_corrected_twice():
    def balanced(p):
        return softmax(np.log(p / COUNTS), 1)

    assert gain("accuracy", 300, distort=balanced) > 0.03
    assert gain("balanced_accuracy", 300, distort=balanced) > -0.01


def test_the_temperature_undoes_overconfidence():
    validation, labels = graded(1000)
    rule = fit_decision_rule(softmax(3 * np.log(validation), 1), labels, "brier", True, COUNTS)
    assert rule.temperature == pytest.approx(3, rel=0.15)
    assert rule.gains == DecisionRule.identity(5).gains


def test_two_balanced_classes_keep_the_largest_probability():
    counts = np.array([100, 100])
    rules = [fit_decision_rule(*graded(30, seed, counts), "macro_f1", True, counts) for seed in range(20)]
    assert sum(rule.gains == DecisionRule.identity(2).gains for rule in rules) >= 16


def test_the_identity_changes_nothing():
    rule = DecisionRule.identity(5)
    assert np.array_equal(rule.calibrate(TEST), TEST)
    assert np.array_equal(rule.decide(TEST), TEST.argmax(1))


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 12), st.sampled_from(list(TITLES)), st.booleans())
def test_any_validation_set_gives_a_rule_that_survives_json(seed, classes, images, metric, certain):
    rng = np.random.default_rng(seed)
    p = softmax(rng.normal(size=(images, classes)) * (1000 if certain else 1), 1).astype(np.float32)
    rule = fit_decision_rule(p, rng.integers(classes, size=images), metric, True, rng.integers(50, size=classes))
    assert np.isfinite(rule.gains).all()
    assert rule.calibrate(p).sum(1) == pytest.approx(1, abs=1e-5)
    assert DecisionRule.model_validate_json(rule.model_dump_json()) == rule


def test_scores_of_a_confusion_matrix_equal_those_of_its_images():
    confusion = np.bincount(TEST_LABELS * 5 + TEST.argmax(1), minlength=25).reshape(1, 5, 5)
    for metric in set(TITLES) - ON_PROBABILITIES:
        expected = Scores(TEST[None], TEST_LABELS).metric(metric)
        assert ConfusionScores(confusion / len(TEST)).metric(metric) == pytest.approx(expected)

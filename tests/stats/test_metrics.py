import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from kneesearch.stats.endpoints import youden_threshold
from kneesearch.stats.metrics import Scores, score
from kneesearch.stats.names import PER_CLASS, TITLES


@st.composite
def cases(draw):
    """Coarse probabilities, so with ties; patients with any number of images; perhaps an absent class."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    classes, images = draw(st.integers(2, 5)), draw(st.integers(8, 30))
    labels = np.concatenate([[0, 1], rng.integers(classes, size=images - 2)])
    odds = rng.integers(1, draw(st.sampled_from([3, 50])), size=(2, images, classes))
    patients = np.unique(rng.integers(draw(st.integers(3, 20)), size=images), return_inverse=True)[1]
    return odds / odds.sum(-1, keepdims=True), labels, patients


@given(cases())
def test_metrics_agree_with_scikit_learn(case):
    p, labels = case[0][0], case[1]
    called, present, every = p.argmax(1), np.unique(labels), np.arange(p.shape[1])
    with warnings.catch_warnings(action="ignore"):
        each = {
            "precision": sk.precision_score(labels, called, labels=present, average=None, zero_division=0),
            "recall": sk.recall_score(labels, called, labels=present, average=None),
            "f1": sk.f1_score(labels, called, labels=present, average=None),
            "specificity": [sk.recall_score(labels != k, called != k) for k in present],
            "mcc": [sk.matthews_corrcoef(labels == k, called == k) for k in present],
            "auc": [sk.roc_auc_score(labels == k, p[:, k]) for k in present],
        }
        bins = np.minimum((p.max(1) * 10).astype(int), 9)
        expected = {
            "accuracy": sk.accuracy_score(labels, called),
            "balanced_accuracy": sk.balanced_accuracy_score(labels, called),
            "qwk": sk.cohen_kappa_score(labels, called, labels=every, weights="quadratic"),
            "mae": sk.mean_absolute_error(labels, called),
            "mcc": sk.matthews_corrcoef(labels, called),
            "brier": sk.brier_score_loss(labels, p, labels=every, scale_by_half=False),
            "ece": sum(
                (bins == b).mean() * abs(p.max(1)[bins == b].mean() - (called == labels)[bins == b].mean())
                for b in set(bins)
            ),
            "loss": sk.log_loss(labels, p, labels=every),
        }
    for name, values in each.items():
        expected["auc" if name == "auc" else f"macro_{name}"] = np.mean(values)
        expected[f"weighted_{name}"] = np.average(values, weights=np.bincount(labels)[present])
        assert Scores(p[None], labels).per_class(name)[present, 0, 0] == pytest.approx(values)
    assert score(p, labels, ordered=True) == pytest.approx(expected)


@given(cases())
def test_the_fast_jackknife_equals_a_loop_over_patients(case):
    p, labels, patients = case
    fast = Scores(p, labels, patients)
    for patient in range(patients.max() + 1):
        rest = patients != patient
        slow = Scores(p[:, rest], labels[rest])
        for name in TITLES:
            np.testing.assert_allclose(fast.metric(name)[:, 1 + patient], slow.metric(name)[:, 0], atol=1e-9)
        for name in PER_CLASS:
            np.testing.assert_allclose(fast.per_class(name)[..., 1 + patient], slow.per_class(name)[..., 0], atol=1e-9)


@given(cases())
def test_the_threshold_maximises_youdens_index(case):
    risk, positive = case[0][0, :, 0], case[1] == 0
    called = risk > youden_threshold(risk, positive)
    false_rates, true_rates, _ = sk.roc_curve(positive, risk)
    assert called[positive].mean() - called[~positive].mean() == pytest.approx((true_rates - false_rates).max())


def test_ordinal_metrics_need_an_order():
    assert {"qwk", "mae"}.isdisjoint(score(np.eye(3), np.arange(3), ordered=False))

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from false_positives import GAIN, NOISE, rejections
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from kneesearch.stats import compare
from kneesearch.stats.inference import Estimate, holm, paired_t_test


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_agrees_with_statsmodels(p_values):
    with mock.patch("gc.collect"):  # statsmodels calls it each time, which takes a second beside torch.
        assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_a_test_that_could_not_be_made_still_counts_in_the_family():
    assert holm([0.01, np.nan, 0.04]) == pytest.approx([0.03, np.nan, 0.08], nan_ok=True)


def test_the_van_dyke_study(real_data):
    study = pd.read_csv(real_data / "vandyke.csv")
    table = study.rename(columns={"treatment": "variant", "reader": "seed", "case": "image", "truth": "label"})
    table = table.assign(patient=table.image, p_0=1 - study.rating / 6, p_1=study.rating / 6)
    row = compare(table, metric="auc", reference="1").iloc[0]
    assert (row.difference, row.se) == pytest.approx((0.9408374 - 0.8970370, 0.02074862), abs=1e-7)
    assert (row.df, row.p_value) == pytest.approx((14.784196, 0.05222687), abs=1e-6)


def test_seeds_that_agree_by_luck_do_not_shrink_the_error_below_the_floor():
    # Two seeds with the same score, whose leave-one-out values are unrelated: s2 = 0, C = 0 and E = W = 0.03.
    without = 0.5 + 0.1 * np.array([[1, -1, 1, -1], [1, 1, -1, -1]])
    estimate = Estimate.of(np.column_stack([[0.5, 0.5], without]))
    assert estimate.error() == pytest.approx(((0.03 / 2) ** 0.5, 1))


def test_what_it_would_take_is_the_least_that_suffices():
    estimate = Estimate(0.01, 5, 400, between_seeds=3e-4, own_to_a_seed=2e-4, shared=1e-5)
    seeds, patients = estimate.needed(0.02, 0.05)
    assert estimate.detectable_gap(0.05, seeds=seeds) <= 0.02 < estimate.detectable_gap(0.05, seeds=seeds - 1)
    assert (
        estimate.detectable_gap(0.05, patients=patients) <= 0.02 < estimate.detectable_gap(0.05, patients=patients - 1)
    )
    assert Estimate(0.01, 5, 400, 3e-4, 2e-4, shared=1e-4).needed(0.02, 0.05)[0] is None


def test_the_papers_method_agrees_with_scipy():
    differences = np.array([0.01, 0.03, -0.005, 0.02, 0.015])
    assert paired_t_test(differences)["p_value"] == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)


@pytest.mark.parametrize("noise", NOISE)
def test_false_positives_stay_near_alpha(noise):
    rates = rejections(noise, seeds=5, images=200, replicates=600)
    assert rates[:, 0].max() < 0.06 + 2 * 0.01  # Two standard errors of this short form.
    if noise == "patient-dominated":
        assert rates[:, 1].min() > 0.2


def test_a_real_gain_is_found():
    assert rejections("mixed", seeds=10, images=1656, replicates=30, gain=GAIN)[:, 0].min() > 0.8


def test_three_seeds_stay_near_alpha_where_their_noise_leads():
    assert rejections("mixed", seeds=3, images=1656, replicates=600)[:, 0].max() < 0.06

import numpy as np
import pandas as pd
import pytest
from auto_seeds import stopped_rejections
from helpers import predictions_table
from hypothesis import given
from hypothesis import strategies as st

from kneesearch.stats.advice import advice, advice_after_testing, enough
from kneesearch.stats.analysis import Analysis, Contrast
from kneesearch.stats.inference import Estimate
from kneesearch.stats.names import TITLES
from kneesearch.stats.planning import expected_precision
from kneesearch.stats.predictions import load_validation
from kneesearch.stats.stopping import more_seeds_would_help


def planned(metric="macro_f1", counts=(120, 100, 80), **changes):
    study = {"images_per_test_patient": [1] * 60, "training_images": 210, "seeds": 5}
    return expected_precision(metric, counts, **study | changes)


@pytest.mark.parametrize("metric", TITLES)
def test_every_metric_has_a_plan_even_with_an_empty_class(metric):
    assert 0.005 < planned(metric, (120, 0, 80, 3)).half_width < 0.5


def test_what_narrows_and_what_widens_the_plan():
    now, everyone = planned().half_width, {"images_per_test_patient": [1] * 300, "folds": 5}
    assert all(planned(**change).half_width < now for change in ({"seeds": 10}, {"training_images": 2000}, everyone))
    wider = ({"seeds": 3}, {"tuned_per_seed": True}, {"images_per_test_patient": [2] * 30}, {"counts": (200, 90, 10)})
    assert all(planned(**change).half_width > now for change in wider)
    assert planned(**everyone, folds_are_sites=True).half_width > planned(**everyone).half_width


def test_the_margin_is_out_of_reach_of_a_small_study_only():
    small, large = planned(), planned(images_per_test_patient=[1] * 5000, training_images=20000)
    assert small.out_of_reach and "seeds together with" in small.advice
    assert (large.out_of_reach, large.advice) == (False, "")
    assert np.isnan(planned(seeds=1).half_width)


@given(st.floats(0, 0.01), st.floats(1e-6, 0.01), st.floats(0, 0.01), st.integers(3, 30), st.integers(10, 2000))
def test_the_advice_suffices_and_takes_nothing_away(between, own, shared, seeds, patients):
    estimate = Estimate(0, seeds, patients, between, own, shared)
    if needed := enough(estimate, 0.02, 0.05):
        assert needed[0] >= seeds and needed[1] >= patients
        assert estimate.half_width(0.05, *needed) <= 0.02
    else:
        assert "are too few" in advice(estimate, 0.02, 0.05)


def test_advice_after_testing_says_that_following_it_is_exploratory():
    assert "verdicts become exploratory" in advice_after_testing([Estimate(0, 5, 60, 2e-3, 2e-3, 4e-4)], 0.02, 0.05)
    assert advice_after_testing([Estimate(0, 5, 60, 1e-5, 1e-5, 1e-6)], 0.02, 0.05) == ""


def wants_more(table, margin=0.02, limit=20):
    analysis = Analysis([Contrast.between("other", "base")], margin=margin)
    return more_seeds_would_help(load_validation(table, True), analysis, 60, limit)


def test_seeds_are_added_while_they_narrow_an_interval_that_is_wider_than_the_margin():
    table = predictions_table({"base": 1, "other": 1}, seeds=6)
    assert wants_more(table)
    assert not wants_more(table, margin=0.3)
    assert not wants_more(table, limit=6)
    assert wants_more(table[table.seed < 4], margin=0.3)
    assert not wants_more(table[table.seed < 3], limit=3)


def test_no_seed_is_added_for_noise_of_patients_or_a_difference_beyond_doubt():
    one = predictions_table({"base": 1, "other": 1}, seeds=1)
    assert not wants_more(pd.concat([one.assign(seed=seed) for seed in range(5)]))
    assert not wants_more(predictions_table({"base": 0, "other": 9}))


def test_one_image_may_validate_several_folds_and_a_variant_may_have_failed():
    table = predictions_table({"base": 1, "other": 1})
    assert wants_more(pd.concat([table.assign(fold=0), table.assign(fold=1)]))
    assert not wants_more(table[table.variant == "base"])


def test_false_positives_of_automatic_seeds_stay_near_alpha():
    rates, seeds = stopped_rejections("seed-dominated", 40, 200, replicates=300).T
    assert rates.max() < 0.06 + 2 * 0.013  # Two standard errors of this short form.
    assert seeds[0] > 12 > seeds[-1]

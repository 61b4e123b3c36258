"""`seeds: auto`: whether to train another seed, from validation data alone.

The rule goes by the spread of the contrasts, and by their size only where that is beyond doubt. Seeds that are lucky
on the validation data are lucky on the test data too, so stopping at a significant difference adds false positives.
"""

import math
from dataclasses import replace

from scipy.special import chdtri

from kneesearch.stats.analysis import Analysis
from kneesearch.stats.inference import Estimate
from kneesearch.stats.predictions import Predictions
from kneesearch.stats.scoring import Scoring

FIRST_SEEDS = 5
"""Fewer seeds say too little of their own spread."""
STEADY_SEEDS = 12
"""Where seeds differ by more than the patients' noise explains, a narrow interval from fewer is too often luck."""
USEFUL_NARROWING = 0.85
"""More seeds are worth their time if the limit would bring an interval below this share of its width."""
CONFIDENCE = 0.9
"""The variance between seeds is taken at this upper bound, as seeds that agree by luck must not end the study."""
BEYOND_DOUBT = 3
"""A difference this many half-widths past the margin, as against shuffled labels, needs no narrower interval."""


def would_narrow(estimate: Estimate, analysis: Analysis, units: int, limit: int) -> bool:
    """For one contrast on the validation data, and a test set of so many patients or sites."""
    if math.isnan(estimate.between_seeds):
        return False
    freedom = estimate.seeds - 1
    cautious = replace(estimate, between_seeds=estimate.between_seeds * freedom / float(chdtri(freedom, CONFIDENCE)))
    if abs(estimate.value) > BEYOND_DOUBT * cautious.half_width(analysis.alpha) + analysis.margin:
        return False
    now, at_limit = (cautious.half_width(analysis.alpha, seeds, units) for seeds in (estimate.seeds, limit))
    unsteady = estimate.seeds < STEADY_SEEDS and estimate.between_seeds > estimate.own_to_a_seed
    return (now > analysis.margin or unsteady) and at_limit < USEFUL_NARROWING * now


def more_seeds_would_help(validation: Predictions, analysis: Analysis, test_patients: int, limit: int) -> bool:
    """Whether more seeds would usefully narrow a primary contrast's interval that is still wider than the margin.

    Args:
        validation: the validation predictions of the seeds so far. Under cross-validation, one image may validate
            several folds; `load_validation` reads such a table.
        test_patients: how many the test set has or, with folds, all folds together.
        limit: the most seeds that may be trained.

    Example:
        >>> while more_seeds_would_help(load_validation(table, True), analysis, 828, limit=20):  # doctest: +SKIP
        ...     table = train_one_more_seed()

    Ask after each seed. The answer is yes until there are five. A small validation set hides how alike the seeds
    are, so it tends to ask for more of them than the test set needed.
    """
    seeds = len({seed for runs in validation.variants.values() for seed in runs.seeds})
    if seeds >= limit or seeds < FIRST_SEEDS:
        return seeds < limit
    # Validation images come from the training sites, so they can only show the noise of patients.
    scoring = Scoring.of(validation, replace(analysis, folds_are_sites=False))
    return any(
        would_narrow(each, analysis, test_patients, limit) for each in scoring.estimates(scoring.primary_values())
    )

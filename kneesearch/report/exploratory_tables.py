"""The tables of the results that are not confirmatory."""

import math

from kneesearch.report.numbers import (
    NOT_TESTED,
    Numeric,
    beside,
    count,
    difference,
    level,
    number,
    p_value,
    pair,
    score_interval,
    span,
    with_interval,
)
from kneesearch.report.table import Table
from kneesearch.report.verdicts import is_tested
from kneesearch.stats.names import PER_CLASS, TITLES
from kneesearch.stats.result_types import Results, Summary

EXPLORATORY = "These results are exploratory."
UNADJUSTED = "These results are exploratory, and are not adjusted for multiple testing."
CLASS_TITLES = {"recall": "recall (sensitivity)", "f1": "F1", "mcc": "MCC", "auc": "AUC"}


def papers_method(results: Results) -> Table:
    rows = []
    for contrast in filter(is_tested, results.contrasts):
        test = contrast.paired_t_test
        sizes = [number(test.mean, "+.3f"), number(test.sd), number(test.effect_size, "+.2f")]
        rows.append([*pair(contrast), *sizes, p_value(test.shapiro_p), p_value(test.p_value), contrast.verdict])
    return Table(
        "Some papers, such as that of the SE-Transformer, use this test. It is shown for comparison only. It ignores "
        "the variation between patients and is not adjusted for multiple testing, so it gives too many false positive "
        "results. A Shapiro-Wilk p below 0.05 suggests that the differences are not normally distributed.",
        ["variant", "reference", "mean difference", "SD", "Cohen's d", "Shapiro-Wilk p", "t-test p", "our verdict"],
        rows,
        title="Paired t-test over seeds",
    )


def all_metrics(results: Results) -> Table:
    return Table(
        f"Scores on the test set. All metrics except {TITLES[results.metric]} are exploratory.",
        ["metric", "variant", "mean", "SD over seeds", level(results)],
        [
            [TITLES[name], variant.name, number(m.mean), number(m.sd), score_interval(m, name)]
            for name in results.variants[0].metrics
            for variant in results.variants
            for m in [variant.metrics[name]]
        ],
        title="All metrics",
    )


def other_contrasts(results: Results) -> Table:
    tested = {(c.variant, c.reference) for c in results.contrasts if is_tested(c)}
    return Table(
        f"Each difference is the variant minus the reference. {UNADJUSTED}",
        ["metric", "variant", "reference", "difference", level(results), "p"],
        [
            [TITLES[c.metric], *pair(c), *difference(c), p_value(c.p_value) if tuple(pair(c)) in tested else NOT_TESTED]
            for c in results.exploratory_contrasts
        ],
        title="The comparisons on other metrics",
    )


def per_class(results: Results) -> Table:
    names = [name for name in PER_CLASS if name != "auc" or results.has_probabilities]
    return Table(
        f"Each class is scored against all others. The numbers are means over seeds. {EXPLORATORY}",
        ["variant", "class", *(CLASS_TITLES.get(name, name) for name in names)],
        [
            [variant.name, label, *(number(metrics[name].mean) for name in names)]
            for variant in results.variants
            for label, metrics in variant.per_class.items()
        ],
        title="Scores for each class",
    )


def confusion(results: Results) -> Table:
    return Table(
        "Each row is a true class, and each column a predicted class. The numbers of images are means over seeds.",
        ["variant", "true class", *results.classes],
        [
            [variant.name, label, *(number(images, ".1f") for images in row)]
            for variant in results.variants
            for label, row in zip(results.classes, variant.confusion, strict=True)
        ],
        title="Confusion matrices",
    )


def if_measured(metrics: dict[str, Summary], name: str) -> Numeric:
    return with_interval(metrics[name], name) if name in metrics else beside(number(None), span(math.nan, math.nan))


def endpoints(results: Results) -> Table:
    names, how = ["sensitivity", "specificity"], "The predicted class decides whether an image counts as positive."
    if results.has_probabilities:
        names.insert(0, "auc")
        how = (
            "Each run uses the threshold with the highest sum of sensitivity and specificity on its validation data. "
            "Without validation data, only the AUC is given."
        )
    return Table(
        f"How well the models detect a class or any more severe one, with the {level(results)}. {how} {EXPLORATORY}",
        ["endpoint", "variant", *(CLASS_TITLES.get(name, name) for name in names)],
        [
            [endpoint, variant.name, *(if_measured(variant.endpoints[endpoint], name) for name in names)]
            for endpoint in results.variants[0].endpoints
            for variant in results.variants
        ],
        title="Clinical endpoints",
    )


def subgroups(results: Results) -> Table:
    return Table(
        f"Scores on the test set, with their {level(results)}. {EXPLORATORY}",
        ["subgroup", "images", "patients", "variant", TITLES[results.metric]],
        [
            [f"{g.column}: {g.value}", count(g.images), count(g.patients), name, with_interval(m, results.metric)]
            for g in results.subgroups
            for name, m in g.variants.items()
        ],
        title="Scores in subgroups",
    )


def subgroup_contrasts(results: Results) -> Table:
    return Table(
        f"Each difference in {TITLES[results.metric]} is the variant minus the reference. {UNADJUSTED}",
        ["subgroup", "variant", "reference", "difference", level(results)],
        [[f"{g.column}: {g.value}", *pair(c), *difference(c)] for g in results.subgroups for c in g.contrasts],
        title="The comparisons in subgroups",
    )

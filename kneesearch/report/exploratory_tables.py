"""The tables of the results that are not confirmatory."""

from kneesearch.report.numbers import difference, level, number, p_value, pair, score_interval, with_interval
from kneesearch.report.table import Table
from kneesearch.stats.names import PER_CLASS, TITLES
from kneesearch.stats.result_types import Results


def papers_method(results: Results) -> Table:
    rows = []
    for contrast in results.contrasts:
        test = contrast.paired_t_test
        sizes = [number(test.mean, "+.3f"), number(test.sd), number(test.effect_size, "+.2f")]
        rows.append([*pair(contrast), *sizes, p_value(test.shapiro_p), p_value(test.p_value), contrast.verdict])
    return Table(
        "The SE-Transformer paper's method, for comparison: a paired t-test over seeds, not adjusted. It ignores "
        "which patients are in the test set, and so finds too much. A Shapiro-Wilk p below 0.05 speaks against "
        "normal differences.",
        ["variant", "reference", "mean", "SD", "Cohen's d", "Shapiro-Wilk p", "t-test p", "our verdict"],
        rows,
    )


def all_metrics(results: Results) -> Table:
    return Table(
        f"Every metric on the test set. All but {TITLES[results.metric]} are exploratory.",
        ["metric", "variant", "mean", "SD over seeds", level(results)],
        [
            [TITLES[name], variant.name, number(m.mean), number(m.sd), score_interval(m, name)]
            for name in results.variants[0].metrics
            for variant in results.variants
            for m in [variant.metrics[name]]
        ],
    )


def other_contrasts(results: Results) -> Table:
    return Table(
        "The same contrasts on the other metrics. Exploratory, and not adjusted.",
        ["metric", "variant", "reference", "difference", level(results), "p"],
        [[TITLES[c.metric], *pair(c), *difference(c), p_value(c.p_value)] for c in results.exploratory_contrasts],
    )


def per_class(results: Results) -> Table:
    return Table(
        "Each class against the rest: means over seeds. Exploratory.",
        ["variant", "class", *(name.upper() if len(name) <= 3 else name for name in PER_CLASS)],
        [
            [variant.name, label, *(number(metrics[name].mean) for name in PER_CLASS)]
            for variant in results.variants
            for label, metrics in variant.per_class.items()
        ],
    )


def endpoints(results: Results) -> Table:
    names = ("auc", "sensitivity", "specificity")
    return Table(
        f"Clinical endpoints, with {level(results)}. Each run's threshold maximises sensitivity plus specificity on "
        "its validation data; without such data there is none. Exploratory.",
        ["endpoint", "variant", "AUC", *names[1:]],
        [
            [
                endpoint,
                variant.name,
                *(with_interval(m[name], name) if name in m else "n/a" for name in names),
            ]
            for endpoint in results.variants[0].endpoints
            for variant in results.variants
            for m in [variant.endpoints[endpoint]]
        ],
    )


def subgroups(results: Results) -> Table:
    return Table(
        f"By subgroup, with {level(results)}. Exploratory.",
        ["subgroup", "images", "patients", "variant", TITLES[results.metric]],
        [
            [
                f"{group.column}: {group.value}",
                str(group.images),
                str(group.patients),
                name,
                with_interval(m, results.metric),
            ]
            for group in results.subgroups
            for name, m in group.variants.items()
        ],
    )


def subgroup_contrasts(results: Results) -> Table:
    return Table(
        "The contrasts within each subgroup. Exploratory, and not adjusted.",
        ["subgroup", "variant", "reference", "difference", level(results)],
        [[f"{g.column}: {g.value}", *pair(c), *difference(c)] for g in results.subgroups for c in g.contrasts],
    )

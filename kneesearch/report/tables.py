"""The report's tables, made once and then written in each format."""

from kneesearch.report.audit_summary import audit_table
from kneesearch.report.exploratory_tables import (
    all_metrics,
    endpoints,
    other_contrasts,
    papers_method,
    per_class,
    subgroup_contrasts,
    subgroups,
)
from kneesearch.report.kinds import ComparisonReport, Report, SweepReport, TuningReport
from kneesearch.report.numbers import difference, level, number, p_value, pair, with_interval
from kneesearch.report.sweep_tables import costs, splits, training_shares, tuning
from kneesearch.report.table import Table
from kneesearch.stats.names import TITLES
from kneesearch.stats.result_types import ContrastResult, Results

HEADLINE_METRICS = ("accuracy", "macro_f1", "qwk", "auc")


def supported(contrast: ContrastResult) -> bool:
    return contrast.verdict in ("helps", "hurts", "non-inferior", "inferior") and not contrast.exploratory


def contrasts(results: Results) -> Table:
    rows = results.contrasts
    caption = (
        f"Differences in {TITLES[results.metric]} on the test set, variant minus reference. The intervals allow for "
        f"seeds and {'sites' if results.folds_are_sites else 'patients'} and are not adjusted; the verdicts use "
        "Holm's adjusted p."
    )
    if results.hypothesis == "non_inferiority":
        caption += (
            f" Each p is one-sided, for non-inferiority with a margin of {results.margin:g}, and must be below "
            f"{results.alpha / 2:g}."
        )
    if results.exploratory:
        caption += " All verdicts are exploratory."
    return Table(
        caption,
        ["variant", "reference", "difference", level(results), "p", "Holm p", "verdict"],
        [[*pair(c), *difference(c), p_value(c.p_value), p_value(c.p_adjusted), c.verdict] for c in rows],
        {(row, 2) for row, contrast in enumerate(rows) if supported(contrast)},
    )


def ablation(results: Results) -> Table:
    primary, components = results.metric, []
    marks: dict[str, list[str]] = {variant.name: [] for variant in results.variants}
    if isinstance(results, SweepReport):
        components, words = results.components, {True: "on", False: "off", None: ""}
        marks = {v.name: [words[v.components.get(name)] for name in components] for v in results.variants}
    others = [name for name in HEADLINE_METRICS if name != primary and name in results.variants[0].metrics]
    return Table(
        f"Test scores: the mean over seeds, and for {TITLES[primary]} its {level(results)} over seeds and "
        f"{'sites' if results.folds_are_sites else 'patients'}.",
        ["variant", *components, "seeds", TITLES[primary], *(TITLES[name] for name in others)],
        [
            [
                variant.name,
                *marks[variant.name],
                str(len(variant.seeds)),
                with_interval(variant.metrics[primary], primary),
                *(number(variant.metrics[name].mean) for name in others),
            ]
            for variant in results.variants
        ],
    )


def power(results: Results) -> Table:
    return Table(
        f"The smallest gap that this study would detect four times in five. {results.advice}".strip(),
        ["variant", "reference", "detectable gap"],
        [[*pair(contrast), number(contrast.detectable_gap)] for contrast in results.contrasts],
    )


def make_tables(report: Report) -> dict[str, Table]:
    """The tables that have rows, by file name."""
    tables: dict[str, Table] = {}
    if not isinstance(report, TuningReport):
        makers = (contrasts, ablation, power, papers_method, all_metrics, other_contrasts, per_class, endpoints)
        tables |= {make.__name__: make(report) for make in (*makers, subgroups, subgroup_contrasts)}
    if isinstance(report, SweepReport):
        tables |= {"training_shares": training_shares(report), "costs": costs(report)}
    if isinstance(report, SweepReport | TuningReport):
        tables |= {"tuning": tuning(report), "splits": splits(report)}
    if not isinstance(report, ComparisonReport):
        tables["audit"] = audit_table(report.audit)
    return {name: table for name, table in tables.items() if table.rows}

"""The report's tables, made once and then written in each format."""

import math
from dataclasses import replace
from string import ascii_uppercase

from kneesearch.report import exploratory_tables as exploratory
from kneesearch.report import sweep_tables
from kneesearch.report.audit_summary import audit_table
from kneesearch.report.changes import KINDS, in_place_of, named_contrasts
from kneesearch.report.control_sentences import controls_table
from kneesearch.report.kinds import ComparisonReport, Report, SweepReport, TestedReport, TuningReport
from kneesearch.report.limits import about_intervals
from kneesearch.report.numbers import NOT_TESTED, count, difference, level, number, p_value, pair, with_interval
from kneesearch.report.table import Table
from kneesearch.report.verdicts import EXPLANATIONS, is_tested
from kneesearch.stats.names import TITLES
from kneesearch.stats.result_types import ContrastResult, Results, Summary
from kneesearch.words import capitalised, sentences

HEADLINE_METRICS = ("accuracy", "macro_f1", "qwk", "auc")
CONTRAST_TABLES = {"main_effects": "main effect", "interactions": "interaction", "contrasts": "pair"}
"""The kind of contrast in each file."""
MOST_COMPONENT_COLUMNS = 8
LONGEST_COMPONENT_HEADERS = 30
"""In characters, of all together. Longer names become letters, so that the scores fit on the page."""
NO_SCORE = Summary(mean=math.nan, sd=math.nan, ci_low=math.nan, ci_high=math.nan, by_seed=[])


def supported(contrast: ContrastResult) -> bool:
    return contrast.verdict in ("helps", "hurts", "non-inferior", "inferior") and not contrast.exploratory


def contrasts(report: TestedReport, kind: str = "pair") -> Table:
    named = [(change, contrast) for change, contrast in named_contrasts(report) if contrast.kind == kind]
    with_change = any(change != in_place_of(contrast) for change, contrast in named)
    labels = (["change"] if with_change else []) + (["variant", "reference"] if kind == "pair" else [])
    if report.hypothesis == "non_inferiority":
        tests = ["p for non-inferiority"]
        explained = f"They are one-sided, for a margin of {report.margin:g}, and must be below {report.alpha / 2:g}."
    else:
        tests = ["p for difference", "p for equivalence"]
        explained = f"Equivalence means that the difference is smaller than the margin of {report.margin:g}."
    rows = []
    for change, contrast in named:
        names = {"change": capitalised(change), "variant": contrast.variant, "reference": contrast.reference}
        p_values = [
            p_value(p) if is_tested(contrast) else NOT_TESTED for p in (contrast.p_adjusted, contrast.p_equivalence)
        ]
        rows.append(
            [*(names[label] for label in labels), *difference(contrast), *p_values[: len(tests)], contrast.verdict]
        )
    bold = {(row, len(labels)) for row, (_, contrast) in enumerate(named) if supported(contrast)}
    adjusted = "The p-values, but not the intervals, are adjusted for multiple testing by Holm's method."
    caption = sentences(
        EXPLANATIONS[kind] or "Each difference is the variant minus the reference.",
        f"Differences are in {TITLES[report.metric]} on the test set.",
        about_intervals(report, "The intervals allow for"),
        sentences(adjusted, explained) if any(is_tested(contrast) for _, contrast in named) else "",
        "Bold marks a confirmed result." if bold else "",
        "All verdicts are exploratory." if report.exploratory else "",
    )
    return Table(caption, [*labels, "difference", level(report), *tests, "verdict"], rows, bold, KINDS[kind])


def component_columns(report: TestedReport) -> dict[str, dict[str, str]]:
    """For each column, its cell for each variant that has one."""
    if not isinstance(report, SweepReport):
        return {}
    if len(report.components) > MOST_COMPONENT_COLUMNS:
        off = {v.name: [name for name, on in v.components.items() if not on] for v in report.described if v.components}
        return {"components that are off": {name: ", ".join(own) or "none" for name, own in off.items()}}
    return {
        name: {v.name: "on" if v.components[name] else "off" for v in report.described if name in v.components}
        for name in report.components
    }


def ablation(report: TestedReport) -> Table:
    primary, columns = report.metric, component_columns(report)
    others = [name for name in HEADLINE_METRICS if name != primary and name in report.variants[0].metrics]
    scores = [(variant.name, len(variant.seeds), variant.metrics) for variant in report.variants]
    if isinstance(report, SweepReport):
        scores += [(variant.name, 0, dict.fromkeys(TITLES, NO_SCORE)) for variant in report.without_runs]
        scores += [(shortcut.name, len(shortcut.seeds), shortcut.metrics) for shortcut in report.controls.shortcuts]
    headers, key, abbreviations = list(columns), "", {}
    if len(headers) > 1 and len("".join(headers)) > LONGEST_COMPONENT_HEADERS:
        abbreviations, headers = dict(enumerate(columns, 1)), list(ascii_uppercase[: len(columns)])
        key = f"Components: {'; '.join(map(' = '.join, zip(headers, columns, strict=True)))}."
    return Table(
        sentences(
            "Scores on the test set are means over seeds.",
            about_intervals(report, f"The {level(report)} in brackets allows for"),
            key,
        ),
        ["variant", *headers, "seeds", TITLES[primary], *(TITLES[name] for name in others)],
        [
            [
                name,
                *(cells.get(name, "") for cells in columns.values()),
                count(seeds),
                with_interval(metrics[primary], primary),
                *(number(metrics[other].mean) for other in others),
            ]
            for name, seeds, metrics in scores
        ],
        title="Scores of all variants",
        abbreviations=abbreviations,
    )


def power(results: Results) -> Table:
    return Table(
        f"The smallest true difference in {TITLES[results.metric]} that this study would detect with a power of 80%.",
        ["variant", "reference", "detectable difference"],
        [[*pair(contrast), number(contrast.detectable_gap)] for contrast in results.contrasts if is_tested(contrast)],
        title="Statistical power",
    )


def make_tables(report: Report) -> dict[str, Table]:
    """The tables that have rows, by file name."""
    tables: dict[str, Table] = {}
    if not isinstance(report, TuningReport):
        tables = {name: contrasts(report, kind) for name, kind in CONTRAST_TABLES.items()}
        tables |= {
            "ablation": ablation(report),
            "power": power(report),
            "papers_method": exploratory.papers_method(report),
            "all_metrics": exploratory.all_metrics(report),
            "other_contrasts": exploratory.other_contrasts(report),
            "per_class": exploratory.per_class(report),
            "confusion": exploratory.confusion(report),
            "endpoints": exploratory.endpoints(report),
            "subgroups": exploratory.subgroups(report),
            "subgroup_contrasts": exploratory.subgroup_contrasts(report),
        }
    if isinstance(report, SweepReport):
        tables |= {"training_shares": sweep_tables.training_shares(report), "costs": sweep_tables.costs(report)}
    if isinstance(report, SweepReport | TuningReport):
        tables |= {
            "tuned_settings": sweep_tables.tuned_settings(report),
            "recommended_settings": sweep_tables.recommended_settings(report),
            "tuning": sweep_tables.tuning(report),
            "splits": sweep_tables.splits(report),
            "missing_runs": sweep_tables.missing_runs(report),
        }
    if not isinstance(report, ComparisonReport | TuningReport):
        tables["controls"] = controls_table(report)
    if not isinstance(report, ComparisonReport):
        tables["audit"] = replace(audit_table(report.audit), title="Checks of the data")
    return {name: table for name, table in tables.items() if table.rows}

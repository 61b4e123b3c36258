"""The tables of docs/results.md, in Markdown.

python benchmarks/result_tables.py REPORT.json
"""

import sys
from pathlib import Path

from kneesearch.report.kinds import load_report
from kneesearch.report.numbers import difference, number, p_value, pair, with_interval
from kneesearch.stats.names import TITLES


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def main_scores(results, title):
    """The shortcuts follow the variants."""
    rows = [
        [
            variant.name,
            with_interval(variant.metrics[results.metric], results.metric),
            *(number(variant.metrics[name].mean) for name in ("accuracy", "macro_f1")),
        ]
        for variant in [*results.variants, *results.controls.shortcuts]
    ]
    return markdown([title, f"{TITLES[results.metric]} (95% CI)", "accuracy", "macro F1"], rows)


def scores(results):
    rows = [
        [
            variant.name,
            f"{variant.costs['parameters']:,.0f}",
            f"{variant.chosen[0]['train.lr']:.1e}",
            number(variant.validation["qwk"]),
            with_interval(variant.metrics["qwk"], "qwk"),
            *(number(variant.metrics[name].mean) for name in ("accuracy", "macro_f1")),
        ]
        for variant in results.variants
    ]
    header = ["variant", "parameters", "tuned rate", "validation kappa", "test kappa (95% CI)", "accuracy", "macro F1"]
    return markdown(header, rows)


def contrasts(results):
    rows = [
        [
            *pair(contrast),
            *difference(contrast),
            p_value(contrast.p_adjusted),
            contrast.verdict,
            p_value(p) + (", significant" if p < results.alpha else ""),
            number(contrast.detectable_gap),
        ]
        for contrast in results.contrasts
        for p in [contrast.paired_t_test.p_value]
    ]
    header = [
        "variant",
        "against",
        "difference",
        "95% CI",
        "Holm p",
        "our verdict",
        "paired t-test p",
        "detectable gap",
    ]
    return markdown(header, rows)


if __name__ == "__main__":
    report = load_report(Path(sys.argv[1]))
    table = scores(report) if getattr(report, "tuning", None) else main_scores(report, "variant")
    print(table, contrasts(report), sep="\n", end="")

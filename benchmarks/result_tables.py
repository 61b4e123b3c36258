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


def contrasts(results):
    """The score is that of each contrast's first variant."""
    scores = {variant.name: number(variant.metrics[results.metric].mean) for variant in results.variants}
    rows = [
        [
            name,
            scores[name],
            against,
            *difference(contrast),
            contrast.verdict,
            number(contrast.detectable_gap),
            p_value(contrast.paired_t_test.p_value),
        ]
        for contrast in results.contrasts
        for name, against in [pair(contrast)]
    ]
    header = ["variant", TITLES[results.metric], "against", "difference", "95% CI", "verdict", "detectable gap"]
    return markdown([*header, "paired t-test p"], rows)


if __name__ == "__main__":
    report = load_report(Path(sys.argv[1]))
    print(main_scores(report, "variant"), contrasts(report), sep="\n", end="")

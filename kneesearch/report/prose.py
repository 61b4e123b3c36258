"""The report's verdicts and warnings, as sentences."""

import numpy as np

from kneesearch.errors import some
from kneesearch.report.audit_summary import audit_warnings
from kneesearch.report.control_sentences import control_sentences
from kneesearch.report.kinds import ComparisonReport, Report, SweepReport, TestedReport, TuningReport
from kneesearch.report.numbers import absent, interval, level, number, p_value
from kneesearch.stats.names import MIN_SEEDS, TITLES
from kneesearch.stats.result_types import ContrastResult, Results, VariantResult

RARELY = 0.1
"""A class is almost never predicted if it is called less than this share of the times that it occurs."""
LEAST_IMAGES_OF_A_CLASS = 5


def claim(contrast: ContrastResult, results: Results) -> str:
    variant, reference, margin = contrast.variant, contrast.reference, f"the margin of {results.margin:g}"
    better, worse = "is better than", "is worse than"
    if contrast.kind == "interaction":
        better, worse = "does more good than", "does less good than"
    question = f"differs from {reference}"
    if results.hypothesis == "non_inferiority":
        question = f"{worse} {reference} by more than {margin}"
    return {
        "helps": f"{variant} {better} {reference}",
        "hurts": f"{variant} {worse} {reference}",
        "negligible": f"{variant} differs from {reference}, but by less than {margin}",
        "equivalent": f"{variant} and {reference} are the same to within {results.margin:g}",
        "non-inferior": f"If {variant} {worse} {reference} at all, it is by less than {margin}",
        "inferior": f"{variant} {question}",
        "inconclusive": f"This study cannot tell whether {variant} {question}",
        "descriptive": f"{variant} against {reference} is described, not tested, as {contrast.note}",
    }[contrast.verdict]


def verdict_sentence(contrast: ContrastResult, report: TestedReport) -> str:
    sentence = claim(contrast, report)
    if contrast.kind != "pair":
        sentence += ", averaged over the other components"
    if not absent(contrast.difference):
        sentence += f": {TITLES[contrast.metric]} {number(contrast.difference, '+.3f')}"
    if contrast.verdict == "descriptive":
        return sentence + "."
    test = "one-sided Holm p for non-inferiority" if report.hypothesis == "non_inferiority" else "Holm p"
    sentence += f" ({level(report)} {interval(contrast, '+.3f')}; {test} {p_value(contrast.p_adjusted)})."
    if contrast.verdict == "inconclusive" and report.hypothesis == "difference":
        sentence += f" It could be expected to find a gap of {number(contrast.detectable_gap)} or more."
    if isinstance(report, SweepReport) and report.tuned_once:
        sentence += " This verdict is about the settings that were chosen; another search might change it."
    return sentence


def at_chance(variant: VariantResult) -> bool:
    """MCC is 0 for any constant or random answer. Below three seeds, its interval is too wide to go by."""
    mcc = variant.metrics["mcc"]
    tested = len(variant.seeds) >= MIN_SEEDS and not absent(mcc.ci_low)
    return (mcc.ci_low if tested else mcc.mean) <= 0


def score_warnings(results: Results) -> list[str]:
    found = []
    if unlearnt := [variant.name for variant in results.variants if at_chance(variant)]:
        found.append(
            f"Not shown to beat always answering one class: {some(unlearnt, 8)}. A contrast between models that "
            "have learnt nothing says nothing of their components."
        )
    called = {variant.name: np.sum(variant.confusion, 0) for variant in results.variants}
    for index, (label, images) in enumerate(zip(results.classes, results.test_class_counts, strict=True)):
        rarely = [name for name, counts in called.items() if counts[index] < RARELY * images]
        if rarely and images >= LEAST_IMAGES_OF_A_CLASS:
            found.append(
                f"The class '{label}' has {images:,} test images, but is almost never predicted by {some(rarely, 8)}. "
                "Nearly all of these knees are given another class."
            )
    return found


def edge_warnings(report: SweepReport | TuningReport) -> list[str]:
    found = []
    for key in sorted({key for variant in report.variants for key in variant.at_edge}):
        names = [variant.name for variant in report.variants if key in variant.at_edge]
        warning = (
            f"The recommended {key} of {some(names, 8)} lies at the edge of its range, so a better value may lie "
            "outside it."
        )
        if isinstance(report, SweepReport):
            warning += " You can widen the range, but new verdicts on these test images would be exploratory."
        found.append(warning)
    return found


def warnings(report: Report) -> list[str]:
    found = [] if isinstance(report, ComparisonReport) else audit_warnings(report.audit)
    if not isinstance(report, TuningReport):
        found += score_warnings(report)
    if isinstance(report, SweepReport | TuningReport):
        found += edge_warnings(report)
    if isinstance(report, SweepReport):
        found += control_sentences(report)
    if report.exploratory:
        found.append(f"All verdicts are exploratory, because {' and '.join(report.exploratory)}.")
    return found + report.notes

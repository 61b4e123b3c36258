"""The report's warnings. Each kind of problem gives one, however many variants have it."""

from collections import defaultdict

import numpy as np

from kneesearch.errors import some
from kneesearch.report.control_sentences import data_warnings, without_control
from kneesearch.report.kinds import ComparisonReport, EvaluationReport, Report, SweepReport, TuningReport
from kneesearch.report.numbers import absent
from kneesearch.stats.names import MIN_SEEDS
from kneesearch.stats.result_types import Results, VariantResult
from kneesearch.stats.unlike_sets import is_unlike_set
from kneesearch.words import counted, listed

RARELY = 0.1
"""A class is almost never predicted if it is called less than this share of the times that it occurs."""
LEAST_IMAGES_OF_A_CLASS = 5


def named(names: list[str], variants: int) -> str:
    return "all variants" if len(names) == variants > 1 else some(names)


def at_chance(variant: VariantResult) -> bool:
    """MCC is 0 for any constant or random answer. Below three seeds, its interval is too wide to go by."""
    mcc = variant.metrics["mcc"]
    tested = len(variant.seeds) >= MIN_SEEDS and not absent(mcc.ci_low)
    return (mcc.ci_low if tested else mcc.mean) <= 0


def chance_warning(results: Results) -> str:
    if not (unlearnt := [variant.name for variant in results.variants if at_chance(variant)]):
        return ""
    constant = "clearly better than a model that always predicts one class"
    finding = f"These variants are not {constant}: {some(unlearnt)}."
    if len(unlearnt) == len(results.variants) > 1:
        finding = f"None of the variants is {constant}."
    if isinstance(results, EvaluationReport):
        return f"{finding} They may be of no use for images like these."
    return f"{finding} They may have learnt nothing. If so, comparing them tells you nothing about their components."


def rare_class_warning(results: Results) -> str:
    called = {variant.name: np.sum(variant.confusion, 0) for variant in results.variants}
    texts = []
    for index, (label, images) in enumerate(zip(results.classes, results.test_class_counts, strict=True)):
        rarely = [name for name, counts in called.items() if counts[index] < RARELY * images]
        if rarely and images >= LEAST_IMAGES_OF_A_CLASS:
            texts.append(f"class '{label}' ({counted(images, 'test image')}) for {named(rarely, len(called))}")
    if not texts:
        return ""
    return (
        f"Some classes are almost never predicted, so nearly all of their images are classified wrongly: "
        f"{'; '.join(texts)}."
    )


def unpaired_warning(results: Results) -> str:
    if not (incomplete := [contrast for contrast in results.contrasts if contrast.unpaired_seeds and contrast.seeds]):
        return ""
    unpaired = {seed for contrast in incomplete for seed in contrast.unpaired_seeds}
    seeds = sorted(unpaired, key=lambda seed: (len(seed), seed))
    return (
        f"A comparison uses a seed only if all of its variants have a run with that seed. For this reason, "
        f"{counted(len(incomplete), 'comparison')} had to leave out {'seeds' if len(seeds) > 1 else 'seed'} "
        f"{some(seeds)}."
    )


def edge_warning(report: SweepReport | TuningReport) -> str:
    at_edge = defaultdict(list)
    for variant in report.variants:
        for key in variant.at_edge:
            at_edge[key].append(variant.name)
    if not at_edge:
        return ""
    settings = "; ".join(f"{key} for {named(names, len(report.variants))}" for key, names in sorted(at_edge.items()))
    warning = (
        f"Tuning chose a value near the end of its search range, so a better value may lie outside it: {settings}."
    )
    if isinstance(report, SweepReport):
        warning += " You can widen the range, but new verdicts on the same test images would be exploratory."
    return warning


def unlike_warning(report: EvaluationReport) -> str:
    counts = report.unlike_training
    if not (unlike := {name: count for name, count in counts.items() if is_unlike_set(count, report.test_images)}):
        return ""
    fewest, most = min(unlike.values()), max(unlike.values())
    return (
        f"As a set, these images are unlike the training images of {named(list(unlike), len(report.variants))}. "
        f"This was found for {fewest:,}{f' to {most:,}' if most > fewest else ''} of {report.test_images:,} images, "
        "where about one in a hundred is usual. The scores here show how much it matters."
    )


def warnings(report: Report) -> list[str]:
    texts = [] if isinstance(report, ComparisonReport) else data_warnings(report)
    if isinstance(report, EvaluationReport):
        texts.append(unlike_warning(report))
    if report.exploratory:
        texts.append(
            f"All verdicts are exploratory, because {listed(report.exploratory)}. An exploratory verdict can suggest "
            "an effect, but cannot confirm it."
        )
    if not isinstance(report, TuningReport):
        texts += [chance_warning(studied := without_control(report)), rare_class_warning(studied)]
    if isinstance(report, ComparisonReport | EvaluationReport):  # A sweep has a note on its missing runs.
        texts.append(unpaired_warning(report))
    else:
        texts.append(edge_warning(report))
    return list(dict.fromkeys(filter(None, texts + report.notes)))

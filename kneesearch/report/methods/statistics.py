"""The methods: the tests, and what was only explored."""

from kneesearch.report.kinds import SweepReport, TestedReport
from kneesearch.report.limits import has_intervals
from kneesearch.report.verdicts import is_tested
from kneesearch.stats.inference import OVERLAP_BY_SKILL
from kneesearch.stats.names import MIN_SEEDS, TITLES
from kneesearch.stats.result_types import Results
from kneesearch.words import counted, listed, sentences

MOST_LISTED = 12
PRIMARY_TITLES = {"qwk": "quadratic weighted kappa (Cohen, 1968)", "mcc": "the Matthews correlation coefficient (MCC)"}


def tested_on(results: Results) -> str:
    images = counted(results.test_images, "test image")
    if results.patient_source == "unknown":
        return f"{images}, each of which was counted as one patient because the patients were unknown"
    known = " as inferred from the image names" if results.patient_source == "image names" else ""
    return f"{images} of {counted(results.test_patients, 'patient')}{known}"


def family(results: Results) -> str:
    pairs = [f"{each.variant} against {each.reference}" for each in results.contrasts if each.kind == "pair"]
    parts = pairs if len(pairs) <= MOST_LISTED else [f"{len(pairs)} pairs of variants"]
    for kind in ("interaction", "main effect"):
        if amount := sum(contrast.kind == kind for contrast in results.contrasts):
            parts = [counted(amount, "two-way interaction" if kind == "interaction" else kind), *parts]
    return f"We made {counted(len(results.contrasts), 'comparison')}: {listed(parts)}." if parts else ""


def intervals(results: Results) -> str:
    unit = "site" if results.folds_are_sites else "patient"
    jackknife, one_seed = f"a leave-one-{unit}-out jackknife", [each.patients_only for each in results.variants]
    level = f"{100 * (1 - results.alpha):g}% confidence intervals (CI)"
    if all(one_seed):
        return (
            f"Each variant had one seed, so the {level} come from {jackknife} and do not cover variation in training."
        )
    if not has_intervals(results):
        return "Each variant had one seed, so no confidence intervals were calculated."
    few = results.method > 1 and any(len(variant.seeds) in (2, 3, 4) for variant in results.variants)
    return sentences(
        f"Scores are means over seeds. We calculated {level} and p-values by multi-reader multi-case analysis "
        f"(Obuchowski and Rockette, 1995; Hillis, 2007), with seeds as readers and {jackknife}.",
        f"This allows for variation both between seeds and between {unit}s.",
        f"We modified the method in two ways: the variance between seeds was not allowed to fall below the part "
        f"that the sampling of {unit}s explains, and the degrees of freedom had a Satterthwaite term for the {unit}s.",
        "With fewer than five seeds, the degrees of freedom were lowered further." if few else "",
        "For a variant with one seed, the interval comes from the jackknife alone." if any(one_seed) else "",
    )


def pooling(results: Results) -> str:
    if results.folds == 1:
        return ""
    pooled = f"The predictions of the {results.folds} folds were pooled for each seed."
    if results.method == 1:
        return f"{pooled} No correction was made for the training data that the folds share."
    factor = f"1 + {results.folds}/{results.folds - 1}"
    if not results.folds_are_sites:
        near_chance, good = OVERLAP_BY_SKILL.values()
        factor = f"a factor from {good:g} for models well above chance to {near_chance:g} for models near chance"
    return (
        f"{pooled} Because the folds share training data, the sampling variance was multiplied by {factor} (based on "
        "Nadeau and Bengio, 2003)."
    )


def hypothesis(results: Results) -> str:
    untested = sum(not is_tested(contrast) for contrast in results.contrasts)
    only_described = ""
    if untested:
        only_described = (
            f"We only describe {counted(untested, 'comparison')}, because a test needs at least {MIN_SEEDS} seeds and "
            "enough patients whose predictions differ."
        )
    if untested == len(results.contrasts):
        return only_described
    test = (
        f"Differences were tested at a two-sided alpha of {results.alpha:g}. Equivalence within a margin of "
        f"{results.margin:g} was assessed by two one-sided tests (Schuirmann, 1987)."
    )
    if results.hypothesis == "non_inferiority":
        test = (
            f"We tested non-inferiority with a margin of {results.margin:g} at a one-sided alpha of "
            f"{results.alpha / 2:g}."
        )
    holm = "The p-values, but not the intervals, were adjusted for these comparisons by Holm's method (Holm, 1979)."
    return sentences(test, holm if len(results.contrasts) > 1 else "", only_described)


def tests(results: Results) -> str:
    return sentences(
        f"The primary metric was {PRIMARY_TITLES.get(results.metric, TITLES[results.metric])}, measured on "
        f"{tested_on(results)}.",
        family(results),
        intervals(results),
        pooling(results),
        hypothesis(results),
        f"All of these results are exploratory, because {listed(results.exploratory)}." if results.exploratory else "",
    )


def exploration(report: TestedReport) -> str:
    endpoints = report.variants[0].endpoints
    grades = [name.removeprefix(">= ") for name in endpoints]
    detected = [f"class {name}" + ("" if name == report.classes[-1] else " or worse") for name in grades]
    thresholds = report.has_probabilities and any("sensitivity" in metrics for metrics in endpoints.values())
    columns = list(dict.fromkeys(group.column for group in report.subgroups))
    pictured = isinstance(report, SweepReport) and report.spec["report"]["pictures"] and report.folds == 1
    return sentences(
        "All other metrics and analyses were exploratory, and were not adjusted for multiple testing.",
        f"We evaluated {counted(len(endpoints), 'binary endpoint')}: {listed(detected)}." if endpoints else "",
        "Each model's threshold for an endpoint maximised Youden's index (Youden, 1950) on its validation data."
        if thresholds
        else "",
        f"Results were also calculated in subgroups by {listed(columns)}." if columns else "",
        "Where the model allowed it, example predictions were illustrated with Grad-CAM (Selvaraju et al., 2017)."
        if pictured
        else "",
    )

"""What a report's verdicts do not show."""

from kneesearch.report.kinds import EvaluationReport, SweepReport, TestedReport
from kneesearch.report.numbers import trial_counts
from kneesearch.stats.result_types import Results
from kneesearch.tracking.description import Tuning

CHOSEN_ONCE = (
    "The settings were tuned once and then used for all seeds. The verdicts are therefore about the settings that "
    "were chosen, and another search might give other verdicts."
)
OTHER_SCORES = (
    "This report cannot know whether these test images were also scored in another folder or by another tool."
)


def has_intervals(results: Results) -> bool:
    return any(len(variant.seeds) > 1 or variant.patients_only for variant in results.variants)


def about_intervals(results: Results, opening: str) -> str:
    """A sentence on what the intervals allow for, which begins with `opening`, or on why there are none."""
    if not has_intervals(results):
        return "There are no confidence intervals, because each variant has only one seed."
    return f"{opening} {sources_of_chance(results)}."


def sources_of_chance(results: Results) -> str:
    units = "sites" if results.folds_are_sites else "images" if results.patient_source == "unknown" else "patients"
    one_seed = [variant.patients_only for variant in results.variants]
    if all(one_seed):
        return f"variation between {units} only, as there is one seed"
    both = f"variation between seeds and between {units}"
    return f"{both} (with one seed, between {units} only)" if any(one_seed) else both


def coverage(results: Results) -> str:
    allowed = about_intervals(results, "The confidence intervals allow for")
    if results.folds_are_sites:
        return (
            f"{allowed} There are only {results.folds} sites, so the results may not hold for sites, devices or "
            "graders that are unlike these."
        )
    if results.folds > 1 and results.method > 1 and has_intervals(results):
        return (
            f"{allowed} They are widened because the folds share training data. The results may not hold for other "
            "sites, devices or graders."
        )
    return f"{allowed} The results may differ with another training set, or with other sites, devices or graders."


def tuning_limits(tuning: Tuning | None) -> list[str]:
    if tuning is None:
        return ["No setting was tuned. With other settings, such as another learning rate, the results may differ."]
    texts = []
    if len(tuning.trials) > 1:
        texts.append(
            f"The variants had different numbers of tuning trials ({trial_counts(tuning)}). This may favour those "
            "that had more."
        )
    if tuning.shared:
        texts.append("The other variants use the settings that were tuned for the full model. This may favour it.")
    if not tuning.per_seed:
        return [*texts, CHOSEN_ONCE]
    return [
        *texts,
        "Each seed had its own search, so the confidence intervals include the effect of chance in tuning. A larger "
        "search might give other results. The recommended settings were not tested separately.",
    ]


def sweep_limits(report: SweepReport) -> list[str]:
    texts, ablation = tuning_limits(report.tuning), report.spec["ablation"]
    if (ablation["design"] or ["ladder"]) == ["ladder"] and len(report.components) > 1 and not ablation["variants"]:
        texts.append(
            "The components were added in one fixed order. In another order, a component might have a different "
            "effect. A factorial design tests all combinations."
        )
    if not report.audit["searched_warped_copies"]:
        texts.append("The data was not searched for rotated or cropped copies of an image.")
    if report.look > 1:
        texts.append("Some of these test images were already scored for an earlier version of this study.")
    elif report.looks > 1:
        texts.append("Some of these test images were scored again later, for another version of this study.")
    return [*texts, OTHER_SCORES]


def limits(report: TestedReport) -> list[str]:
    texts, verdicts = [coverage(report)], {contrast.verdict for contrast in report.contrasts}
    if "inconclusive" in verdicts:
        texts.append(
            'The verdict "inconclusive" means that the study was too small to give an answer. It does not show that '
            "a change has no effect."
        )
    if report.method == 1 and any(contrast.seeds in (3, 4) for contrast in report.contrasts):
        texts.append(
            "This study uses the statistical test of kneesearch 0.1.0. With three or four seeds, that test gave up to "
            "7% false positive results in simulations, where 5% were intended."
        )
    if isinstance(report, SweepReport):
        return texts + sweep_limits(report)
    if isinstance(report, EvaluationReport):
        return [*texts, "The verdicts are about these trained models, with the settings that they have.", OTHER_SCORES]
    return [
        *texts,
        "This report was made from files of predictions. It cannot check how the data was split, how the models were "
        "tuned, or whether the test images were used before.",
    ]

"""What a report's verdicts do not show."""

from kneesearch.report.kinds import EvaluationReport, SweepReport, TestedReport
from kneesearch.report.numbers import trial_counts
from kneesearch.stats.result_types import Results
from kneesearch.tracking.description import Tuning


def coverage(results: Results) -> str:
    if results.folds_are_sites:
        return (
            f"The intervals cover the seeds and the choice of sites, of which there are only {results.folds}. They "
            "say nothing of sites, devices and graders that are unlike these."
        )
    if results.folds > 1 and results.method > 1:
        return (
            "The intervals cover the seeds and the choice of patients, and are widened because the folds share "
            "training data. They leave out shifts between sites, devices and graders."
        )
    return (
        "The intervals cover the seeds and the choice of test patients. They leave out the sampling of the "
        "training set, and shifts between sites, devices and graders."
    )


def tuning_limits(tuning: Tuning | None) -> list[str]:
    if tuning is None:
        return ["No setting was tuned, so a contrast holds for the spec's settings only."]
    found = []
    if len(tuning.trials) > 1:
        found.append(f"The variants had unequal tuning budgets, of {trial_counts(tuning)} trials, which favours some.")
    if tuning.shared:
        found.append("All variants of the main family use the settings tuned for the full model, which may favour it.")
    if tuning.per_seed:
        found.append(
            "Each seed had a search of its own, so the intervals cover luck in tuning. A contrast compares the "
            "variants as a search of this size tunes them. The recommended settings were not tested by themselves."
        )
    else:
        found.append(
            "The settings were chosen once, and the intervals leave out luck in tuning: a contrast compares the "
            "variants with the settings that were chosen."
        )
    return found


def sweep_limits(report: SweepReport) -> list[str]:
    found, ablation = tuning_limits(report.tuning), report.spec["ablation"]
    if (ablation["design"] or ["ladder"]) == ["ladder"] and len(report.components) > 1 and not ablation["variants"]:
        found.append("A ladder confounds each component with its place in the order. A factorial does not.")
    if not report.audit["searched_warped_copies"]:
        found.append("Rotated and cropped copies were not searched for.")
    if report.look > 1:
        found.append("Some of these test images were scored before, for another version of the spec.")
    elif report.looks > 1:
        found.append("Some of these test images were scored again later, for another version of the spec.")
    return [*found, "Scores of these test images from other sweep folders or other tools are not known here."]


def limits(report: TestedReport) -> list[str]:
    found = [
        coverage(report),
        "An inconclusive verdict means that the study was too small to tell. It is no evidence that a component "
        "does nothing.",
    ]
    if report.method == 1 and any(contrast.seeds in (3, 4) for contrast in report.contrasts):
        found.append("With three or four seeds, this version of the test gave up to 7% false positives at alpha 0.05.")
    if isinstance(report, SweepReport):
        return found + sweep_limits(report)
    if isinstance(report, EvaluationReport):
        return [
            *found,
            "The verdicts are about these trained models, with the settings that their sweep chose.",
            "Scores of these images from other sweep folders or other tools are not known here.",
        ]
    return [*found, "These predictions were made elsewhere. Their split, tuning and earlier looks are unknown here."]

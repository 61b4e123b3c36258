"""What a plan can be expected to show, in sentences, before anything is trained."""

from kneesearch.planning.plan import Plan
from kneesearch.stats.names import MIN_SEEDS, TITLES
from kneesearch.stats.planning import Precision, expected_precision

LATER_LOOK = (
    "Some of these test images were scored before in this folder, for another version of the spec or the data. "
    "So all verdicts will be exploratory: they can suggest an effect, but they cannot confirm it."
)


def precision_of(plan: Plan) -> Precision:
    dataset, analysis = plan.dataset, plan.analysis
    tested = dataset.table.iloc[dataset.test_rows]
    return expected_precision(
        analysis.metric,
        [int((tested.label == name).sum()) for name in dataset.classes],
        images_per_test_patient=tested.patient.value_counts().tolist(),
        training_images=len(dataset.folds[0]["train"]),
        seeds=len(plan.seeds),
        folds=len(plan.folds),
        folds_are_sites=analysis.folds_are_sites,
        tuned_per_seed=plan.per_seed,
        margin=analysis.margin,
        alpha=analysis.alpha,
    )


def precision_sentences(plan: Plan) -> list[str]:
    if len(plan.seeds) < MIN_SEEDS or not plan.analysis.contrasts:
        return []
    precision, metric = precision_of(plan), TITLES[plan.analysis.metric]
    width = f"With {len(plan.seeds)} seeds, expect a difference in {metric} to be known to about"
    sentences = [f"{width} plus or minus {precision.half_width:.2g}."]
    if precision.out_of_reach:
        sentences.append(
            f"The margin of {precision.margin:g} is out of reach, so a difference of that size will probably "
            f"end as inconclusive. {precision.advice}"
        )
    return sentences


def cautions(plan: Plan, look: int) -> list[str]:
    """Why the verdicts will count for less than usual, and which keys of the spec have no effect."""
    spec, sentences = plan.spec, []
    if plan.seeds and look > 1:
        sentences.append(LATER_LOOK)
    if plan.analysis.contrasts and 0 < len(plan.seeds) < MIN_SEEDS:
        sentences.append(
            f"A test needs {MIN_SEEDS} seeds, so the differences will only be described. "
            "Adding seeds after the test set has been scored makes all verdicts exploratory."
        )
    if plan.method == 1:
        sentences.append(
            "This folder was begun by kneesearch 0.1.0, and keeps that version's methods and numbers. "
            "In a new folder, the intervals also cover luck in tuning."
        )
        if len(plan.folds) > 1:
            sentences.append("With those methods, all verdicts from cross-validation are exploratory.")
    elif spec.train.prior_correction or "prior_correction" in spec.model_dump_json(include={"ablation", "tune"}):
        sentences.append("train.prior_correction has no effect any more. The fitted decision rule takes its place.")
    return sentences

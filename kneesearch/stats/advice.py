"""One rough piece of advice on the seeds and patients that would narrow an interval to the margin."""

from itertools import product

from kneesearch.stats.inference import Estimate

ROUND_SEEDS = (5, 10, 20)
GROWTH = (1, 1.5, 2, 3, 5, 10, 20, 50)
"""The factors on the number of test patients that the advice may name."""


def enough(estimate: Estimate, margin: float, alpha: float) -> tuple[int, int] | None:
    """Round numbers of seeds and patients that together give a half-width within the margin, if any do.

    Patients are harder to get than seeds, so the fewest patients come first.
    """
    seed_counts = sorted({max(count, estimate.seeds) for count in ROUND_SEEDS})
    for growth, seeds in product(GROWTH, seed_counts):
        patients = estimate.patients if growth == 1 else round(float(f"{growth * estimate.patients:.2g}"))
        if estimate.half_width(alpha, seeds, patients) <= margin:
            return seeds, patients
    return None


def advice(estimate: Estimate, margin: float, alpha: float) -> str:
    """What it would take. The text is empty if the half-width is within the margin already."""
    if not estimate.half_width(alpha) > margin:
        return ""
    units = "sites" if estimate.sampling.sites else "test patients"
    aim = f"To measure a difference to within the margin of {margin:g}, you"
    match enough(estimate, margin, alpha):
        case (seeds, patients) if patients == estimate.patients:
            return f"{aim} would need about {seeds} seeds, and no more {units}."
        case (seeds, patients):
            return (
                f"{aim} would need about {seeds} seeds together with {patients:,} {units}. This study has "
                f"{estimate.patients:,} {units}."
            )
    seeds = max(ROUND_SEEDS[-1], estimate.seeds)
    return (
        f"{aim} would need a much larger study. Even {seeds} seeds with {GROWTH[-1]} times as many {units} are too few."
    )


def advice_after_testing(estimates: list[Estimate], margin: float, alpha: float) -> str:
    """The advice for the contrast of middle width, in a study whose test images have been scored."""
    measured = sorted((e for e in estimates if e.half_width(alpha) > 0), key=lambda e: e.half_width(alpha))
    if not measured or not (sentence := advice(measured[len(measured) // 2], margin, alpha)):
        return ""
    return (
        f"{sentence} You have now seen the scores on these test images. So if you add seeds or patients, or change the "
        "margin, the verdicts become exploratory. To confirm a result, you need a new study with new test images."
    )

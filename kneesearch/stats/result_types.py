"""What an analysis gives. The field names are the keys of report.json."""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from kneesearch.stats.analysis import Hypothesis

FORMAT = 1
Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""What cannot be computed is NaN here, and null in JSON."""
PatientSource = Literal["column", "image names", "unknown"]
"""How the patients are known. `image names` joins a left and a right knee; with `unknown`, each image counts as one."""
Verdict = Literal[
    "helps", "hurts", "negligible", "equivalent", "non-inferior", "inferior", "inconclusive", "descriptive"
]


class Summary(BaseModel):
    """One metric of one variant."""

    mean: Number
    sd: Number
    ci_low: Number
    ci_high: Number
    by_seed: list[Number]


class Difference(BaseModel):
    """One contrast on one metric, as variant minus reference."""

    variant: str
    reference: str
    metric: str
    difference: Number
    ci_low: Number
    ci_high: Number
    p_value: Number
    patients_only: bool = False
    """There is one seed, so the interval covers the choice of patients and not the luck of training. There is no p."""


class PairedTTest(BaseModel):
    mean: Number
    sd: Number
    effect_size: Number
    p_value: Number
    shapiro_p: Number


class ContrastResult(Difference):
    """A contrast on the primary metric. For non-inferiority, both p-values are one-sided and against the margin."""

    p_adjusted: Number
    verdict: Verdict
    exploratory: bool
    note: str
    """Why the verdict is `descriptive`, if it is."""
    kind: str
    p_equivalence: Number
    se: Number
    df: Number
    seeds: int
    unpaired_seeds: list[str]
    differing_patients: int
    detectable_gap: Number
    seeds_needed: int | None
    patients_needed: int | None
    paired_t_test: PairedTTest


class VariantResult(BaseModel):
    name: str
    seeds: list[int | str]
    patients_only: bool = False
    """There is one seed, so its intervals cover the choice of patients and not the luck of training."""
    metrics: dict[str, Summary]
    per_class: dict[str, dict[str, Summary]]
    confusion: list[list[float]]
    """Mean counts over seeds. Rows are true classes."""
    endpoints: dict[str, dict[str, Summary]]


class SubgroupResult(BaseModel):
    column: str
    value: str
    images: int
    patients: int
    variants: dict[str, Summary]
    contrasts: list[Difference]


class Results(BaseModel):
    """Every number that follows from the predictions and the declared analysis."""

    format: int = FORMAT
    metric: str
    alpha: float
    margin: float
    hypothesis: Hypothesis = "difference"
    method: int = 1
    folds: int = 1
    folds_are_sites: bool = False
    has_probabilities: bool = True
    """Without them there is no AUC, Brier score or calibration, and the endpoints go by the predicted class."""
    patient_source: PatientSource = "column"
    classes: list[str]
    ordered: bool
    test_images: int
    test_patients: int
    test_class_counts: list[int]
    exploratory: list[str]
    """Reasons why no verdict counts as confirmatory."""
    notes: list[str]
    advice: str = ""
    """What it would take to narrow the intervals to the margin, if they are wider."""
    variants: list[VariantResult]
    contrasts: list[ContrastResult]
    exploratory_contrasts: list[Difference]
    subgroups: list[SubgroupResult]

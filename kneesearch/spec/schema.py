"""The spec: everything that describes a sweep."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from kneesearch.spec.base import Section, Seed, distinct, listed, lower
from kneesearch.spec.data import Data
from kneesearch.spec.settings import Metric, Settings
from kneesearch.spec.space import Dimension

SEEDS = (42, 123, 456, 789, 1011)
Name = Annotated[str, Field(min_length=1, max_length=120, pattern=r"^\S([^\r\n\t]*\S)?$")]
Design = Annotated[Literal["ladder", "leave_one_out", "factorial", "explicit", "search"], BeforeValidator(lower)]


class Ablation(Section):
    design: Annotated[list[Design], listed] = Field(default_factory=list)
    """One design or several. Left out: `explicit` if there are variants, otherwise `ladder`."""
    components: Annotated[list[str], listed, AfterValidator(distinct)] | None = None
    """Left out: all of the model's own."""
    variants: dict[Name, dict[str, Any] | None] = Field(default_factory=dict)
    """For each name, the components and settings that it changes."""
    baselines: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    """Like variants, but compared with the full model."""
    ensembles: dict[Name, Annotated[list[Name], Field(min_length=2)]] = Field(default_factory=dict)
    """For each name, the variants whose probabilities it averages, seed by seed."""
    training_shares: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], listed, AfterValidator(distinct)] = Field(
        default_factory=list
    )
    """Also train each variant on these shares of the training patients, for a curve of the score against them."""
    same_size_controls: Annotated[list[Name], listed, AfterValidator(distinct)] = Field(default_factory=list)
    """Variants to train again, widened to the parameter count of the full model, and to compare with it."""
    hidden_knee_control: bool | None = None
    """Also train the full model on the films with their knees hidden. Left out: on, if the images are whole films."""
    finalists: PositiveInt = 3
    """How many settings of the components the `search` design takes to the final runs."""


class Tune(Section):
    space: Annotated[dict[str, Dimension], Field(min_length=1)]
    trials_per_variant: Annotated[int, Field(ge=1, le=100_000)] = 8
    """The trials of one search. By default a variant has a search for each seed."""
    per_seed: bool | None = None
    """Off, a variant is searched once, and its verdicts hold for the chosen settings only. Left out: on."""
    seeds_per_trial: PositiveInt = 1
    reduction_factor: Annotated[int, Field(ge=2)] = 3
    """One trial in this many passes each rung."""
    min_epochs: PositiveInt | None = None
    """The first rung. Left out: the epochs over the factor's square, or earlier on a large data set."""
    shared: bool = False
    """Tune the full model alone, and give its settings to all variants of its family."""
    seed: Seed = 0


class Report(Section):
    metric: Metric = "macro_f1"
    margin: PositiveFloat = 0.02
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    hypothesis: Literal["difference", "non_inferiority"] = "difference"
    """`non_inferiority` asks only whether each variant is worse than its reference by less than the margin."""
    decision_rule: Annotated[Literal["fitted", "largest_probability"] | None, BeforeValidator(lower)] = None
    """How a run's probabilities become classes. Left out: `fitted` to the metric, on validation data."""
    reference: Name | None = None
    """The variant that explicit variants are compared with. Left out: the first."""
    contrasts: list[tuple[Name, Name]] | None = None
    """Pairs of variant and reference, in place of the design's own."""
    endpoints: Annotated[list[str], listed] | None = None
    """Classes that begin a clinical endpoint, as 2 does "KL >= 2". Left out: all but the mildest."""
    subgroups: Annotated[list[str], listed] = Field(default_factory=list)
    """Manifest columns to give results by."""
    pictures: bool = True
    """Off, no radiograph reaches MLflow or the report."""


class Resources(Section):
    slots: PositiveInt | None = None
    """Trainings at a time. Left out: as many as fit."""
    workers: PositiveInt = 1
    """Workers of each slot. Several train one model together, and divide each batch."""
    cpus: PositiveInt | None = None
    """Threads of each worker. Left out: 1, or more if there are more cores than trainings that can run at a time."""
    gpus: NonNegativeFloat | None = None
    """GPUs of each worker; 0.25 puts four slots on one. Left out: 1 if there are any."""
    idle_seconds: PositiveFloat = 30
    """A slot with no work for this long ends, so that its node can be given up."""


class Tracking(Section):
    uri: str | None = None
    """An MLflow server. Left out: mlflow.db in the sweep folder."""
    experiment: Name | None = None
    """Left out: the spec's name."""


class Spec(Settings):
    name: Name = "sweep"
    data: Data
    ablation: Ablation = Ablation()
    tune: Tune | None = None
    seeds: Annotated[list[Seed], listed, AfterValidator(distinct)] | Literal["auto"] = Field(
        default_factory=lambda: list(SEEDS)
    )
    """With none, a sweep ends after tuning and scores no test image. `auto` goes by the validation data."""
    max_seeds: Annotated[int, Field(ge=len(SEEDS), le=1000)] = 15
    """The most that `seeds: auto` trains."""
    report: Report = Report()
    resources: Resources = Resources()
    tracking: Tracking = Tracking()
    max_hours: PositiveFloat | None = None
    """Stop after this long, ready to resume."""

    @field_validator("seeds", mode="wrap")
    @classmethod
    def _auto_or_list(cls, value: Any, handler: Any) -> Any:
        return handler("auto" if lower(value) in ("auto", ["auto"]) else value)

    @model_validator(mode="after")
    def _something_to_do(self) -> Self:
        if not (self.seeds or self.tune):
            raise ValueError("there is nothing to do. Give seeds, or tune.space, or both")
        return self

    @property
    def default_out(self) -> str:
        return "sweeps/" + re.sub(r"[^\w+-]+", "-", self.name)

    def settings(self) -> Settings:
        """The settings that all variants start from."""
        return self.edit({"train.select": self.train.select or self.report.metric})

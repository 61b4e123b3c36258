"""The spec: everything that describes a sweep."""

import re
from collections.abc import Hashable, Sequence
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

from kneesearch.spec.base import Section, lower
from kneesearch.spec.settings import Metric, Settings
from kneesearch.spec.space import Dimension


def distinct(values: Sequence[Hashable]) -> Sequence[Hashable]:
    if len(set(values)) < len(values):
        raise ValueError(f"'{max(values, key=values.count)}' is listed twice")
    return values


Name = Annotated[str, Field(min_length=1, max_length=120, pattern=r"^\S([^\r\n\t]*\S)?$")]
Design = Annotated[Literal["ladder", "leave_one_out", "factorial", "explicit", "search"], BeforeValidator(lower)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class Shares(Section):
    train: PositiveFloat = 0.7
    val: PositiveFloat = 0.1
    test: PositiveFloat = 0.2

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        total = self.train + self.val + self.test
        if abs(total - 1) > 0.011 and abs(total - 100) > 1.1:
            raise ValueError(f"the shares add up to {total:g}, not to 1 or 100")
        return self


class Columns(Section):
    """The manifest's headers, where they are not recognised by themselves."""

    image: str | None = None
    label: str | None = None
    patient: str | None = None
    split: str | None = None


class Data(Section):
    path: str
    """A folder, zip, manifest or s3:// prefix, or `phantoms:N` for N synthetic patients."""
    image_size: Annotated[int, Field(ge=32, le=2048)] = 224
    classes: dict[str, Annotated[list[str], listed]] | None = None
    """The classes from least to most severe: a list, or each class with the labels that it merges."""
    patient_pattern: str | None = None
    """A regular expression whose first group finds the patient in an image's path."""
    split: Shares | str | None = None
    """Shares for train, val and test, or the path of a split.csv. Either overrides split folders."""
    folds: Annotated[int, Field(ge=2, le=20)] | None = None
    seed: Seed = 0
    columns: Columns = Columns()
    warped_copies: bool = True
    """Also search for rotated and cropped copies."""

    @field_validator("classes", mode="before")
    @classmethod
    def _list_of_classes(cls, value: Any) -> Any:
        if isinstance(value, list):
            return {name: [name] for name in distinct([str(item) for item in value])}
        return value

    @field_validator("split", mode="before")
    @classmethod
    def _shares(cls, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"[\d.]+([/:][\d.]+)+", value):
            value = re.split("[/:]", value)
        if isinstance(value, list | tuple):
            if len(value) != 3:
                raise ValueError("give three shares, for train, val and test, as in [0.7, 0.1, 0.2]")
            value = dict(zip(Shares.model_fields, value, strict=True))
        return Shares.model_validate(value) if isinstance(value, dict) else value

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        return pattern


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
    finalists: PositiveInt = 3
    """How many settings of the components the `search` design takes to the final runs."""


class Tune(Section):
    space: Annotated[dict[str, Dimension], Field(min_length=1)]
    trials_per_variant: Annotated[int, Field(ge=1, le=100_000)] = 20
    seeds_per_trial: PositiveInt = 1
    reduction_factor: Annotated[int, Field(ge=2)] = 3
    """ASHA lets one trial in this many pass each rung."""
    min_epochs: PositiveInt | None = None
    """The first rung. Left out: the epochs divided by the square of the reduction factor."""
    shared: bool = False
    """Tune the full model alone, and give its settings to all variants of its family."""
    seed: Seed = 0


class Report(Section):
    metric: Metric = "macro_f1"
    margin: PositiveFloat = 0.02
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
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
    cpus: PositiveInt = 1
    """Threads of each worker."""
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
    seeds: Annotated[list[Seed], listed, AfterValidator(distinct)] = Field(
        default_factory=lambda: [42, 123, 456, 789, 1011]
    )
    """Of the final runs. With none, a sweep ends after tuning and scores no test image."""
    report: Report = Report()
    resources: Resources = Resources()
    tracking: Tracking = Tracking()
    max_hours: PositiveFloat | None = None
    """Stop after this long, ready to resume."""

    @model_validator(mode="after")
    def _something_to_do(self) -> Self:
        if not (self.seeds or self.tune):
            raise ValueError("with no seeds a sweep only tunes, so give either seeds or tune.space")
        return self

    @property
    def default_out(self) -> str:
        return "sweeps/" + re.sub(r"[^\w+-]+", "-", self.name)

    def settings(self) -> Settings:
        """The settings that all variants start from."""
        return self.edit({"train.select": self.train.select or self.report.metric})

"""The four kinds of report. Each is the content of a report.json."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kneesearch.errors import InputError
from kneesearch.report.controls import Controls
from kneesearch.stats.result_types import FORMAT, ContrastResult, Number, Results, Summary, VariantResult
from kneesearch.storage.files import read_json
from kneesearch.tracking.description import Failure, SweepFacts, Trial, VariantDescription


class ComparisonReport(Results):
    """Of predictions that were made elsewhere. Make one with `ComparisonReport(**dict(results))`."""

    kind: Literal["comparison"] = "comparison"
    name: str = "Comparison"
    synthetic: bool = False


class EvaluationReport(Results):
    """Of a finished sweep's models on another site's data."""

    kind: Literal["evaluation"] = "evaluation"
    name: str
    synthetic: bool
    external: Literal[True] = True
    audit: dict[str, Any]
    controls: Controls = Controls()
    unlike_training: dict[str, int] = Field(default_factory=dict)
    """For each variant that can tell, how many of the images are unlike its training images."""


class RunRow(BaseModel):
    """One run. Its metrics and costs are further fields, such as `test_accuracy`."""

    model_config = ConfigDict(extra="allow")

    variant: str
    seed: int
    fold: int
    best_epoch: int | None
    device: str | None
    precision: str | None


class SweepVariant(VariantDescription, VariantResult):
    validation: dict[str, Number]
    costs: dict[str, Number]
    curve: list[dict[str, Number]]
    """For each epoch, the mean of the runs that reached it. `runs` is their number."""


class SweepRecord(SweepFacts):
    """What the report of any sweep holds, with or without test scores."""

    name: str
    synthetic: bool
    metric: str
    missing: list[Failure]
    """The runs that are planned but not there. Those that did not fail have no error."""
    trials: list[Trial]
    runs: list[RunRow] = Field(default_factory=list)

    @property
    def select(self) -> str:
        """The validation metric that picked epochs and trials."""
        return self.spec["train"]["select"] or self.metric

    @property
    def is_unfinished(self) -> bool:
        return any(not run.error for run in self.missing)

    @property
    def tuned_keys(self) -> list[str]:
        """The settings that the trials really varied, in the order of the search space."""
        return list(dict.fromkeys(key for trial in self.trials for key in trial.params))


class TuningReport(SweepRecord):
    """Of a sweep that has no finished run: its trials, and no test result."""

    format: int = FORMAT
    kind: Literal["tuning"] = "tuning"
    classes: list[str]
    variants: list[VariantDescription]
    notes: list[str]
    contrasts: list[ContrastResult] = Field(default_factory=list)
    exploratory: list[str] = Field(default_factory=list)

    @property
    def described(self) -> list[VariantDescription]:
        return self.variants


class SweepReport(SweepRecord, Results):
    kind: Literal["sweep"] = "sweep"
    variants: list[SweepVariant]  # type: ignore[assignment]
    best_on_validation: str
    controls: Controls = Controls()
    without_runs: list[VariantDescription] = Field(default_factory=list)
    """The variants that have no test score, as none of their runs has finished."""

    @property
    def described(self) -> list[VariantDescription]:
        return [*self.variants, *self.without_runs]

    @property
    def tuned_once(self) -> bool:
        """Whether all seeds share settings that one search chose."""
        return self.tuning is not None and not self.tuning.per_seed

    def scores_by_share(self) -> dict[str, dict[float, Summary]]:
        """For each variant that was also trained on fewer patients, its primary metric by rising share."""
        scores = {variant.name: variant.metrics[self.metric] for variant in self.variants}
        curves: dict[str, dict[float, Summary]] = {}
        for name, part in self.training_shares.items():
            if name in scores:
                whole = {1.0: scores[part.variant]} if part.variant in scores else {}
                curves.setdefault(part.variant, whole)[part.share] = scores[name]
        return {name: dict(sorted(curve.items())) for name, curve in curves.items()}


TestedReport = ComparisonReport | EvaluationReport | SweepReport
Report = TestedReport | TuningReport
KINDS: dict[str, type[Report]] = {
    "comparison": ComparisonReport,
    "evaluation": EvaluationReport,
    "sweep": SweepReport,
    "tuning": TuningReport,
}


class Case(BaseModel):
    """A pictured test image."""

    run: str
    image: str
    picture: bytes
    label: str
    called: str
    confidence: float
    of_truth: float

    @property
    def wrong(self) -> bool:
        return self.called != self.label

    @property
    def caption(self) -> str:
        return (
            f"The true class is {self.label}. The model predicted {self.called}, with a probability of "
            f"{self.confidence:.2f}. ({self.image})"
        )


def stored_kind(stored: dict[str, Any]) -> str:
    """The reports of kneesearch 0.1.0 do not name their kind, so their keys must tell it."""
    if "kind" in stored:
        return stored["kind"]
    if "spec" in stored:
        return "sweep" if "test_images" in stored else "tuning"
    return "evaluation" if "external" in stored else "comparison"


def load_report(path: Path) -> Report:
    """The report in a report.json."""
    stored = read_json(path)
    if stored["format"] > FORMAT:
        raise InputError(f"{path}: a newer version of kneesearch wrote this report. Upgrade kneesearch to read it.")
    return KINDS[stored_kind(stored)].model_validate(stored)

"""What is declared before any test result is seen."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter, model_validator

METHOD = 2
"""The version of the statistics. Version 1 has no correction for folds, and none for three or four seeds."""
Hypothesis = Literal["difference", "non_inferiority"]


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of variants' scores. The weights add up to 0."""

    variant: str
    reference: str
    weights: dict[str, float]
    kind: str = "pair"
    """`pair`, `main effect` or `interaction`."""

    @classmethod
    def between(cls, variant: str, reference: str) -> "Contrast":
        return cls(variant, reference, {variant: 1.0, reference: -1.0})


@dataclass(frozen=True)
class Analysis:
    contrasts: list[Contrast]
    metric: str = "macro_f1"
    margin: float = 0.02
    alpha: float = 0.05
    endpoints: list[str] | None = None
    """The classes that begin a clinical endpoint. None: all but the mildest, if the classes are ordered."""
    subgroups: list[str] = field(default_factory=list)
    exploratory: list[str] = field(default_factory=list)
    """Reasons why no verdict counts as confirmatory."""
    hypothesis: Hypothesis = "difference"
    """`non_inferiority` asks only whether each variant is worse than its reference by less than the margin."""
    folds_are_sites: bool = False
    """Each fold leaves out one site. The intervals then have the sites as their units, not the patients."""
    method: int = METHOD

    @model_validator(mode="before")
    @classmethod
    def _stored_without_method(cls, values: Any) -> Any:
        """Wherever pydantic reads a stored analysis that names no method, it keeps the numbers of version 1."""
        return {"method": 1} | values if isinstance(values, dict) else values

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Analysis":
        return TypeAdapter(cls).validate_python(values)

"""What is declared before any test result is seen."""

from dataclasses import dataclass, field
from typing import Any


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

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Analysis":
        return cls(**{**values, "contrasts": [Contrast(**contrast) for contrast in values["contrasts"]]})

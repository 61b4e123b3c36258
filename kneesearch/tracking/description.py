"""What a sweep logs about itself: all that a report needs besides the trials and runs.

A field with a default is one that the sweeps of kneesearch 0.1.0 lack.
"""

from typing import Any

from pydantic import BaseModel

from kneesearch.stats.analysis import Analysis
from kneesearch.stats.result_types import Number


class Tuning(BaseModel):
    own: bool
    """The user's own Tuner did the search."""
    shared: bool
    keys: list[str]
    trials: list[int]
    """The different numbers of trials that one search had, from the least."""
    per_seed: bool = False
    """Each seed had a search of its own, whose best model is that seed's run."""


class VariantDescription(BaseModel):
    """A variant, or an ensemble, which has only a name and members."""

    name: str
    members: list[str] = []
    components: dict[str, bool] = {}
    settings: dict[str, Any] = {}
    chosen: list[dict[str, Any] | None] = []
    """For each fold, the recommended values of the tuned keys, or None while there are none."""
    tuned_as: str | None = None
    """The variant whose trials gave those values."""
    importance: dict[str, Number] = {}
    at_edge: list[str] = []
    """The tuned keys whose recommended value lies at the edge of its range."""


class SplitCounts(BaseModel):
    images: int
    patients: int
    classes: list[int]


class Failure(BaseModel):
    variant: str
    seed: int
    fold: int
    error: str


class TrainingShare(BaseModel):
    """Marks a variant as another variant, trained on a share of its training patients."""

    variant: str
    share: float


class Trial(BaseModel):
    variant: str
    fold: int
    seed: int | None = None
    """The seed whose search it belongs to. Each seed's numbers start at 0."""
    score: Number | None
    epochs: int
    number: int
    params: dict[str, Any]
    state: str
    rungs: list[tuple[int, Number]]
    error: str


class SweepFacts(BaseModel):
    """The part of the description that report.json repeats."""

    spec: dict[str, Any]
    components: list[str]
    tuning: Tuning | None
    folds: int
    fingerprint: str
    audit: dict[str, Any]
    splits: dict[str, SplitCounts]
    versions: dict[str, str]
    look: int = 0
    """Which look at the test images this is. It is 0 until one has been scored."""
    looks: int = 0
    seeds: list[int] | None = None
    """The seeds that were really used. None: those of the spec."""
    decision_rule: bool = False
    """Each run's temperature and decision rule were fitted on its validation data."""
    training_shares: dict[str, TrainingShare] = {}

    @property
    def used_seeds(self) -> list[int]:
        if self.seeds is not None:
            return self.seeds
        return [] if self.spec["seeds"] == "auto" else self.spec["seeds"]


class Description(SweepFacts):
    format: int
    analysis: Analysis
    variants: list[VariantDescription]
    failures: list[Failure] = []

"""The record of one tuning trial."""

from dataclasses import dataclass, field
from typing import Any, Literal

from kneesearch.search.plan import StudyPlan
from kneesearch.storage.files import read_json
from kneesearch.training.curves import Curve

WORST_MERIT = -1e9
"""What a rung records for a score that is not a number."""


@dataclass
class TrialRecord:
    number: int
    params: dict[str, Any]
    state: Literal["running", "complete", "pruned", "diverged", "failed"] = "running"
    rungs: list[tuple[int, float]] = field(default_factory=list)
    """At each rung, the epochs trained and the merit: the selecting metric, signed so that more is better."""
    curve: Curve = field(default_factory=list)
    error: str = ""


def read_trials(plan: StudyPlan) -> list[TrialRecord]:
    paths = map(plan.trial_file, range(plan.budget))
    return [TrialRecord(**read_json(path)) for path in paths if path.exists()]


def ranked(records: list[TrialRecord]) -> list[TrialRecord]:
    """The trials with a score, best first: complete ones, then pruned ones by how far they came."""

    def standing(record: TrialRecord) -> tuple[float, float, int]:
        epochs, merit = record.rungs[-1]
        return float("inf") if record.state == "complete" else epochs, merit, -record.number

    return sorted((r for r in records if r.state in ("complete", "pruned")), key=standing, reverse=True)

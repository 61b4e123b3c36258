"""The plan of a sweep whose tuning is done by the user's own Tuner."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kneesearch.search.plan import Plan, StudyPlan
from kneesearch.search.trials import read_trials
from kneesearch.spec.schema import Tune
from kneesearch.storage.files import digest
from kneesearch.tune.configs import SEED


@dataclass(frozen=True)
class OwnStudy(StudyPlan):
    """It has whatever trials the Tuner gave it."""

    @property
    def budget(self) -> int:
        return len(list(self.folder.glob("trial-*.json")))

    @property
    def conclusion_file(self) -> Path:
        return self.folder / "chosen.json"

    def seeds(self, trial: int) -> list[int]:
        return super().seeds(0)[:1]


class OwnSearchPlan(Plan):
    def __init__(self, plan: Plan, search: str):
        super().__init__(plan.spec, plan.dataset, plan.records.parent)
        self.search = search

    @cached_property
    def study_of(self) -> dict[tuple[str, int], StudyPlan]:
        tune = self.spec.tune or Tune.model_construct(space={})
        studies: dict[tuple[str, int], StudyPlan] = {}
        for name, variant in self.design.variants.items():
            for fold in self.folds:
                folder = self.records / "studies" / digest(self.search, name, self.key(variant.settings, fold))
                studies[name, fold] = OwnStudy(folder, name, fold, variant.settings, {}, tune)
        return studies

    def chosen(self, name: str, fold: int) -> dict[str, Any] | None:
        """A variant that had no trial keeps the spec's values."""
        study = self.study_of[name, fold]
        if (conclusion := study.conclusion()) is None or (study.budget and not conclusion["ranking"]):
            return None
        best = conclusion["ranking"][0]["params"] if conclusion["ranking"] else {}
        return {key: value for key, value in best.items() if key != SEED}

    def tuning(self) -> dict[str, Any]:
        trials = [read_trials(study) for study in self.studies]
        keys = {key for records in trials for record in records for key in record.params} - {SEED}
        return {"own": True, "shared": False, "keys": sorted(keys), "trials": sorted(set(map(len, trials)))}

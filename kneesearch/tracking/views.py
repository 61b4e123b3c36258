"""The views that kneesearch prepares in MLflow's UI. They are declared in dashboards/mlflow_views.yaml."""

import re
from dataclasses import dataclass
from typing import Any, Self, get_args

import yaml
from pydantic import BaseModel

from kneesearch.records.state import State
from kneesearch.spec.settings import switch
from kneesearch.stats.names import direction
from kneesearch.storage.files import shipped
from kneesearch.tracking import layout
from kneesearch.tracking.description import Description
from kneesearch.tracking.entries import Role

NEWEST_FIRST = "attributes.`created`"
"""Sorted by `start_time`, MLflow folds the runs away under their parents. This other name for it lists them flat."""


def width_of(header: str) -> int:
    """In pixels. MLflow's own width cuts off a header such as `val_selected_macro_f1`."""
    return max(70, 30 + 8 * len(header))


@dataclass(frozen=True)
class Placeholders:
    """What the words in braces stand for in one sweep."""

    metric: list[str]
    select: list[str]
    component: list[str]
    tuned: list[str]

    @classmethod
    def of_sweep(cls, described: Description) -> Self:
        """A component that is tuned is shown under the component's name, as it is logged."""
        family, metric = described.spec["model"]["family"], described.analysis.metric
        selects = [variant.settings["train.select"] or metric for variant in described.variants if variant.settings]
        switched = {setting[0]: name for name in described.components if (setting := switch(name, family))[2] is True}
        tuned = [switched.get(key, key) for key in described.tuning.keys] if described.tuning else []
        return cls([metric], list(dict.fromkeys(selects)), described.components, tuned)

    @classmethod
    def of_state(cls, state: State) -> Self:
        """For a sweep that is still reading its data, and so has logged nothing."""
        metric = state.metric or "macro_f1"
        return cls([metric], [state.select or metric], state.components, state.tuned)

    def fill(self, templates: list[str]) -> list[str]:
        names = []
        for template in templates:
            word = re.search(r"\{(\w+)\}", template)
            names += [template.replace(word[0], name) for name in getattr(self, word[1])] if word else [template]
        return list(dict.fromkeys(names))


class View(BaseModel):
    roles: list[Role]
    best_first: str | None = None
    metrics: list[str] = []
    params: list[str] = []
    tags: list[str] = []
    charts: list[str] = []

    def columns(self, placeholders: Placeholders, runs: list[Any] | None) -> list[str]:
        """Given the `runs` of a sweep that has ended, it leaves out the columns that would stay empty."""
        return [
            f"{kind}.`{name}`"
            for kind, templates in (("metrics", self.metrics), ("params", self.params), ("tags", self.tags))
            for name in placeholders.fill(templates)
            if runs is None or any(name in getattr(run.data, kind) for run in runs)
        ]

    def state(self, sweep: str, placeholders: Placeholders, runs: list[Any] | None) -> dict[str, Any]:
        """In the form in which MLflow's UI saves a view. Its filters have no `or`, so other roles are excluded."""
        conditions = [f"tags.`{layout.ROLE}` != '{role}'" for role in get_args(Role) if role not in self.roles]
        if len(self.roles) == 1:
            conditions = [f"tags.`{layout.ROLE}` = '{self.roles[0]}'"]
        columns = self.columns(placeholders, runs)
        best = placeholders.fill([self.best_first])[0] if self.best_first else None
        return {
            "searchFilter": " and ".join([*conditions, f"tags.`{layout.SWEEP}` = '{sweep}'"]),
            "selectedColumns": columns,
            "columnOrder": columns,
            "columnWidths": {column: width_of(column.split("`")[1]) for column in columns},
            "orderByKey": f"metrics.`val_selected_{best}`" if best else NEWEST_FIRST,
            "orderByAsc": bool(best and direction(best) < 0),
            "chartsSearchFilter": f"^({'|'.join(placeholders.fill(self.charts))})$" if self.charts else "",
        }


def prepared_views() -> dict[str, View]:
    declared = yaml.safe_load((shipped("dashboards") / "mlflow_views.yaml").read_bytes())
    return {title: View(**view) for title, view in declared.items()}

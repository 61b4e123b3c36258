"""The search space: for each setting, where its values are drawn from and when it applies."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from kneesearch.spec.base import Section
from kneesearch.spec.settings import Settings, switches

RANGES = ("uniform", "log_uniform", "int", "log_int")
Integer = int


class Dimension(Section):
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[PositiveFloat, PositiveFloat] | None = None
    int: tuple[Integer, Integer] | None = None
    log_int: tuple[PositiveInt, PositiveInt] | None = None
    choice: Annotated[list[Any], Field(min_length=1)] | None = None
    when: dict[str, Any] = Field(default_factory=dict)
    """Tune this only while these settings or components have this value, or one of these values."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in (*RANGES, "choice")) != 1:
            raise ValueError(f"give exactly one of {', '.join(RANGES)} and choice, as in {{uniform: [0, 1]}}")
        if self.choice is None and self.extremes[0] > self.extremes[1]:
            raise ValueError(f"write the range {self.extremes} with its lower end first")
        return self

    @property
    def extremes(self) -> list[Any]:
        """The two ends of a range, or every choice."""
        return self.choice or list(self.uniform or self.log_uniform or self.int or self.log_int or ())

    def contains(self, value: Any) -> bool:
        if self.choice:
            return value in self.choice
        return value is not None and self.extremes[0] <= value <= self.extremes[1]

    def conditions(self, family: str) -> dict[str, list[Any]]:
        """`when`, as the allowed values of dotted keys."""
        allowed = {}
        for name, value in self.when.items():
            if "." not in name:
                name, off, on = switches(family).get(name, (f"model.{name}", False, True))
                value = on if value else off
            allowed[name] = value if isinstance(value, list) else [value]
        return allowed

    def applies(self, values: dict[str, Any]) -> bool:
        """Whether the conditions hold for flat settings."""
        return all(values.get(key) in ok for key, ok in self.conditions(values["model.family"]).items())


def space_for(space: dict[str, Dimension], settings: Settings, fixed: frozenset[str]) -> dict[str, Dimension]:
    """The part of a space that one variant is tuned in: what it has, and does not fix itself."""
    values = settings.flat()
    own: dict[str, Dimension] = {}
    for key, dimension in space.items():
        known = key in values or ":" in values["model.family"]
        idle = key.startswith("model.feln_") and not values.get("model.feln")
        conditions = dimension.conditions(values["model.family"]).items()
        possible = all(other in own or values.get(other) in ok for other, ok in conditions)
        if known and possible and not idle and key not in fixed:
            own[key] = dimension
    return own

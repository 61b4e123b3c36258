"""The search space: for each setting, where its values are drawn from and when it applies."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from kneesearch.spec.base import Section
from kneesearch.spec.families import head_keys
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

    @property
    def is_logarithmic(self) -> bool:
        return bool(self.log_uniform or self.log_int)

    @property
    def values(self) -> Sequence[Any] | None:
        """Every value of a choice or of a range of whole numbers."""
        whole = self.int or self.log_int
        return range(whole[0], whole[1] + 1) if whole else self.choice

    def value_at(self, share: float) -> Any:
        """The value that lies this share of the way from the first to the last."""
        if self.choice:
            return self.choice[math.floor(share * len(self.choice))]
        low, high = self.extremes
        if self.values:
            high += 1
        value = low * (high / low) ** share if self.is_logarithmic else low + (high - low) * share
        return math.floor(value) if self.values else value

    def share_of(self, value: float) -> float:
        """How far along a range a value lies, from 0 to 1."""
        low, high, at = (math.log(each) if self.is_logarithmic else each for each in (*self.extremes, value))
        return (at - low) / (high - low) if high > low else 0.5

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


def every_point(space: dict[str, Dimension], values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The different settings of a space without continuous ranges, given the flat settings around it."""
    if not space:
        yield {}
        return
    (key, dimension), *others = space.items()
    for chosen in ({key: value} for value in dimension.values or ()) if dimension.applies(values) else [{}]:
        yield from (chosen | rest for rest in every_point(dict(others), values | chosen))


def space_for(space: dict[str, Dimension], settings: Settings, fixed: frozenset[str]) -> dict[str, Dimension]:
    """The part of a space that one variant is tuned in: what it has, and does not fix itself."""
    values = settings.flat()
    head = head_keys(values["model.family"])
    own: dict[str, Dimension] = {}
    for key, dimension in space.items():
        known = key in values or ":" in values["model.family"]
        idle = key in head[1:] and not values[head[0]]
        conditions = dimension.conditions(values["model.family"]).items()
        possible = all(other in own or values.get(other) in ok for other, ok in conditions)
        if known and possible and not idle and key not in fixed:
            own[key] = dimension
    return own

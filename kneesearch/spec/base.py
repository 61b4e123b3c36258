"""What every section of a spec has in common."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from kneesearch.errors import suggest

Share = Annotated[float, Field(ge=0, lt=1)]


def distinct(values: Sequence[Hashable]) -> Sequence[Hashable]:
    if len(set(values)) < len(values):
        raise ValueError(f"'{max(values, key=values.count)}' is listed twice")
    return values


Seed = Annotated[int, Field(ge=0, lt=2**31)]
listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def lower(value: Any) -> Any:
    """For a choice among fixed words, where `Adam` can only mean `adam`."""
    return value.lower() if isinstance(value, str) else value


class Section(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if values is None:  # A YAML heading with nothing below it.
            return {}
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
            choices = (key for key in values if get_origin(cls.model_fields[key].annotation) is Literal)
            return values | {key: lower(values[key]) for key in choices}
        return values

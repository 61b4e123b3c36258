"""Tune's configs and spaces, to and from a spec's variants and settings."""

import json
from dataclasses import dataclass
from typing import Any

from ray import tune
from ray.tune.search import sample

from kneesearch.data.dataset import load_dataset
from kneesearch.errors import InputError, suggest
from kneesearch.planning.own_search import SEED
from kneesearch.progress import Progress
from kneesearch.spec.designs import FULL, Design, Variant, design_of, dotted_changes
from kneesearch.spec.loading import SpecSource, load_spec
from kneesearch.spec.schema import Spec
from kneesearch.spec.settings import Settings
from kneesearch.spec.space import Dimension, space_for
from kneesearch.spec.validation import input_errors

CHOOSING = ("variant", "fold")


def domain(dimension: Dimension) -> sample.Domain:
    if dimension.choice:
        return tune.choice(dimension.choice)
    low, high = dimension.extremes
    if dimension.int or dimension.log_int:
        return (tune.randint if dimension.int else tune.lograndint)(low, high + 1)
    return (tune.uniform if dimension.uniform else tune.loguniform)(low, high)


def dimension_of(value: Any) -> Dimension:
    """One of Tune's domains or grids. Any other value is its only choice."""
    if isinstance(value, sample.Categorical):
        return Dimension(choice=value.categories)
    if not isinstance(value, sample.Domain):
        return Dimension(choice=value["grid_search"] if isinstance(value, dict) and "grid_search" in value else [value])
    sampler = value.get_sampler()
    if not (
        isinstance(value, sample.Float | sample.Integer) and isinstance(sampler, sample.Uniform | sample.LogUniform)
    ):
        raise InputError("VariantSearch takes choice, grid_search, uniform, loguniform, randint and lograndint only")
    whole = isinstance(value, sample.Integer)
    kind = ("log_" if isinstance(sampler, sample.LogUniform) else "") + ("int" if whole else "uniform")
    return Dimension.model_validate({kind: (value.lower, value.upper - 1 if whole else value.upper)})


def tunable(spec: SpecSource) -> tuple[Spec, Design]:
    loaded = load_spec(spec)
    design = design_of(loaded)
    if any(variant.finalist is not None for variant in design.variants.values()):
        raise InputError("the search design is kneesearch's own. In your Tuner, put the components into the space.")
    return loaded, design


def param_space(spec: SpecSource, *, grid: bool = True) -> dict[str, Any]:
    """`variant` as a grid over the spec's variants, and its `tune.space` under dotted keys.

    With `data.folds`, there is a grid `fold` too. Add or replace keys as you like.

    Args:
        grid: off, those are choices, for a searcher that takes no grids, such as `OptunaSearch`.
    """
    loaded, design = tunable(spec)
    among = tune.grid_search if grid else tune.choice
    space = {"variant": among(list(design.variants))}
    if loaded.data.folds:
        space["fold"] = among(list(range(len(load_dataset(loaded.data, Progress(quiet=True)).folds))))
    return space | {key: domain(each) for key, each in (loaded.tune.space if loaded.tune else {}).items()}


def flat_config(config: dict[str, Any]) -> dict[str, Any]:
    """With `{"train": {"lr": x}}` as `{"train.lr": x}`, and without the keys that choose the variant and fold."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if key in Settings.model_fields and isinstance(value, dict):
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        elif key not in CHOOSING:
            flat[SEED if key == "seed" else key] = value
    return flat


def variant_named(design: Design, name: str | None) -> Variant:
    name = name or (FULL if FULL in design.variants else design.names[0])
    if name not in design.variants:
        raise InputError(f"config: there is no variant '{name}'. {suggest(str(name), design.variants)}")
    return design.variants[name]


@dataclass(frozen=True)
class Resolved:
    variant: str
    fold: int
    params: dict[str, Any]
    """The config's values that apply to this variant."""
    settings: Settings


def resolve(spec: Spec, design: Design, config: dict[str, Any]) -> Resolved:
    """A variant keeps what it sets itself, and ignores the options that only other variants have."""
    variant = variant_named(design, config.get("variant"))
    named = "variant" in config
    with input_errors("config"):
        plain = json.loads(json.dumps(flat_config(config), default=lambda value: value.item()))  # From NumPy's numbers.
        changes = dotted_changes(plain, variant.settings.model["family"])
        declared = spec.tune.space if spec.tune else {}
        space = {key: declared.get(key) or Dimension(choice=[value]) for key, value in changes.items()}
        own = space_for(space, variant.settings, variant.fixed if named else frozenset())
        known = {key for each in design.variants.values() for key in each.settings.flat()}
        values = variant.settings.flat() | changes
        params = {
            key: value
            for key, value in changes.items()
            if (own[key].applies(values) if key in own else key not in known)
        }
        return Resolved(variant.name, int(config.get("fold", 0)), params, variant.settings.edit(params))

"""From a spec's ablation to its variants and contrasts."""

from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, product
from typing import Any

from kneesearch.errors import InputError, suggest
from kneesearch.spec.families import FAMILIES, ModelOptions
from kneesearch.spec.plugins import keyword_defaults
from kneesearch.spec.schema import Spec
from kneesearch.spec.settings import PLUGGED, Settings, switch, switches
from kneesearch.spec.space import space_for
from kneesearch.spec.validation import input_errors
from kneesearch.stats.analysis import Contrast

MAX_FACTORIAL_COMPONENTS = 8
FULL = "full"
HIDDEN_KNEE = "knee hidden"


@dataclass(frozen=True)
class Variant:
    name: str
    settings: Settings
    fixed: frozenset[str] = frozenset()
    """The keys that define the variant. Tuning leaves them alone."""
    finalist: int | None = None
    """In the `search` design, the rank of the trial that supplies its components."""
    sized_as: str | None = None
    """For a control, the variant whose parameter count it is to be widened to."""


@dataclass
class Design:
    components: list[str]
    variants: dict[str, Variant] = field(default_factory=dict)
    ensembles: dict[str, list[str]] = field(default_factory=dict)
    contrasts: list[Contrast] = field(default_factory=list)
    training_shares: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each variant on a part of the patients, the `variant` that it repeats and its `share`."""
    main: str = ""

    @property
    def names(self) -> list[str]:
        return [*self.variants, *self.ensembles]

    def add_hidden_knee_control(self) -> None:
        """It is the main variant on whole films without their knees, and takes part in no declared contrast."""
        model = self.variants[self.ensembles.get(self.main, [self.main])[0]]
        changes = {"preprocess.hide_knee": True, "preprocess.crop_knee": False, "preprocess.joint_crop": False}
        fixed = model.fixed | {*changes, "preprocess.field_of_view"}
        self.variants[HIDDEN_KNEE] = Variant(HIDDEN_KNEE, model.settings.edit(changes), fixed)

    def switched(self, settings: Settings) -> dict[str, bool]:
        """Which of the studied components are on, of those that these settings have."""
        values = settings.flat()
        known = switches(values["model.family"])
        by_name = {name: known.get(name, (f"model.{name}", False, True)) for name in self.components}
        own = {name: name in settings.plug_ins() for name in self.components if ":" in name}
        return {name: values[key] == on for name, (key, _, on) in by_name.items() if key in values} | own


def main_variant(reference: str | None, variants: list[str]) -> str:
    """The one that baselines and controls are compared with."""
    return reference or (FULL if FULL in variants else variants[0])


def without_hidden_knee(variants: list[str]) -> list[str]:
    """Those that can be the best variant. The control can only while no other has a run."""
    return [name for name in variants if name != HIDDEN_KNEE] or variants


def is_dotted(key: str) -> bool:
    """Whether it names a setting. A component's import path may hold dots too."""
    return key.startswith(PLUGGED) or ("." in key and ":" not in key)


def dotted_changes(changes: dict[str, Any], family: str) -> dict[str, Any]:
    """A variant's changes under dotted keys, from any mix of sections, dotted keys and components."""
    flat: dict[str, Any] = {}
    for key, value in changes.items():
        if key in Settings.model_fields and isinstance(value, dict):
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        elif is_dotted(key):
            flat[key] = value
    for key, value in changes.items():
        if not is_dotted(key) and not (key in Settings.model_fields and isinstance(value, dict)):
            dotted, off, on = switch(key, flat.get("model.family", family))
            if not isinstance(value, bool):
                raise ValueError(f"{key} must be true or false, not {value!r}")
            flat[dotted] = on if value else off
    return flat


def own_components(model: dict[str, Any]) -> list[str]:
    """Those that are on. A plug-in's are its boolean keywords."""
    if model["family"] in FAMILIES:
        return [name for name in FAMILIES[model["family"]].components if model[name]]
    return [name for name, value in (keyword_defaults(model["family"]) | model).items() if value is True]


class Designer:
    def __init__(self, spec: Spec):
        self.spec, self.base, self.family = spec, spec.settings(), spec.model["family"]
        ablation = spec.ablation
        self.kinds = ablation.design or ["explicit" if ablation.variants else "ladder"]
        self.design = Design(own_components(spec.model) if ablation.components is None else ablation.components)
        with input_errors("ablation.components"):
            keys = [switch(name, self.family)[0] for name in self.design.components]
            if len(set(keys)) < len(keys):
                raise ValueError(f"two of them set {max(keys, key=keys.count)}; compare those as variants")

    def put(self, variant: Variant) -> str:
        if variant.name in self.design.names:
            raise ValueError(f"the name '{variant.name}' is taken by another variant")
        self.design.variants[variant.name] = variant
        return variant.name

    def add(self, name: str, changes: dict[str, Any], finalist: int | None = None) -> str:
        flat = dotted_changes(changes, self.family)
        return self.put(Variant(name, self.base.edit(flat), frozenset(flat), finalist))

    def with_on(self, on: set[str]) -> str:
        """The name of the variant with just these components, the same in every design."""
        components = self.design.components
        off = [name for name in components if name not in on]
        if not off or not on:
            name = "base" if off else FULL
        elif len(off) == 1 and self.kinds == ["leave_one_out"]:
            name = f"no_{off[0]}"
        else:
            name = "+".join(name for name in components if name in on)
        if name not in self.design.variants:
            self.add(name, {component: component in on for component in components})
        return name

    def compare(self, variant: str, reference: str) -> None:
        for name in (variant, reference):
            if name not in self.design.names:
                raise ValueError(f"there is no variant '{name}'. {suggest(name, self.design.names)}")
        pairs = [{contrast.variant, contrast.reference} for contrast in self.design.contrasts]
        if variant != reference and {variant, reference} not in pairs:
            self.design.contrasts.append(Contrast.between(variant, reference))

    def ladder(self) -> None:
        components = self.design.components
        steps = [self.with_on(set(components[:count])) for count in range(len(components) + 1)]
        for lower, upper in pairwise(steps):
            self.compare(upper, lower)

    def leave_one_out(self) -> None:
        components = set(self.design.components)
        for name in self.design.components:
            self.compare(self.with_on(components), self.with_on(components - {name}))
        self.with_on(components)

    def factorial(self) -> None:
        components = self.design.components
        if len(components) > MAX_FACTORIAL_COMPONENTS:
            raise ValueError(f"a factorial takes at most {MAX_FACTORIAL_COMPONENTS} components")
        signs = {}
        for cell in product((-1, 1), repeat=len(components)):
            sign = dict(zip(components, cell, strict=True))
            signs[self.with_on({name for name in components if sign[name] > 0})] = sign
        for name in components:
            weights = {variant: 2 * sign[name] / len(signs) for variant, sign in signs.items()}
            self.design.contrasts.append(Contrast(f"{name} on", f"{name} off", weights, "main effect"))
        for one, two in combinations(components, 2):
            weights = {variant: 4 * sign[one] * sign[two] / len(signs) for variant, sign in signs.items()}
            labels = f"{one} with {two}", f"{one} without {two}"
            self.design.contrasts.append(Contrast(*labels, weights, "interaction"))

    def search(self) -> None:
        if self.spec.tune is None or len(self.kinds) > 1 or not self.design.components:
            raise ValueError("'search' needs components and a tune section, and cannot be combined with another design")
        count = min(self.spec.ablation.finalists, self.spec.tune.trials_per_variant, 2 ** len(self.design.components))
        for rank in range(count):
            self.add(f"finalist_{rank + 1}", dict.fromkeys(self.design.components, True), rank)
            self.compare(f"finalist_{rank + 1}", "finalist_1")

    def explicit(self) -> None:
        if not self.spec.ablation.variants:
            raise ValueError("'explicit' needs ablation.variants, as in {no_se: {se: false}}")

    def build(self) -> Design:
        ablation, report, design = self.spec.ablation, self.spec.report, self.design
        for kind in self.kinds:
            with input_errors("ablation.design"):
                getattr(self, kind)()
        for section, named in (("variants", ablation.variants), ("baselines", ablation.baselines)):
            for name, changes in named.items():
                with input_errors(f"ablation.{section}.{name}"):
                    self.add(name, changes or {})
        main = design.main = main_variant(report.reference, list(design.variants))
        for name, members in ablation.ensembles.items():
            with input_errors(f"ablation.ensembles.{name}"):
                if name in design.names or not set(members) <= set(design.variants):
                    raise ValueError(f"needs a new name, and members from: {', '.join(design.variants)}")
                design.ensembles[name] = members
        with input_errors("report.reference"):
            self.compare(main, main)
            for name in ablation.variants:
                self.compare(name, main)
            for name in [*ablation.baselines, *ablation.ensembles]:
                self.compare(main, name)
        self.add_controls(main)
        if report.contrasts is not None:
            design.contrasts.clear()
            with input_errors("report.contrasts"):
                for variant, reference in report.contrasts:
                    self.compare(variant, reference)
        self.add_training_shares()
        if HIDDEN_KNEE in design.names:
            raise InputError(f"ablation: the name '{HIDDEN_KNEE}' is reserved for a control. Rename your variant.")
        self.check_space()
        return design

    def add_controls(self, main: str) -> None:
        """Their widths are chosen once the number of classes is known."""
        variants = self.design.variants
        for name in self.spec.ablation.same_size_controls:
            with input_errors("ablation.same_size_controls"):
                others = [other for other in variants if other != main]
                if name not in others or main not in variants:
                    raise ValueError(
                        f"'{name}' is not a variant that can be compared with '{main}'. {suggest(name, others)}"
                    )
                widths = FAMILIES.get(variants[name].settings.model["family"], ModelOptions).widths_to_scale
                if not widths or variants[name].finalist is not None:
                    raise ValueError(f"'{name}' cannot be widened. Declare a wider model in ablation.baselines.")
                fixed = variants[name].fixed | {f"model.{key}" for key in widths}
                self.compare(main, self.put(Variant(f"{name} widened", variants[name].settings, fixed, sized_as=main)))

    def add_training_shares(self) -> None:
        """They describe, and take part in no contrast."""
        for share, variant in product(self.spec.ablation.training_shares, list(self.design.variants.values())):
            with input_errors("ablation.training_shares"):
                if variant.finalist is not None:
                    raise ValueError("the search design has no fixed variants to repeat")
                name, settings = (
                    f"{variant.name} on {100 * share:g}%",
                    variant.settings.edit({"train.patient_share": share}),
                )
                self.put(replace(variant, name=name, settings=settings, fixed=variant.fixed | {"train.patient_share"}))
                self.design.training_shares[name] = {"variant": variant.name, "share": share}

    def check_space(self) -> None:
        """Refuse a space that names an unknown setting or reaches a value that a variant cannot take."""
        space = self.spec.tune.space if self.spec.tune else {}
        variants = self.design.variants.values()
        known = {key: None for variant in variants for key in variant.settings.flat()}
        plugged_in = any(":" in variant.settings.model["family"] for variant in variants)
        for position, (key, dimension) in enumerate(space.items()):
            with input_errors(f"tune.space.{key}"):
                if key in ("model.family", "train.select"):
                    raise ValueError("cannot be tuned; compare its values as variants")
                for name in (key, *dimension.conditions(self.family)):
                    if name not in known and not (plugged_in and name.startswith("model.")):
                        raise ValueError(f"unknown setting '{name}'. {suggest(name, known)}")
                    if name in list(space)[position + 1 :]:
                        raise ValueError(f"depends on {name}, so list it after {name}")
                tuned = [each for each in variants if key in space_for(space, each.settings, each.fixed)]
                if not tuned:
                    raise ValueError(
                        "no variant would tune it. Each one sets it, or does not meet its 'when' condition."
                    )
                for variant, value in product(tuned, dimension.extremes):
                    variant.settings.edit({key: value})


def design_of(spec: Spec) -> Design:
    return Designer(spec).build()

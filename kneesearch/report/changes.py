"""The change that each contrast tests, in words: "adding the transformer", not "full against se"."""

from collections import Counter
from itertools import permutations

from kneesearch.report.kinds import SweepReport, TestedReport
from kneesearch.report.numbers import percent
from kneesearch.report.terms import term, value_text
from kneesearch.report.variant_settings import FAMILY, component_key, component_noun, differences, fixed_settings
from kneesearch.stats.result_types import ContrastResult
from kneesearch.tracking.description import VariantDescription
from kneesearch.words import listed

MOST_NAMED = 3
"""A contrast that changes more than this is called by its variants' names."""
KINDS = {"main effect": "Main effects", "interaction": "Interactions", "pair": "Comparisons of two variants"}


def in_place_of(contrast: ContrastResult) -> str:
    return f"using {contrast.variant} in place of {contrast.reference}"


def between(variant: VariantDescription, reference: VariantDescription) -> str:
    """Empty if no short phrase tells the whole difference."""
    new, old = fixed_settings(variant), fixed_settings(reference)
    family = new.get(FAMILY)
    if not family or family != old.get(FAMILY):
        return ""
    switched = {name: on for name, on in variant.components.items() if reference.components.get(name, on) != on}
    keys = {component_key(name, family) for name in switched}
    others = {key: value for key, value in differences(new, old).items() if key not in keys}
    unshared = (variant.settings.keys() ^ reference.settings.keys()) - keys
    if any(":" in name for name in switched):
        others = {key: value for key, value in others.items() if not key.endswith(".plugins")}
    if unshared or len(switched) + len(others) > MOST_NAMED or any(key not in new for key in keys if ":" not in key):
        return ""
    switches = {component_noun(name, family): on for name, on in switched.items()}
    switches |= {term(key, family).noun: value for key, value in others.items() if isinstance(value, bool)}
    parts = [
        f"{verb} {listed(nouns)}"
        for verb, state in (("adding", True), ("removing", False))
        if (nouns := [noun for noun, on in switches.items() if on == state])
    ]
    for key, value in others.items():
        if key == "model.weights":
            return ""
        if not isinstance(value, bool):
            show = percent if key == "train.patient_share" else value_text
            parts.append(f"changing {term(key, family).noun} from {show(old[key])} to {show(value)}")
    return listed(parts)


def noun_of(component: str, report: TestedReport) -> str:
    return component_noun(component, report.spec["model"]["family"]) if isinstance(report, SweepReport) else component


def change(contrast: ContrastResult, report: TestedReport) -> str:
    if contrast.kind == "main effect":
        return f"adding {noun_of(contrast.variant.removesuffix(' on'), report)}"
    if contrast.kind == "interaction":
        components = [each.variant.removesuffix(" on") for each in report.contrasts if each.kind == "main effect"]
        one, two = next(pair for pair in permutations(components, 2) if " with ".join(pair) == contrast.variant)
        return f"combining {noun_of(one, report)} with {noun_of(two, report)}"
    if isinstance(report, SweepReport):
        described = {variant.name: variant for variant in report.described}
        return between(described[contrast.variant], described[contrast.reference]) or in_place_of(contrast)
    return in_place_of(contrast)


def named_contrasts(report: TestedReport) -> list[tuple[str, ContrastResult]]:
    """Each contrast with its change, in the order of `KINDS`. A change that several pairs test names its reference."""
    contrasts = sorted(report.contrasts, key=lambda contrast: list(KINDS).index(contrast.kind))
    changes = [change(contrast, report) for contrast in contrasts]
    repeats = Counter(changes)
    return [
        (
            f"{text} (starting from {contrast.reference})" if repeats[text] > 1 and contrast.kind == "pair" else text,
            contrast,
        )
        for text, contrast in zip(changes, contrasts, strict=True)
    ]

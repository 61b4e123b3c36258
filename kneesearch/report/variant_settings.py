"""What a sweep's variants share, and what sets them apart."""

from typing import Any

from kneesearch.report.kinds import SweepReport
from kneesearch.report.terms import COMPONENT_NOUNS, term
from kneesearch.spec.settings import PLUGGED, Settings, switch
from kneesearch.tracking.description import VariantDescription

Flat = dict[str, Any]
FAMILY = "model.family"


def tuned_keys(variant: VariantDescription) -> set[str]:
    return {key for chosen in variant.chosen for key in chosen or {}}


def fixed_settings(variant: VariantDescription) -> Flat:
    """Those that tuning did not choose."""
    return {key: value for key, value in variant.settings.items() if key not in tuned_keys(variant)}


def shared_settings(report: SweepReport) -> Flat:
    """The spec's settings. Where the sweep gave all variants another value, that is the one that was used."""
    shared = {f"{name}.{key}": value for name in Settings.model_fields for key, value in report.spec[name].items()}
    own = [fixed_settings(each) for each in report.described if each.settings.get(FAMILY) == shared[FAMILY]]
    for key in shared:
        if own and all(key in each and each[key] == own[0][key] for each in own):
            shared[key] = own[0][key]
    return shared


def differences(settings: Flat, reference: Flat) -> Flat:
    """The settings that have another value in the reference. Plug-ins count through their lists."""
    return {
        key: value
        for key, value in settings.items()
        if not key.startswith(PLUGGED) and key in reference and reference[key] != value
    }


def component_key(component: str, family: str) -> str:
    return switch(component, family)[0]


def component_noun(component: str, family: str) -> str:
    return COMPONENT_NOUNS.get(component) or term(component_key(component, family), family).noun

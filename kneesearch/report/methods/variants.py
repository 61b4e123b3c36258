"""The methods: the design of the ablation, and what each further variant changes."""

from kneesearch.report.film_methods import hidden_knee_control
from kneesearch.report.kinds import SweepReport
from kneesearch.report.methods.models import initial_weights, phrases
from kneesearch.report.numbers import percent
from kneesearch.report.terms import phrase, stated
from kneesearch.report.variant_settings import (
    FAMILY,
    Flat,
    component_noun,
    differences,
    fixed_settings,
    shared_settings,
    tuned_keys,
)
from kneesearch.spec.settings import switch
from kneesearch.tracking.description import VariantDescription
from kneesearch.words import counted, listed, sentences

DESIGNS = {
    "ladder": "Starting from a base model without these components, we added them one at a time, in this order.",
    "leave_one_out": "We removed each of them in turn from the full model.",
    "factorial": "We trained all combinations of them (a full factorial design).",
    "search": "The hyperparameter search also switched them on and off, and its {finalists} best combinations became "
    "the variants.",
}


def design(report: SweepReport) -> str:
    ablation, settings = report.spec["ablation"], shared_settings(report)
    kinds = [kind for kind in ablation["design"] or ([] if ablation["variants"] else ["ladder"]) if kind in DESIGNS]
    if not (kinds and report.components):
        return ""
    family, components = settings[FAMILY], []
    for name in report.components:
        key, _, on = switch(name, family)
        described_above = settings.get(key, ":" in name) == on
        noun = component_noun(name, family) if described_above else phrase(key, on, family)
        is_evident = noun.lower().removeprefix("the ") == name.lower().replace("_", " ") or noun == name
        components.append(noun if is_evident else f"{noun} ({name})")
    finalists = sum(variant.name.startswith("finalist_") for variant in report.described)
    return sentences(
        f"We studied {counted(len(components), 'component')}: {listed(components)}.",
        *(DESIGNS[kind].format(finalists=finalists) for kind in kinds),
    )


def own_settings(variant: VariantDescription, shared: Flat, report: SweepReport) -> list[str]:
    """What the variant fixes differently from the spec, or fixes although other variants tune it."""
    settings, family = fixed_settings(variant), variant.settings[FAMILY]
    own = differences(settings, shared)
    own |= {key: value for key, value in settings.items() if key.startswith("model.") and key not in shared}
    if all(chosen is not None for chosen in variant.chosen):
        own |= {key: settings[key] for key in report.tuned_keys if key in settings}
    if family == shared[FAMILY]:
        return [stated(key, value, family) for key, value in own.items()]
    keys = [key for key in variant.settings if key.startswith("model.")]
    model = [*phrases(variant.settings, keys, list(tuned_keys(variant)), []), initial_weights(variant.settings)]
    return [*filter(None, model), *(stated(key, value, family) for key, value in own.items() if key not in keys)]


def further_variant(variant: VariantDescription, report: SweepReport) -> str:
    """Empty for a variant that the design's sentence describes."""
    ablation, shared = report.spec["ablation"], shared_settings(report)
    if variant.members:
        return f'The ensemble "{variant.name}" averaged the probabilities of {listed(variant.members)}, seed by seed.'
    if variant.name in report.training_shares or not variant.settings:
        return ""
    own = own_settings(variant, shared, report)
    if variant.name in (f"{name} widened" for name in ablation.get("same_size_controls", [])):
        return (
            f'The control "{variant.name}" was widened to about as many parameters as the model that it was compared '
            f"with, and had {listed(own) or 'the settings above'}."
        )
    if variant.name in ablation["variants"] or variant.name in ablation["baselines"]:
        role = "baseline" if variant.name in ablation["baselines"] else "variant"
        return f'The {role} "{variant.name}" used {listed(own) or "the settings above without a change"}.'
    return ""


def variants(report: SweepReport) -> str:
    shares = sorted({part.share for part in report.training_shares.values()})
    return sentences(
        f"The study had {counted(len(report.described), 'variant')}.",
        design(report),
        *(further_variant(variant, report) for variant in report.described),
        hidden_knee_control(report),
        f"The variants were also trained on nested random subsets of {listed(map(percent, shares))} of the training "
        "patients, which were drawn anew for each seed."
        if shares
        else "",
        f"All other settings{', except the tuned ones,' if report.trials else ''} were the same for all variants."
        if len(report.described) > 1
        else "",
    )

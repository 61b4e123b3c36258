"""The question that a plan puts to its test set, for counting looks."""

from dataclasses import asdict

from kneesearch.planning.plan import Plan
from kneesearch.records.looks import Look
from kneesearch.storage.files import digest


def look_of(plan: Plan) -> Look:
    """Variants stand in it by what they are, so renaming one asks nothing new."""
    variants = {name: digest(plan.definition(name), plan.finalist(name)) for name in plan.design.names}
    contrasts = [sorted((variants[name], w) for name, w in each.weights.items()) for each in plan.analysis.contrasts]
    analysis = asdict(plan.analysis) | dict.fromkeys(("contrasts", "endpoints", "subgroups"))
    seeds = plan.spec.max_seeds if plan.spec.seeds == "auto" else sorted(plan.seeds)
    labels = plan.dataset.labels[plan.dataset.test_rows].tolist()
    question = digest(sorted(variants.values()), sorted(contrasts), seeds, analysis, plan.fits_rule, labels)
    return Look.at(plan.dataset.table.pixels.iloc[plan.dataset.test_rows], question)


def earlier_looks(plan: Plan, stored: dict[str, list[str]]) -> list[Look]:
    """The looks that a folder of format 1 knew by digests alone. Where in doubt, they were at this plan's images."""
    look, analysis = look_of(plan), plan.analysis
    declared = [asdict(each) for each in analysis.contrasts], analysis.metric, analysis.margin, analysis.alpha
    question = digest(sorted(map(plan.variant_key, plan.design.names)), sorted(plan.seeds), declared)
    own = stored.get(digest(list(plan.dataset.table.pixels.iloc[plan.dataset.test_rows])), [])
    questions = own if question in own else [each for asked in stored.values() for each in asked]
    return [look if each == question else Look(each, look.images) for each in questions]

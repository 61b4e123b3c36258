"""How much of the score needs no knee, in plain sentences."""

from kneesearch.errors import some
from kneesearch.report.kinds import SweepReport
from kneesearch.report.numbers import absent, level, number, with_interval
from kneesearch.stats.names import MIN_SEEDS, TITLES, direction
from kneesearch.stats.result_types import VariantResult

MOST_NAMED = 12


def scored(result: VariantResult, report: SweepReport) -> str:
    value = with_interval(result.metrics[report.metric], report.metric)
    return f"the {TITLES[report.metric]} is {value.replace('(', f'({level(report)} ')}"


def who_beats(control: str, report: SweepReport) -> str:
    rows = [row for row in report.controls.contrasts if row.reference == control]
    better = [row.variant for row in rows if row.verdict == "helps"]
    worse = [row.variant for row in rows if row.verdict == "hurts"]
    untested = [row.variant for row in rows if row.verdict == "descriptive"]
    if rows and len(better) == len(rows):
        return "Every variant beats this."
    groups = {
        "Better than this": better,
        "Worse than this": worse,
        "Not shown to be better than this": [r.variant for r in rows if r.variant not in (*better, *worse, *untested)],
        "Too few seeds or differing patients for a test": untested,
    }
    return " ".join(f"{title}: {some(names, MOST_NAMED)}." for title, names in groups.items() if names)


def share_without_knee(hidden: VariantResult, main: VariantResult, report: SweepReport) -> str:
    """Each model's gain is counted from its own chance level, since that depends on which classes it prefers."""
    sign, chance = direction(report.metric), report.controls.by_chance
    own, whole = hidden.metrics[report.metric], main.metrics[report.metric]
    gain, whole_gain = sign * (own.mean - chance[hidden.name]), sign * (whole.mean - chance[main.name])
    guessing = f"guessing ({number(chance[hidden.name])})"
    worst = own.ci_low if sign > 0 else own.ci_high
    if len(hidden.seeds) < MIN_SEEDS or absent(worst):
        return f"There are too few seeds to tell whether that is better than {guessing}."
    if sign * (worst - chance[hidden.name]) <= 0:
        return f"That is not shown to be better than {guessing}, so there is no sign that the score needs no knee."
    if gain >= whole_gain:
        return f"That is better than {guessing}, and the whole score of {main.name} can be reached without the knee."
    return f"So about {gain / whole_gain:.0%} of what {main.name} gains over {guessing} can be had without the knee."


def control_sentences(report: SweepReport) -> list[str]:
    controls, results = report.controls, {variant.name: variant for variant in report.variants}
    found = [
        f"From {shortcut.name}, without any bone, {scored(shortcut, report)} on the same test patients. "
        + who_beats(shortcut.name, report)
        for shortcut in controls.shortcuts
    ]
    if controls.hidden_knee and controls.main:
        hidden, main = results[controls.hidden_knee], results[controls.main]
        found.append(
            f"On the films with the knee hidden, {scored(hidden, report)}, while {main.name} has "
            f"{number(main.metrics[report.metric].mean)}. {share_without_knee(hidden, main, report)} "
            + who_beats(hidden.name, report)
        )
    return found

"""How much of the score needs no knee, in plain sentences and as a table."""

from kneesearch.errors import some
from kneesearch.report.audit_summary import audit_warnings
from kneesearch.report.kinds import EvaluationReport, SweepReport, TestedReport, TuningReport
from kneesearch.report.numbers import NOT_TESTED, absent, difference, level, number, p_value, pair, with_interval
from kneesearch.report.table import Table
from kneesearch.report.verdicts import is_tested
from kneesearch.spec.designs import HIDDEN_KNEE
from kneesearch.stats.names import MIN_SEEDS, TITLES, direction
from kneesearch.stats.result_types import VariantResult
from kneesearch.words import sentences

MOST_NAMED = 12
ANSWERS = {"helps": "yes", "hurts": "no, worse", "descriptive": "not tested"}
Controlled = EvaluationReport | SweepReport


def without_control(report: TestedReport) -> TestedReport:
    """The control is meant to learn nothing, so that is no reason for a warning."""
    return report.model_copy(update={"variants": [each for each in report.variants if each.name != HIDDEN_KNEE]})


def scored(result: VariantResult, report: Controlled) -> str:
    value = with_interval(result.metrics[report.metric], report.metric).typeset
    return f"the {TITLES[report.metric]} is {value.replace('(', f'({level(report)} ')}"


def who_beats(control: str, title: str, report: Controlled) -> str:
    rows = [row for row in report.controls.contrasts if row.reference == control]
    better = [row.variant for row in rows if row.verdict == "helps"]
    untested = [row.variant for row in rows if not is_tested(row)]
    if len(better) == len(rows):
        return f"Every variant is clearly better than {title}."
    if len(untested) == len(rows):
        return f"There are too few seeds, or too few differing answers, to test the variants against {title}."
    if not (better or untested):
        return f"No variant is clearly better than {title}."
    others = [row.variant for row in rows if row.variant not in (*better, *untested)]
    groups = {
        f"These variants are clearly better than {title}": better,
        f"These variants are not clearly better than {title}": others,
        "These variants have too few seeds, or too few differing answers, for a test": untested,
    }
    return " ".join(f"{text}: {some(names, MOST_NAMED)}." for text, names in groups.items() if names)


def share_without_knee(hidden: VariantResult, main: VariantResult, report: Controlled) -> str:
    """Each model's gain is counted from its own chance level, since that depends on which classes it prefers."""
    sign, chance = direction(report.metric), report.controls.by_chance
    own, whole = hidden.metrics[report.metric], main.metrics[report.metric]
    gain, whole_gain = sign * (own.mean - chance[hidden.name]), sign * (whole.mean - chance[main.name])
    guessing = f"Guessing gives {number(chance[hidden.name], '.2f')}"
    worst = own.ci_low if sign > 0 else own.ci_high
    if len(hidden.seeds) < MIN_SEEDS or absent(worst):
        return f"{guessing}, but there are too few seeds to tell whether the control is better than that."
    if sign * (worst - chance[hidden.name]) <= 0:
        return f"{guessing}. The control is not clearly better than that, so it does not show a shortcut."
    if gain >= whole_gain:
        return f"{guessing}, so about the whole score can be reached without the knee."
    return f"{guessing}, so about {gain / whole_gain:.0%} of the gain over guessing can be reached without the knee."


def control_sentences(report: Controlled) -> list[str]:
    controls, results = report.controls, {variant.name: variant for variant in report.variants}
    texts = [
        f"Shortcut: from {shortcut.name}, without seeing any bone, {scored(shortcut, report)} on the same test "
        f"patients. {who_beats(shortcut.name, 'this shortcut', report)}"
        for shortcut in controls.shortcuts
    ]
    if controls.main:
        hidden, main = results[HIDDEN_KNEE], results[controls.main]
        texts.append(
            sentences(
                f"With the knee hidden, {scored(hidden, report)}.",
                f"With the knee, {main.name} reaches {number(main.metrics[report.metric].mean).typeset}.",
                share_without_knee(hidden, main, report),
                who_beats(hidden.name, "this control", report),
            )
        )
    return texts


def data_warnings(report: Controlled | TuningReport) -> list[str]:
    """The audit's warnings. A shortcut's test score takes the place of the audit's own estimate."""
    if isinstance(report, TuningReport):
        return audit_warnings(report.audit)
    audit = {**report.audit, "shortcuts": []} if report.controls.shortcuts else report.audit
    return audit_warnings(audit) + control_sentences(report)


def controls_table(report: Controlled) -> Table:
    rows = [
        [
            *pair(row),
            *difference(row),
            p_value(row.p_adjusted) if is_tested(row) else NOT_TESTED,
            ANSWERS.get(row.verdict, "not clearly"),
        ]
        for row in report.controls.contrasts
    ]
    caption = sentences(
        f"Each difference is the variant's {TITLES[report.metric]} minus that of a control that sees no knee.",
        "A shortcut, such as the image size alone, is a random forest that is given only this information."
        if report.controls.shortcuts
        else "",
        f'The control "{HIDDEN_KNEE}" sees the whole film, with each knee covered.' if report.controls.main else "",
        "The p-values are adjusted by Holm's method, separately for each control.",
    )
    header = ["variant", "control", "difference", level(report), "p", "is the variant better?"]
    return Table(caption, header, rows, title="Variants against the controls that see no knee")

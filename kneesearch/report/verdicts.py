"""The verdicts as sentences, and the one sentence that sums them up."""

from collections import Counter
from dataclasses import dataclass

from kneesearch.report.changes import KINDS, in_place_of, named_contrasts
from kneesearch.report.kinds import SweepReport, TestedReport
from kneesearch.report.numbers import absent, interval, level, number, p_equals, span
from kneesearch.stats.names import LOWER_IS_BETTER, TITLES
from kneesearch.stats.result_types import ContrastResult, Results, Verdict
from kneesearch.words import capitalised, listed, sentences

LONGEST_SUMMARY = 330
"""In characters. A longer one counts the verdicts, and does not list them."""
COUNTED_AS: dict[Verdict, str] = {
    "helps": "showed an improvement",
    "hurts": "showed a worse result",
    "non-inferior": "showed non-inferiority",
    "inferior": "showed inferiority",
    "negligible": "showed a difference that is too small to matter",
    "equivalent": "showed equivalence",
    "inconclusive": "gave no clear answer",
    "descriptive": "could not be tested",
}


@dataclass(frozen=True)
class VerdictGroup:
    title: str
    explanation: str
    verdicts: list[tuple[Verdict, str]]


EXPLANATIONS = {
    "main effect": "A main effect is the effect of one component, averaged over all combinations of the others.",
    "interaction": "An interaction shows whether two components do more or less together than the sum of their "
    "separate effects.",
    "pair": "",
}


def is_tested(contrast: ContrastResult) -> bool:
    return contrast.verdict != "descriptive"


def lost_to_adjustment(contrast: ContrastResult, results: Results) -> bool:
    """Whether the interval alone suggests an answer that the adjusted test does not support."""
    if contrast.verdict != "inconclusive":
        return False
    if results.hypothesis == "non_inferiority":
        bound = results.margin if results.metric in LOWER_IS_BETTER else -results.margin
        return not contrast.ci_low <= bound <= contrast.ci_high
    return not contrast.ci_low <= 0 <= contrast.ci_high


def adjustment_explanation(results: Results) -> str:
    line = "the margin" if results.hypothesis == "non_inferiority" else "zero"
    return (
        f"The interval does not include {line}, but it is not adjusted for multiple testing. After Holm's correction "
        f"for {len(results.contrasts)} comparisons, the result is not significant."
    )


def claim(change: str, contrast: ContrastResult, results: Results) -> str:
    """The finding without its evidence, to stand inside a sentence."""
    metric, margin, size = TITLES[results.metric], f"{results.margin:g}", number(abs(contrast.difference))
    moved = f"{'raised' if contrast.difference > 0 else 'lowered'} {metric} by {size}"
    beyond = ""
    if contrast.kind == "interaction":
        beyond = " beyond the sum of their separate effects"
    match contrast.verdict:
        case "helps" | "hurts" if results.metric in LOWER_IS_BETTER:
            return f"{change} {moved}{beyond}, which is {'better' if contrast.verdict == 'helps' else 'worse'}"
        case "helps" | "hurts":
            return f"{change} {moved}{beyond}"
        case "negligible":
            return f"{change} {moved}{beyond}, which is less than the margin of {margin}"
        case "equivalent":
            return f"{change} changed {metric} by less than the margin of {margin}{beyond}"
        case "non-inferior":
            return f"{change} did not make {metric} worse by more than the margin of {margin}{beyond}"
        case "inferior":
            return f"{change} made {metric} worse by more than the margin of {margin}{beyond}"
        case "inconclusive" if results.hypothesis == "non_inferiority":
            return f"it is unclear whether {change} makes {metric} worse by more than {margin}{beyond}"
        case "inconclusive":
            return f"it is unclear whether {change} changes {metric}{beyond}"
    return f"the effect of {change} was not tested"


def estimate(contrast: ContrastResult, results: Results) -> str:
    """The numbers that `claim` lacks. Its size has no sign, so then the interval has none."""
    if contrast.verdict in ("helps", "hurts", "negligible"):
        low, high = sorted(map(abs, (contrast.ci_low, contrast.ci_high)))
        return f"{level(results)} {span(low, high)}"
    text = f"difference {number(contrast.difference, '+.3f').typeset}"
    if absent(contrast.ci_low):
        return text
    over = " over patients only" if contrast.patients_only else ""
    return f"{text}, {level(results)} {interval(contrast).typeset}{over}"


def own_p(contrast: ContrastResult, results: Results) -> str:
    """The p-value of the test that gave the verdict. That of the test for inferiority is not stored."""
    adjusted = "adjusted " if len(results.contrasts) > 1 else ""
    difference, equivalence = (adjusted + p_equals(p) for p in (contrast.p_adjusted, contrast.p_equivalence))
    if contrast.verdict in ("descriptive", "inferior"):
        return ""
    if contrast.verdict == "equivalent":
        return f"{equivalence} for equivalence"
    if contrast.verdict == "negligible":
        return f"{difference} for a difference, and {equivalence} for equivalence"
    return f"{difference} for non-inferiority" if results.hypothesis == "non_inferiority" else difference


def tuned_once(report: TestedReport) -> bool:
    return isinstance(report, SweepReport) and report.tuned_once


def verdict_sentence(change: str, contrast: ContrastResult, report: TestedReport) -> str:
    text = claim(change, contrast, report)
    if tuned_once(report) and is_tested(contrast):
        text = f"with the settings that were chosen, {text}"
    if not absent(contrast.difference):
        text += f" ({'; '.join(filter(None, (estimate(contrast, report), own_p(contrast, report))))})"
    if not is_tested(contrast):
        text += f", because {contrast.note}"
    more = []
    if contrast.kind == "pair" and change != in_place_of(contrast):
        more.append(f"This compares the variants {contrast.variant} and {contrast.reference}.")
    if lost_to_adjustment(contrast, report):
        more.append(adjustment_explanation(report))
    elif contrast.verdict == "inconclusive" and report.hypothesis == "difference":
        more.append(f"The study could reliably detect only a difference of {number(contrast.detectable_gap)} or more.")
    return sentences(capitalised(text) + ".", *more)


def verdict_groups(report: TestedReport) -> list[VerdictGroup]:
    named = named_contrasts(report)
    groups = [
        VerdictGroup(
            title,
            EXPLANATIONS[kind],
            [(each.verdict, verdict_sentence(change, each, report)) for change, each in named if each.kind == kind],
        )
        for kind, title in KINDS.items()
    ]
    return [group for group in groups if group.verdicts]


def untested(report: TestedReport) -> str:
    """Why there is no verdict, and the largest difference that was measured."""
    reasons = {contrast.note for contrast in report.contrasts}
    text = "no comparison could be tested" + (f", because {reasons.pop()}" if len(reasons) == 1 else "")
    if measured := [(change, each) for change, each in named_contrasts(report) if abs(each.difference) > 0]:
        change, largest = max(measured, key=lambda effect: abs(effect[1].difference))
        metric, figures = TITLES[report.metric], estimate(largest, report)
        if measured[1:]:
            text += f"; the largest change in {metric} was seen after {change} ({figures})"
        else:
            text += f"; chance may explain the change in {metric} after {change} ({figures})"
    return text


def tally(contrasts: list[ContrastResult], other: str = "") -> str:
    """As in "of the 5 other comparisons, 2 showed equivalence and 3 gave no clear answer"."""
    verdicts, which = Counter(contrast.verdict for contrast in contrasts), f"{len(contrasts)} {other}comparisons"
    if len(verdicts) == 1:
        return f"{f'all {which}' if contrasts[1:] else f'the {other}comparison'} {COUNTED_AS[contrasts[0].verdict]}"
    counts = listed(f"{verdicts[verdict]} {words}" for verdict, words in COUNTED_AS.items() if verdicts[verdict])
    return f"of the {which}, {counts}"


def findings(report: TestedReport) -> str:
    named = named_contrasts(report)

    def clause(change: str, contrast: ContrastResult) -> str:
        numbers = f" ({estimate(contrast, report)})" if contrast.verdict in ("helps", "hurts") else ""
        return claim(change, contrast, report) + numbers

    if not any(map(is_tested, report.contrasts)):
        return untested(report)
    if len(whole := "; ".join(clause(*each) for each in named)) <= LONGEST_SUMMARY:
        return whole
    clear = [(change, each) for change, each in named if each.verdict in ("helps", "hurts")]
    if not clear:
        return tally(report.contrasts)
    change, largest = max(clear, key=lambda effect: (effect[1].kind != "interaction", abs(effect[1].difference)))
    others = [contrast for contrast in report.contrasts if contrast is not largest]
    return "; ".join([clause(change, largest), *([tally(others, "other ")] if others else [])])


def summary(report: TestedReport) -> str:
    """The answer, in one sentence."""
    if not report.contrasts:
        return "No comparison was planned, so this report only describes the scores."
    conditions = []
    if any(map(is_tested, report.contrasts)):
        conditions += ["in this exploratory analysis"] if report.exploratory else []
        conditions += ["with the settings that were chosen"] if tuned_once(report) else []
    return capitalised(", ".join([*conditions, findings(report)])) + "."


def advice(results: Results) -> str:
    """How large a study would give an answer, if this one did not."""
    return results.advice if any(contrast.verdict == "inconclusive" for contrast in results.contrasts) else ""
